"""A handler's queue and the dead-letter queue behind it, made here or brought by the user."""

from dataclasses import dataclass

from aws_cdk import Duration, Stack, Token
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire_cdk.findings import acknowledge, warn
from bucketwire_cdk.options import Options
from bucketwire_cdk.storage import Storage

# A message keeps its age when SQS moves it, so this is less than the dead letters' 14 days.
RETENTION_SECONDS = 10 * 86_400
LONGEST_BACK_OFF_SECONDS = 900
MAX_VISIBILITY_SECONDS = 12 * 3600
_FEW_RECEIVES = 100


@dataclass(frozen=True)
class Queues:
    """`backstop` is where SQS itself moves a message. It is `dead_letters` except on FIFO."""

    queue: sqs.IQueue
    dead_letters: sqs.IQueue
    backstop: sqs.IQueue

    @property
    def dead_ends(self) -> list[sqs.IQueue]:
        return [self.dead_letters, *([] if self.backstop is self.dead_letters else [self.backstop])]


def backstop_receives(visibility: float, retention: float = RETENTION_SECONDS) -> int:
    """Waiting uses up receives, so allow as many as surely fit in half the retention."""
    return max(1, min(1000, int(retention / 2 // max(visibility, LONGEST_BACK_OFF_SECONDS))))


def dead_letter_queue(scope: Construct, storage: Storage, options: Options) -> sqs.IQueue:
    given = options.get("dead_letter_queue")
    if given is not None and given.fifo:
        raise ConfigError(
            f"{scope.node.path}: dead_letter_queue {given.node.path} is FIFO, which Lambda, SNS "
            "and EventBridge cannot send dead letters to. Give a standard queue."
        )
    if given is not None:
        return given
    made = storage.queue(scope, "DeadLetters")
    acknowledge(made, "SQS3", "This is a dead-letter queue.")
    return made


def queues_for(
    scope: Construct,
    storage: Storage,
    options: Options,
    *,
    visibility: float,
    timeout: float,
    receives: int | None = None,
) -> Queues:
    """Make, or take from `options`, a queue for a reader that holds a message for `timeout`.

    `receives` is for a reader that does not count its own attempts.
    """
    if given := options.get("queue"):
        if options.get("fifo", given.fifo) != given.fifo:
            raise ConfigError(f"{scope.node.path}: fifo= disagrees with queue=. Leave fifo= out.")
        _check_visibility(scope, given, timeout)
        return _complete(scope, storage, options, receives)
    dead_letters = dead_letter_queue(scope, storage, options)
    fifo = options.get("fifo", False)
    backstop = storage.queue(scope, "Backstop", fifo=True) if fifo else dead_letters
    queue = storage.queue(
        scope,
        "Queue",
        visibility_timeout=Duration.seconds(min(visibility, MAX_VISIBILITY_SECONDS)),
        retention_period=Duration.seconds(RETENTION_SECONDS),
        dead_letter_queue=sqs.DeadLetterQueue(
            queue=backstop, max_receive_count=receives or backstop_receives(visibility)
        ),
        **({"fifo": True, "content_based_deduplication": True} if fifo else {}),
    )
    return Queues(queue, dead_letters, backstop)


def _complete(scope: Construct, storage: Storage, options: Options, receives: int | None) -> Queues:
    """Give the user's queue a redrive policy, unless it has one or is out of reach."""
    queue = options["queue"]
    if isinstance(queue, sqs.Queue) and (redrive := queue.dead_letter_queue):
        if receives is None and 0 < redrive.max_receive_count < _FEW_RECEIVES:
            warn(
                scope,
                "redrive-policy",
                f"{queue.node.path} gives up after {redrive.max_receive_count} receives, which "
                "waiting uses up too. The handler counts its own attempts: allow 100 or more.",
            )
        if not queue.fifo:
            options = {"dead_letter_queue": redrive.queue, **options}
        return Queues(queue, dead_letter_queue(scope, storage, options), redrive.queue)
    dead_letters = backstop = dead_letter_queue(scope, storage, options)
    resource = resource_of(queue)
    if resource is None or Stack.of(queue) is not Stack.of(scope):
        warn(
            scope,
            "redrive-policy",
            f"Could not give {queue.node.path} a redrive policy from this stack. Without one, a "
            "message that is never handled expires in silence.",
        )
    elif resource.redrive_policy is None:
        if queue.fifo:
            backstop = storage.queue(scope, "Backstop", fifo=True)
        fitting = backstop_receives(
            _known(resource.visibility_timeout, 30) or 0,
            _known(resource.message_retention_period, 4 * 86_400) or RETENTION_SECONDS,
        )
        resource.redrive_policy = {
            "deadLetterTargetArn": backstop.queue_arn,
            "maxReceiveCount": receives or fitting,
        }
    return Queues(queue, dead_letters, backstop)


def resource_of(queue: sqs.IQueue) -> sqs.CfnQueue | None:
    """None for an imported queue, whose settings synth cannot see."""
    resource = queue.node.default_child
    return resource if isinstance(resource, sqs.CfnQueue) else None


def _known(seconds: float | None, default: float) -> float | None:
    if seconds is None:
        return default
    return None if Token.is_unresolved(seconds) else seconds


def _check_visibility(scope: Construct, queue: sqs.IQueue, timeout: float) -> None:
    resource = resource_of(queue)
    visibility = _known(resource.visibility_timeout, 30) if resource else None
    if visibility is None:
        warn(
            scope,
            "unchecked",
            f"Could not check that the visibility timeout of {queue.node.path} is at least "
            f"{timeout:g} s, the timeout of {scope.node.path}.",
        )
    elif visibility < timeout:
        raise ConfigError(
            f"Queue {queue.node.path} has a visibility timeout of {visibility:g} s, below the "
            f"{timeout:g} s timeout of {scope.node.path}, and Lambda refuses that. Raise "
            f"visibility_timeout to {6 * timeout:g} s, as AWS advises, or lower the timeout."
        )
