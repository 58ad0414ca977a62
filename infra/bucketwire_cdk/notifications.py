"""Adds notifications to a bucket through CDK's own resource, leaving everybody else's in place."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import jsii
from aws_cdk import CfnResource, Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from constructs import Construct, IConstruct, IDependable

from bucketwire.events.model import NOTIFICATION_NAMES, Kind
from bucketwire.keys import Keys
from bucketwire_cdk.findings import acknowledge_managed_policy, acknowledge_role_dependency, warn
from bucketwire_cdk.names import readable
from bucketwire_cdk.proofs.keysets import cover, form_encoded
from bucketwire_cdk.senders import (
    Destination,
    allow_sender,
    arn_of,
    refuse_fifo,
    refuse_other_region,
    sort_of,
    surely_differ,
)

RESOURCE_TYPE = "Custom::S3BucketNotifications"

_TYPES = {
    "function": s3.BucketNotificationDestinationType.LAMBDA,
    "queue": s3.BucketNotificationDestinationType.QUEUE,
    "topic": s3.BucketNotificationDestinationType.TOPIC,
}
_EVENT_TYPES = {
    "ObjectCreated:*": s3.EventType.OBJECT_CREATED,
    "ObjectRemoved:*": s3.EventType.OBJECT_REMOVED,
    "LifecycleExpiration:*": s3.EventType.LIFECYCLE_EXPIRATION,
    "ObjectRestore:Completed": s3.EventType.OBJECT_RESTORE_COMPLETED,
    "ObjectRestore:Post": s3.EventType.OBJECT_RESTORE_POST,
    "ObjectRestore:Delete": s3.EventType.OBJECT_RESTORE_DELETE,
    "ObjectTagging:*": s3.EventType.OBJECT_TAGGING,
    "ObjectAcl:Put": s3.EventType.OBJECT_ACL_PUT,
    "LifecycleTransition": s3.EventType.LIFECYCLE_TRANSITION,
    "IntelligentTiering": s3.EventType.INTELLIGENT_TIERING,
    "Replication:*": s3.EventType.REPLICATION,
}


def encoded(keys: Keys) -> Keys:
    prefix, suffix = (
        text if Token.is_unresolved(text) else form_encoded(text)
        for text in (keys.prefix, keys.suffix)
    )
    return Keys(prefix, suffix)


def filters_by_kind(wanted: Iterable[tuple[Kind, Keys]]) -> dict[Kind, list[Keys]]:
    """For each kind, encoded filters that do not overlap and that miss nothing wanted."""
    pairs = list(wanted)
    found = {kind: cover(encoded(keys) for of, keys in pairs if of == kind) for kind in Kind}
    return {kind: filters for kind, filters in found.items() if filters}


@jsii.implements(s3.IBucketNotificationDestination)
class _Bound:
    """CDK's destinations grant more than is needed, and do not bind S3 to an account."""

    def __init__(self, to: Destination, needed: Sequence[IDependable]) -> None:
        self._config = s3.BucketNotificationDestinationConfig(
            arn=arn_of(to), type=_TYPES[str(sort_of(to))], dependencies=needed
        )

    def bind(self, scope: Construct, bucket: Any) -> s3.BucketNotificationDestinationConfig:
        return self._config


