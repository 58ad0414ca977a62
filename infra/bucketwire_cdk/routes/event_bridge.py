"""A rule for each handler or target, on the default bus or on one that events are forwarded to."""

from collections.abc import Sequence
from typing import Any

import jsii
from aws_cdk import Duration, Stack
from aws_cdk import aws_events as events
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire_cdk.access import Access
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.plan import Plan
from bucketwire_cdk.queues import resource_of
from bucketwire_cdk.routes.patterns import Match, event_pattern
from bucketwire_cdk.senders import allow_sender, arn_of, refuse_other_region, sort_of, surely_differ
from bucketwire_cdk.targets import WiredTarget

_MAX_GROUP_LENGTH = 100


class ReceivingBus(events.EventBus):
    """A bus that `accounts` may forward events to. Wire from it with `event_bridge(h, bus=)`."""

    def __init__(self, scope: Construct, id: str, *, name: str, accounts: Sequence[str]) -> None:
        if isinstance(accounts, str) or not accounts:
            raise ConfigError(f"accounts of {id} is a list of the account IDs that send events.")
        super().__init__(scope, id, event_bus_name=name)
        self.add_to_resource_policy(
            iam.PolicyStatement(
                sid="ForwardedS3Events",
                principals=[iam.AccountPrincipal(account) for account in accounts],
                actions=["events:PutEvents"],
                resources=[self.event_bus_arn],
            )
        )


@jsii.implements(events.IRuleTarget)
class _Bound:
    """CDK's targets drop the rule from the policy of a queue that has a customer's key."""

    def __init__(self, config: events.RuleTargetConfig) -> None:
        self._config = config

    def bind(self, rule: Any, id: str | None = None) -> events.RuleTargetConfig:
        return self._config


def add_target(
    scope: Construct,
    rule: events.Rule,
    to: Any,
    dead_letters: sqs.IQueue,
    *,
    message_group: str | None = None,
) -> None:
    """Send a rule's events to a queue, function, topic or bus, and any that it refuses aside."""
    sort, region = sort_of(to), Stack.of(rule).region
    fifo = getattr(to, "fifo", False)
    resource = resource_of(to) if fifo else None
    if fifo and (sort == "topic" or (resource and not resource.content_based_deduplication)):
        raise ConfigError(
            f"{scope.node.path}: EventBridge gives no deduplication ID, which {to.node.path} "
            "needs. Use a FIFO queue with content_based_deduplication=True."
        )
    if message_group and (not fifo or len(message_group) > _MAX_GROUP_LENGTH):
        raise ConfigError(
            f"{scope.node.path}: message_group is for a FIFO queue (fifo=True), and has at most "
            f"{_MAX_GROUP_LENGTH} characters."
        )
    for each in [dead_letters] if sort == "event_bus" else [to, dead_letters]:
        refuse_other_region(scope, "its rule", region, each)
    role = _sender(scope, to) if sort in ("topic", "event_bus") else None
    for each in [dead_letters] if role else [to, dead_letters]:
        allow_sender(scope, each, "events", rule, rule.rule_arn)
    group = events.CfnRule.SqsParametersProperty(message_group_id=message_group or "bucketwire")
    config = events.RuleTargetConfig(
        arn=arn_of(to),
        role=role,
        dead_letter_config=events.CfnRule.DeadLetterConfigProperty(arn=dead_letters.queue_arn),
        sqs_parameters=group if fifo else None,
    )
    rule.add_target(_Bound(config))


def _sender(scope: Construct, to: Any) -> iam.Role:
    """A bus wants a role, and a topic's policy has no way to tell one rule from another's."""
    ours = {"StringEquals": {"aws:SourceAccount": Stack.of(scope).account}}
    role = iam.Role(
        scope, "Sender", assumed_by=iam.ServicePrincipal("events.amazonaws.com", conditions=ours)
    )
    access = Access(role, role)
    if sort_of(to) == "topic":
        access.publish(to)
    else:
        access.allow(["events:PutEvents"], [arn_of(to)])
    return role


def connect(
    wired: Consumer | WiredTarget,
    *,
    match: Match,
    bus: events.IEventBus | None,
    archive: Duration | None,
    message_group: str | None,
) -> None:
    bucket, stack = wired.wire.bucket, Stack.of(wired)
    pattern = event_pattern(
        wired.label,
        bucket.bucket_name,
        wired.filters,
        wired.kinds,
        match,
        exact=isinstance(wired, WiredTarget),
    )
    rule = wired.rule = events.Rule(
        wired,
        "Rule",
        event_bus=bus,
        event_pattern=events.EventPattern(
            source=pattern["source"], detail_type=pattern["detail-type"], detail=pattern["detail"]
        ),
    )
    if bus is None:
        refuse_other_region(wired, f"bucket {bucket.node.path}", bucket.env.region, rule)
        if surely_differ(bucket.env.account, stack.account):
            raise ConfigError(
                f"The rule of {wired.label} would never fire: {bucket.node.path} sends its events "
                f"to the default bus of account {bucket.env.account}. Forward them from there to "
                "a ReceivingBus here, and pass that as bus=."
            )
        Plan.of(wired).notifier(wired, bucket).enable_event_bridge()
    if isinstance(wired, WiredTarget):
        wired.refuse_unless("event_bridge", "function", "queue", "topic", "event_bus", None)
        wired.catch_failures()
    if sort_of(to := wired.destination):
        add_target(wired, rule, to, wired.catch_undelivered(), message_group=message_group)
    else:
        rule.add_target(to)
    default_bus = stack.format_arn(service="events", resource="event-bus", resource_name="default")
    bus_arn = bus.event_bus_arn if bus else default_bus
    kept = archive and events.CfnArchive(
        wired,
        "Archive",
        source_arn=bus_arn,
        event_pattern=pattern,
        retention_days=archive.to_days(),
    )
    if kept:
        kept.apply_removal_policy(wired.wire.storage.removal_policy)
    if isinstance(wired, Consumer):
        wired.describe(
            route="event_bridge",
            rule=rule.rule_arn,
            bus=bus_arn,
            archive=kept.attr_arn if kept else None,
            match={name: value for name, value in vars(match).items() if value not in (None, ())},
        )
