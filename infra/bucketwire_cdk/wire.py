"""`BucketWire`: the way in to everything else."""

from functools import cached_property
from typing import Any, TypeVar, Unpack, cast, overload

from aws_cdk import Duration, RemovalPolicy, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire_cdk import triggers
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.monitoring import Monitor
from bucketwire_cdk.needs import Needs
from bucketwire_cdk.options import Options, SharedOptions, refuse_unknown
from bucketwire_cdk.routes import event_bridge, notified
from bucketwire_cdk.routes.fan_out import FanOut
from bucketwire_cdk.routes.patterns import Match
from bucketwire_cdk.storage import Storage
from bucketwire_cdk.targets import Target, WiredTarget

Routable = BaseHandler | Target | Consumer | WiredTarget
Made = TypeVar("Made", bound=Consumer | WiredTarget)


class RuleOptions(Options, total=False):
    match: Match | None
    bus: events.IEventBus | None
    archive: Duration | None
    message_group: str | None


class BucketWire(Construct):
    """Wires one bucket to handlers, which share a ledger.

    Any of `SharedOptions` given here is the default of every route. Each route returns a
    `WiredHandler` for a handler, and a `WiredTarget` for a `Target`.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        bucket: s3.IBucket,
        ledger: dynamodb.ITable | None = None,
        encryption_key: kms.IKey | None = None,
        removal_policy: RemovalPolicy = RemovalPolicy.RETAIN,
        alarms: bool = True,
        alarm_topic: sns.ITopic | None = None,
        dashboard: bool = True,
        **defaults: Unpack[SharedOptions],
    ) -> None:
        refuse_unknown(defaults, SharedOptions.__optional_keys__, f"BucketWire {id}")
        if not hasattr(bucket, "bucket_arn"):
            raise ConfigError(
                f"bucket= of {id} is a CDK bucket, not {bucket!r}. For one that exists already, "
                "pass s3.Bucket.from_bucket_name(scope, id, name)."
            )
        super().__init__(scope, id)
        self.bucket, self.defaults = bucket, defaults
        self.storage = Storage(encryption_key, removal_policy)
        self.needs = Needs(self, self.storage)
        self.monitor = Monitor(self, alarms=alarms, topic=alarm_topic, dashboard=dashboard)
        # For each companion's name, the handler whose entry point it shares.
        self.parents: dict[str, BaseHandler] = {}
        if ledger is not None:
            self.ledger = _checked(ledger)

    @cached_property
    def ledger(self) -> dynamodb.ITable:
        return self.storage.table(self, "Ledger", ("id", "S"), time_to_live_attribute="expiration")

    @cached_property
    def topic_key(self) -> kms.IKey:
        """A service can publish to an encrypted topic only under a customer-managed key."""
        return self.storage.key or kms.Key(
            self, "TopicKey", enable_key_rotation=True, removal_policy=RemovalPolicy.DESTROY
        )

    @property
    def resources(self) -> dict[str, Any]:
        """The tables, queues, topics and jobs that handlers need, by the id of the need."""
        return self.needs.resources

    @property
    def alarms(self) -> list[cloudwatch.Alarm]:
        return self.monitor.alarms

    @overload
    def direct(self, handler: Target, **options: Unpack[Options]) -> WiredTarget: ...
    @overload
    def direct(self, handler: BaseHandler, **options: Unpack[Options]) -> WiredHandler: ...
    @overload
    def direct(self, handler: Made) -> Made: ...
    def direct(self, handler: Routable, **options: Unpack[Options]) -> Consumer | WiredTarget:
        """S3 invokes the function. An event that must come again waits in a queue."""
        wired = self._wired(handler, options)
        notified.direct(wired)
        return wired

    @overload
    def queue(self, handler: Target, **options: Unpack[Options]) -> WiredTarget: ...
    @overload
    def queue(self, handler: BaseHandler, **options: Unpack[Options]) -> WiredHandler: ...
    @overload
    def queue(self, handler: Made) -> Made: ...
    def queue(self, handler: Routable, **options: Unpack[Options]) -> Consumer | WiredTarget:
        """S3 sends to a queue, which the function reads in batches."""
        wired = self._wired(handler, options, queued=True)
        notified.queue(wired)
        return wired

    def fan_out(
        self,
        *handlers: Routable,
        topic: sns.ITopic | None = None,
        filter_policies: bool = False,
        **options: Unpack[SharedOptions],
    ) -> FanOut:
        """S3 publishes to a topic, and each handler has a queue on it. Filters may overlap.

        `options` apply to the handlers. With `filter_policies`, SNS spares each of them the
        events that only others want, but may drop events for 15 minutes after a filter changes.
        """
        refuse_unknown(options, SharedOptions.__optional_keys__, "fan_out")
        if not handlers:
            raise ConfigError(f"fan_out() of {self.node.path} needs at least one handler.")
        subscribers = [
            self._wired(each, cast(Options, options) if isinstance(each, BaseHandler) else {})
            for each in handlers
        ]
        return FanOut(self, subscribers, topic=topic, filter_policies=filter_policies)

    @overload
    def event_bridge(self, handler: Target, **options: Unpack[RuleOptions]) -> WiredTarget: ...
    @overload
    def event_bridge(
        self, handler: BaseHandler, **options: Unpack[RuleOptions]
    ) -> WiredHandler: ...
    @overload
    def event_bridge(self, handler: Made, **options: Unpack[RuleOptions]) -> Made: ...
    def event_bridge(
        self,
        handler: Routable,
        *,
        match: Match | None = None,
        bus: events.IEventBus | None = None,
        archive: Duration | None = None,
        message_group: str | None = None,
        **options: Unpack[Options],
    ) -> Consumer | WiredTarget:
        """A rule sends to a queue, which the function reads. Filters may overlap any others.

        With `bus`, the rule takes events that another account forwards there, and the bucket is
        left as it is. `archive` is how long to keep the events for replay.
        """
        wired = self._wired(handler, options)
        event_bridge.connect(
            wired, match=match or Match(), bus=bus, archive=archive, message_group=message_group
        )
        return wired

    def on(self, handler: BaseHandler, **options: Any) -> WiredHandler:
        """Wire a handler that something other than an object starts, such as a schedule."""
        return triggers.attach(self, handler, **options)

    def _wired(
        self, given: Routable, options: Options, *, queued: bool = False
    ) -> Consumer | WiredTarget:
        if isinstance(given, Target):
            return WiredTarget(self, given, queued=queued, **options)
        if isinstance(given, BaseHandler) and not getattr(given, "filters", ()):
            raise ConfigError(f"No object starts {given.name}. Wire it with on(...).")
        if not isinstance(given, Consumer | WiredTarget):
            return WiredHandler(self, given, **options)
        if given.wire is not self or options:
            raise ConfigError(
                f"{given.label} has its wire and its options already. Pass it to a route of that "
                "wire, and nothing with it."
            )
        return given


def _checked(ledger: dynamodb.ITable) -> dynamodb.ITable:
    resource = ledger.node.default_child
    schema = Stack.of(ledger).resolve(getattr(resource, "key_schema", None))
    if schema and [key["attributeName"] for key in schema] != ["id"]:
        raise ConfigError(
            f"The ledger {ledger.node.path} needs the string partition key 'id' and no sort key, "
            f"but has {', '.join(repr(key['attributeName']) for key in schema)}."
        )
    return ledger