class Notifier:
    """One stack's notifications on one bucket."""

    def __init__(self, stack: Stack, bucket: s3.IBucket) -> None:
        self._added: list[tuple[tuple[str, ...], str]] = []
        self.stack = stack
        self._source = self._bucket = bucket
        if Stack.of(bucket) is not stack:
            # CDK puts the resource in the bucket's stack, which would then depend on this one.
            self._bucket = s3.Bucket.from_bucket_attributes(
                stack,
                f"BucketWire:{bucket.node.path}",
                bucket_name=bucket.bucket_name,
                bucket_arn=bucket.bucket_arn,
            )

    def send(
        self,
        scope: Construct,
        to: Destination,
        filters: dict[Kind, list[Keys]],
        *,
        owner: str,
        after: Sequence[IDependable] = (),
    ) -> None:
        bucket = self._source
        refuse_fifo(scope, to)
        refuse_other_region(scope, f"bucket {bucket.node.path}", bucket.env.region, to)
        if surely_differ(bucket.env.account, self.stack.account):
            warn(
                scope,
                "other-account",
                f"{bucket.node.path} is another account's, so its policy must let this stack get "
                "and put its notifications. Otherwise have its events forwarded to a ReceivingBus.",
            )
        needed = allow_sender(scope, to, "s3", bucket, bucket.bucket_arn, bucket.env.account)
        bound = _Bound(to, [*needed, *after])
        for kind, sets in filters.items():
            for name in NOTIFICATION_NAMES[kind]:
                for keys in sets:
                    rule = s3.NotificationKeyFilter(
                        prefix=keys.prefix or None, suffix=keys.suffix or None
                    )
                    rules = [] if keys == Keys() else [rule]
                    self._bucket.add_event_notification(_EVENT_TYPES[name], bound, *rules)
                    parts = (f"s3:{name}", keys.prefix, keys.suffix, arn_of(to))
                    self._added.append((parts, owner))

    def owners(self) -> dict[tuple[str, ...], str]:
        """Whose each notification is, by the readable form of what `configured` gives for it."""
        return {
            tuple(readable(self.stack, part) for part in parts): owner
            for parts, owner in self._added
        }

    def enable_event_bridge(self) -> None:
        self._bucket.enable_event_bridge_notification()


def properties_of(resource: CfnResource) -> dict[str, Any]:
    """As given, tokens and all. A resource with no generated class offers no other way in."""
    return dict(resource._cfn_properties)


def bucket_of(resource: CfnResource) -> s3.IBucket:
    """CDK keeps the resource at `<bucket>/Notifications/Resource`."""
    return cast(s3.IBucket, resource.node.scopes[-3])


def share(resource: CfnResource) -> None:
    """Make a notifications resource merge with what the bucket has, rather than replace it."""
    resource.add_property_override("Managed", False)
    policy: Any = resource.node.scopes[-2].node.find_child("HandlerPolicy")
    if "s3:GetBucketNotification" not in str(Stack.of(policy).resolve(policy.document)):
        arn = bucket_of(resource).bucket_arn
        policy.add_statements(
            iam.PolicyStatement(actions=["s3:GetBucketNotification"], resources=[arn])
        )
    for child in Stack.of(resource).node.children:
        if child.node.id.startswith("BucketNotificationsHandler"):
            _adopt_handler(child)


def _adopt_handler(handler: IConstruct) -> None:
    function = handler.node.default_child
    assert isinstance(function, CfnResource)
    # On an update, CDK's handler blanks the Id of every notification that it compares. Other
    # stacks find theirs by Id, and would leave them behind when destroyed. So compare a copy.
    code = properties_of(function)["Code"]["ZipFile"]
    function.add_property_override(
        "Code.ZipFile", code.replace("n['Id'] = ''", "n = {**n, 'Id': ''}")
    )
    reason = "CDK makes this function, which sets the bucket's notifications during a deploy."
    acknowledge_managed_policy(handler, "service-role/AWSLambdaBasicExecutionRole", reason)
    acknowledge_role_dependency(handler)


def configured(stack: Stack, configuration: Any) -> Iterator[tuple[str, Any, Any, Any]]:
    """Event, prefix, suffix and destination of each entry, as the template will have them.

    It reads both the custom resource's spelling and that of `AWS::S3::Bucket`.
    """
    for entries in _lower(stack.resolve(configuration) or {}).values():
        for entry in entries if isinstance(entries, list) else ():
            events = entry.pop("events", None) or [entry.pop("event")]
            key: Any = next(iter(entry.pop("filter", {}).values()), {})
            rules = {rule["name"].lower(): rule["value"] for rule in next(iter(key.values()), [])}
            for event in events:
                yield (
                    event,
                    rules.get("prefix", ""),
                    rules.get("suffix", ""),
                    next(iter(entry.values())),
                )


def _lower(value: Any) -> Any:
    if isinstance(value, list):
        return [_lower(item) for item in value]
    if isinstance(value, dict) and not any(k == "Ref" or k.startswith("Fn::") for k in value):
        return {name.lower(): _lower(item) for name, item in value.items()}
    return value
