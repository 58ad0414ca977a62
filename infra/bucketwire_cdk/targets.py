"""Plain CDK resources on a route, with the same proofs as a handler."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from aws_cdk import Stack
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs

from bucketwire.errors import ConfigError
from bucketwire.events.model import Kind
from bucketwire.keys import Keys, KeySets, key_sets
from bucketwire_cdk.access import Access
from bucketwire_cdk.findings import at_synth, warn
from bucketwire_cdk.options import Options, merged, refuse_unknown
from bucketwire_cdk.polling import Polling, has_failure_settings, send_failures, timeout_of
from bucketwire_cdk.queues import dead_letter_queue, queues_for
from bucketwire_cdk.senders import sort_of
from bucketwire_cdk.wired import Wired

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

_OPTIONS = frozenset({"output_bucket", "follows", "dead_letter_queue"})
_QUEUE_OPTIONS = frozenset(
    {"queue", "fifo", "batch_size", "batching_window", "max_concurrency", "timeout", "max_lag"}
)
_RECEIVES = 5


class Target:
    """A function, queue, topic, bus, email address or rule target, and the objects that it gets.

    `writes` and `deletes` take part in the proofs, and are granted to a function's role.
    """

    def __init__(
        self,
        to: Any,
        *,
        prefix: str = "",
        suffix: str | Iterable[str] = "",
        kinds: str | Iterable[str] = (Kind.CREATED,),
        writes: KeySets = (),
        deletes: KeySets = (),
        name: str | None = None,
    ) -> None:
        self.to = to
        self.sort = "email" if isinstance(to, str) and "@" in to else sort_of(to)
        if self.sort is None and not hasattr(to, "bind"):
            raise ConfigError(
                f"Target takes a CDK function, queue, topic or event bus, an email address, or "
                f"one of aws_events_targets, and not {to!r}."
            )
        node = getattr(to, "node", None)
        self.name = name or (node.id if node else to if isinstance(to, str) else type(to).__name__)
        suffixes = [suffix] if isinstance(suffix, str) else list(suffix) or [""]
        self.filters = key_sets(Keys(prefix, each) for each in suffixes)
        wanted = {kinds} if isinstance(kinds, str) else set(kinds)
        if not wanted or wanted - set(Kind):
            raise ConfigError(f"kinds of {self.name} are among {', '.join(Kind)}, not {kinds!r}.")
        self.kinds = frozenset(map(Kind, wanted))
        self.writes, self.deletes = key_sets(writes), key_sets(deletes)


class WiredTarget(Wired):
    """What a route returns for a `Target`. A part that it does not have is None.

    Make one yourself to give it options in `fan_out`, or, with `queued`, to put a queue before a
    function on any route.
    """

    def __init__(
        self,
        wire: "BucketWire",
        target: Target,
        *,
        queued: bool = False,
        **options: Unpack[Options],
    ) -> None:
        queued = target.sort == "function" and (queued or bool({"queue", "fifo"} & options.keys()))
        known = _OPTIONS | _QUEUE_OPTIONS if queued else _OPTIONS
        if isinstance(target.to, lambda_.Function):
            known -= {"timeout"}
        refuse_unknown(options, known, f"This route of the target {target.name}")
        super().__init__(
            wire,
            target.name,
            merged(wire.defaults, options),
            filters=target.filters,
            kinds=target.kinds,
            reads=(),
            writes=target.writes,
            deletes=target.deletes,
        )
        self.target = target
        self.function: lambda_.IFunction | None = target.to if target.sort == "function" else None
        self.queue: sqs.IQueue | None = target.to if target.sort == "queue" else None
        self.dead_letter_queue: sqs.IQueue | None = None
        self._declare(target, self.options.get("follows", ()))
        self._access: Access | None = None
        if self.function and self.function.role:
            self._access = Access(self, self.function.role)
            self._grant_keys(self._access)
        elif self.function:
            warn(
                self,
                "imported-policy",
                f"{self.function.node.path} was imported without its role, so it was granted "
                "nothing on the bucket. Import it with from_function_attributes(role=...).",
            )
        if self.function and queued:
            self._queue_for(self.function, options)
        at_synth(self, self._idle_dead_letters)

    def _idle_dead_letters(self) -> list[str]:
        if "dead_letter_queue" in self.options and self.dead_letter_queue is None:
            return [f"Nothing on the route of {self.label} sends dead letters. Remove the option."]
        return []

    @property
    def destination(self) -> Any:
        return self.queue or self.target.to

    def refuse_unless(self, route: str, *sorts: str | None) -> None:
        if self.target.sort not in sorts:
            other = "fan_out" if self.target.sort == "email" else "event_bridge"
            raise ConfigError(f"{route}(...) cannot deliver to {self.label}. Use {other}(...).")

    def _queue_for(self, function: lambda_.IFunction, given: Options) -> None:
        if self._access is None or not (
            isinstance(function, lambda_.Function) or "timeout" in given
        ):
            raise ConfigError(
                f"To put a queue before the imported function {function.node.path}, import it "
                "with from_function_attributes(role=...), and state its timeout= on the route."
            )
        seconds = (
            timeout_of(function)
            if isinstance(function, lambda_.Function)
            else given["timeout"].to_seconds()
        )
        polling = Polling(self.name, self.options, seconds)
        queues = queues_for(
            self,
            self.wire.storage,
            self.options,
            visibility=polling.visibility,
            timeout=seconds,
            receives=_RECEIVES,
        )
        self.queue, self.dead_letter_queue = queues.queue, queues.dead_letters
        self._take(self.queue.queue_arn, f"the queue {self.queue.node.path}")
        self._access.consume(self.queue)
        polling.connect(self, self.queue, function, self._access)
        self.wire.monitor.watch(
            self, self.name, queues, self.options, visibility=polling.visibility
        )

    def catch_undelivered(self) -> sqs.IQueue:
        """The dead-letter queue, which is made only for a route that has a use for one."""
        if self.dead_letter_queue is None:
            letters = self.dead_letter_queue = dead_letter_queue(
                self, self.wire.storage, self.options
            )
            self.wire.monitor.watch_dead_letters(self, self.name, [letters])
        return self.dead_letter_queue

    def catch_failures(self) -> None:
        """Keep the events on which a function, invoked with no queue before it, gives up."""
        function = self.function
        if function is None or self.queue is not None:
            return
        if isinstance(function, lambda_.Function) and Stack.of(function) is Stack.of(self):
            if not has_failure_settings(function):
                assert self._access is not None
                send_failures(function, self.catch_undelivered(), self._access)
            return
        warn(
            self,
            "no-failure-destination",
            f"{function.node.path} is imported, an alias or in another stack, so its failures are "
            "not kept. Give it an on-failure destination, or wire it with queue(...).",
        )
