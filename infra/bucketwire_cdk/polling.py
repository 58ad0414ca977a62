"""How a Lambda function reads from a queue, and how its failures reach one."""

from aws_cdk import Duration
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire_cdk.access import Access
from bucketwire_cdk.options import Options

# Lambda allows one per function, and this is the id under which CDK keeps it.
_FAILURE_SETTINGS = "EventInvokeConfig"


class Polling:
    """How Lambda reads a queue for a function that runs for up to `timeout` seconds."""

    def __init__(self, name: str, options: Options, timeout: float, *, objects: int = 1) -> None:
        fifo = options["queue"].fifo if "queue" in options else options.get("fifo", False)
        self.timeout = timeout
        self.size = options.get("batch_size", 10 if fifo else max(10, objects))
        # Lambda wants a window for more than 10, and a handler of batches wants them to fill.
        usual = 0 if fifo else 20 if objects > 1 else int(self.size > 10)
        given = options.get("batching_window")
        self.window = given.to_seconds() if given else usual
        self.max_concurrency = options.get("max_concurrency")
        self.visibility = 6 * timeout + self.window
        limits = {
            "timeout is 1 to 900 seconds": 1 <= timeout <= 900,
            "batch_size is 1 to 10,000": 1 <= self.size <= 10_000,
            "batching_window is at most 300 seconds": self.window <= 300,
            "a batch_size above 10 needs a batching_window": self.size <= 10 or self.window > 0,
            "max_concurrency is 2 to 1,000": self.max_concurrency in (None, *range(2, 1001)),
        }
        if fifo and (self.size > 10 or self.window):
            limits = {"a FIFO queue gives batches of up to 10, with no batching_window": False}
        if broken := [limit for limit, kept in limits.items() if not kept]:
            raise ConfigError(f"Lambda would refuse the options of {name}: {broken[0]}.")

    def connect(
        self, scope: Construct, queue: sqs.IQueue, function: lambda_.IFunction, access: Access
    ) -> None:
        mapping = lambda_.EventSourceMapping(
            scope,
            "Polling",
            target=function,
            event_source_arn=queue.queue_arn,
            batch_size=self.size,
            max_batching_window=Duration.seconds(self.window) if self.window else None,
            max_concurrency=self.max_concurrency,
            report_batch_item_failures=True,
        )
        mapping.node.add_dependency(access)


def timeout_of(function: lambda_.Function) -> float:
    return function.timeout.to_seconds() if function.timeout else 3


def has_failure_settings(function: lambda_.Function) -> bool:
    return bool(function.dead_letter_queue or function.node.try_find_child(_FAILURE_SETTINGS))


def send_failures(
    function: lambda_.Function, queue: sqs.IQueue, access: Access, *, retries: int | None = None
) -> Construct:
    """Send the asynchronous events on which `function` fails to `queue`."""
    if has_failure_settings(function):
        raise ConfigError(
            f"{function.node.path} already says what becomes of its failed events, and this route "
            "must send them to its own queue. Remove that setting, or use queue(...)."
        )
    access.send(queue)
    setting = lambda_.CfnEventInvokeConfig(
        function,
        _FAILURE_SETTINGS,
        function_name=function.function_name,
        qualifier="$LATEST",
        maximum_retry_attempts=retries,
        destination_config=lambda_.CfnEventInvokeConfig.DestinationConfigProperty(
            on_failure=lambda_.CfnEventInvokeConfig.OnFailureProperty(destination=queue.queue_arn)
        ),
    )
    setting.node.add_dependency(access)
    return setting
