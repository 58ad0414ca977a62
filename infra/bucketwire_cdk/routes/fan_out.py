"""One notification to an SNS topic, and a subscription for each party that wants its events."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from aws_cdk import aws_sns as sns
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.events.model import NOTIFICATION_NAMES, Kind
from bucketwire.keys import Keys
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.notifications import encoded, filters_by_kind
from bucketwire_cdk.plan import Plan
from bucketwire_cdk.proofs.keysets import cover, within
from bucketwire_cdk.routes.patterns import key_matchers
from bucketwire_cdk.senders import allow_sender, arn_of, refuse_fifo, sort_of
from bucketwire_cdk.targets import WiredTarget

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

_MAX_COMBINATIONS = 150
_PROTOCOLS = {"queue": "sqs", "function": "lambda", None: "email"}

Subscriber = Consumer | WiredTarget


class FanOut(Construct):
    """What `fan_out` returns: `topic`, and each subscriber by name, by position or in turn."""

    def __init__(
        self,
        wire: "BucketWire",
        subscribers: Sequence[Subscriber],
        *,
        topic: sns.ITopic | None,
        filter_policies: bool,
    ) -> None:
        earlier = sum(isinstance(child, FanOut) for child in wire.node.children)
        super().__init__(wire, f"FanOut{earlier + 1 if earlier else ''}")
        self._subscribers = subscribers
        self.topic = topic or sns.Topic(self, "Topic", master_key=wire.topic_key, enforce_ssl=True)
        carried = filters_by_kind(pair for each in subscribers for pair in each.interest)
        subscriptions = []
        for each in subscribers:
            policy = None
            if isinstance(each, WiredTarget):
                each.refuse_unless("fan_out", "function", "queue", "email")
            else:
                each.describe(route="fan_out", topic=self.topic.topic_arn)
            if topic is not None:
                policy = _filter_policy(each, None, wire.bucket.bucket_name)
            elif filter_policies or isinstance(each, WiredTarget):
                policy = _filter_policy(each, carried, None)
            subscriptions.append(self._subscribe(each, policy))
        names = ", ".join(each.name for each in subscribers)
        Plan.of(wire).notifier(wire, wire.bucket).send(
            self,
            self.topic,
            carried,
            owner=f"the fan-out to {names} ({wire.node.path})",
            after=subscriptions,
        )

    def __getitem__(self, which: str | int) -> Any:
        if isinstance(which, str):
            return {each.name: each for each in self._subscribers}[which]
        return self._subscribers[which]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._subscribers)

    def _subscribe(self, wired: Subscriber, policy: dict[str, Any] | None) -> Construct:
        to, topic = wired.destination, self.topic
        sort = sort_of(to)
        needed, redrive = [], None
        if sort:
            refuse_fifo(wired, to)
            letters = wired.catch_undelivered()
            redrive = {"deadLetterTargetArn": letters.queue_arn}
            for each in (to, letters):
                needed += allow_sender(
                    wired, each, "sns", topic, topic.topic_arn, topic.env.account
                )
        if isinstance(wired, WiredTarget):
            wired.catch_failures()
        subscription = sns.CfnSubscription(
            wired,
            "Subscription",
            topic_arn=topic.topic_arn,
            protocol=_PROTOCOLS[sort],
            endpoint=arn_of(to) if sort else to,
            raw_message_delivery=True if sort == "queue" else None,
            redrive_policy=redrive,
            filter_policy=policy,
            filter_policy_scope="MessageBody" if policy else None,
        )
        subscription.node.add_dependency(*needed)
        return subscription


def _filter_policy(
    wired: Subscriber, carried: dict[Kind, list[Keys]] | None, bucket: str | None
) -> dict[str, Any] | None:
    """What sets a subscriber's events apart from those `carried`, which None leaves open."""
    wanted = cover(map(encoded, wired.filters))
    record: dict[str, Any] = {}
    sizes = []
    if carried is None or carried.keys() - wired.kinds:
        names = [name for kind in sorted(wired.kinds) for name in NOTIFICATION_NAMES[kind]]
        record["eventName"] = [{"prefix": name.rstrip("*")} for name in names]
        sizes.append(2 * len(names))
    others = [Keys()] if carried is None else [k for kind in wired.kinds for k in carried[kind]]
    if not all(any(within(keys, mine) for mine in wanted) for keys in others):
        matchers = key_matchers(wanted, exact=True)
        record["s3"] = {"object": {"key": matchers}}
        sizes.append(4 * len(matchers))
    if bucket:
        record.setdefault("s3", {})["bucket"] = {"name": [bucket]}
        sizes.append(4)
    # SNS multiplies each list's length by its depth.
    if prod(sizes) > _MAX_COMBINATIONS:
        raise ConfigError(
            f"The filter policy of {wired.label} would have {prod(sizes)} combinations, and SNS "
            f"allows {_MAX_COMBINATIONS}. Use fewer suffixes or kinds, or event_bridge(...)."
        )
    return {"Records": record} if record else None
