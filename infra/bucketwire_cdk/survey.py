"""Reads an app's constructs into the plain data that the proofs take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from urllib.parse import unquote_plus

from aws_cdk import CfnResource, Stack, Token
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_events as events
from aws_cdk import aws_s3 as s3
from constructs import IConstruct

from bucketwire.keys import Keys
from bucketwire_cdk import notifications
from bucketwire_cdk.declaration import Declaration
from bucketwire_cdk.findings import warn
from bucketwire_cdk.names import BucketNames, readable
from bucketwire_cdk.proofs import overlap
from bucketwire_cdk.proofs.keysets import form_encoded
from bucketwire_cdk.proofs.loops import Actor
from bucketwire_cdk.proofs.rules import Rule


class Survey:
    """`configurers` holds, for each wired bucket, the resources that set its notifications."""

    def __init__(
        self,
        constructs: Sequence[IConstruct],
        declarations: Sequence[Declaration],
        notifiers: Iterable[notifications.Notifier],
    ) -> None:
        self.declarations = declarations
        self.names = BucketNames(constructs)
        self._constructs = constructs
        self._owners = {parts: by for each in notifiers for parts, by in each.owners().items()}
        wired = {self.names.label(each.bucket) for each in declarations if each.filters}
        self.configurers: dict[str, list[CfnResource]] = defaultdict(list)
        for each in constructs:
            if type(each) is CfnResource and each.cfn_resource_type == notifications.RESOURCE_TYPE:
                label = self.names.label(notifications.bucket_of(each))
                if label in wired:
                    self.configurers[label].append(each)

    def actor(self, declaration: Declaration) -> Actor:
        def places(given: Iterable[tuple[s3.IBucket, Keys]]) -> tuple[tuple[str, Keys], ...]:
            return tuple((self.names.label(bucket), keys) for bucket, keys in given if known(keys))

        def known(keys: Keys) -> bool:
            if unresolved := Token.is_unresolved(keys.prefix + keys.suffix):
                warn(
                    declaration.scope,
                    "unchecked",
                    f"Could not check {declaration.name} for loops through "
                    f"{readable(declaration.scope, str(keys))}, which holds an unresolved token.",
                )
            return not unresolved

        return Actor(
            name=declaration.label,
            bucket=self.names.label(declaration.bucket),
            filters=tuple(filter(known, declaration.filters)),
            kinds=declaration.kinds,
            writes=places(declaration.writes),
            deletes=places(declaration.deletes),
            follows=frozenset(
                other.label
                for other in self.declarations
                if any(other.subject is each or other.scope is each for each in declaration.follows)
            ),
        )

    def overlap_refusals(self) -> Iterator[str]:
        found = {
            bucket: [each for resource in resources for each in self._notifications(resource)]
            for bucket, resources in self.configurers.items()
        }
        for each in self._constructs:
            if isinstance(each, s3.CfnBucket) and each.notification_configuration:
                bucket = self.names.label_of_name(each, each.ref)
                if bucket in found:
                    found[bucket] += self._entries(each, each.notification_configuration)
                    warn(
                        each,
                        "inline-notifications",
                        "A change to this bucket's NotificationConfiguration makes CloudFormation "
                        "erase the wired notifications. Use add_event_notification instead.",
                    )
        for bucket, configured in found.items():
            yield from overlap.refusals(bucket, configured)
        for one, other in combinations(found, 2):
            if self.names.maybe_same(one, other):
                self._doubt_overlap(one, other, found)

    def _doubt_overlap(
        self, one: str, other: str, found: dict[str, list[overlap.Notification]]
    ) -> None:
        for first, second, key in overlap.overlaps(found[one] + found[other]):
            warn(
                self.configurers[one][0],
                "unchecked",
                "Could not check for overlapping filters: a bucket's name is an unresolved token. "
                f"If {one} is {other}, then {first.owner} and {second.owner} both match {key!r}.",
            )

    def _notifications(self, resource: CfnResource) -> Iterator[overlap.Notification]:
        return self._entries(
            resource, notifications.properties_of(resource)["NotificationConfiguration"]
        )

    def _entries(self, scope: IConstruct, configuration: object) -> Iterator[overlap.Notification]:
        stack = Stack.of(scope)
        for event, prefix, suffix, to in notifications.configured(stack, configuration):
            parts = tuple(readable(stack, part) for part in (event, prefix, suffix, to))
            owner = self._owners.get(parts, f"the notification to {parts[-1]} in {stack.node.path}")
            if not (isinstance(prefix, str) and isinstance(suffix, str)):
                warn(
                    scope,
                    "unchecked",
                    f"Could not check {owner} for overlaps, or encode its filter, which holds an "
                    "unresolved token. Give the token's value URL-encoded.",
                )
                continue
            for text in (prefix, suffix):
                if (wanted := form_encoded(unquote_plus(text))) != text and "*" not in text:
                    warn(
                        scope, "unencoded", f"{owner} may never fire. Write {text!r} as {wanted!r}."
                    )
            yield overlap.Notification(owner, event, Keys(prefix, suffix))

    def ledger_refusals(self) -> Iterator[str]:
        """A ledger row belongs to a handler's name and, where objects start it, a bucket."""
        rows: dict[tuple[str, str, str], Declaration] = {}
        for each in self.declarations:
            if each.ledger is not None:
                bucket = self.names.label(each.bucket) if each.filters else ""
                first = rows.setdefault((_table_name(each.ledger), each.name, bucket), each)
                if first is not each:
                    yield (
                        f"{first.label} and {each.label} share a name in the ledger "
                        f"{each.ledger.node.path}, so each would skip what the other has done. "
                        "Give one of them another name=."
                    )

    def rules(self) -> Iterator[Rule]:
        for each in self._constructs:
            if isinstance(each, events.CfnRule):
                stack = Stack.of(each)
                bus = readable(each, each.event_bus_name or "default")
                yield Rule(
                    name=each.node.path.removesuffix("/Resource"),
                    bus=f"Bus {bus} of {stack.environment}",
                    pattern=stack.resolve(each.event_pattern) or {},
                    targets=len(stack.resolve(each.targets) or ()),
                )


def _table_name(table: dynamodb.ITable) -> str:
    resource = table.node.default_child
    given = Stack.of(table).resolve(getattr(resource, "table_name", None))
    name = given if isinstance(given, str) else table.table_name
    return f"{name} in {Stack.of(table).environment}"
