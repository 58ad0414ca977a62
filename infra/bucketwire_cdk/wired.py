"""What every route returns, whether for a handler or for a plain target."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from aws_cdk import aws_events as events
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.events.model import Kind
from bucketwire.keys import Keys
from bucketwire_cdk.access import Access
from bucketwire_cdk.declaration import Declaration
from bucketwire_cdk.findings import warn
from bucketwire_cdk.options import Options
from bucketwire_cdk.plan import Plan
from bucketwire_cdk.proofs.keysets import all_shared

if TYPE_CHECKING:
    from aws_cdk import aws_dynamodb as dynamodb

    from bucketwire_cdk.wire import BucketWire


class Wired(Construct):
    """Its path holds the name but not the route, so a change of route keeps the queues."""

    def __init__(
        self,
        wire: "BucketWire",
        name: str,
        options: Options,
        *,
        filters: Sequence[Keys],
        kinds: frozenset[Kind],
        reads: Sequence[Keys],
        writes: Sequence[Keys],
        deletes: Sequence[Keys],
    ) -> None:
        if wire.node.try_find_child(f"@{name}"):
            raise ConfigError(
                f"{wire.node.path} has already wired something named {name!r}. Two handlers of one "
                "name would share rows in the ledger, and each skip what the other has done. "
                "Wire each once, and give any other its own name=."
            )
        if starred := [keys for keys in filters if "*" in keys.prefix + keys.suffix]:
            raise ConfigError(
                f"{name} filters on prefix {starred[0].prefix!r} and suffix {starred[0].suffix!r}, "
                "but '*' is no wildcard there, so it would never fire. Remove it. For a pattern, "
                "use event_bridge(..., match=Match(key=...))."
            )
        super().__init__(wire, f"@{name}")
        self.wire, self.name, self.options = wire, name, options
        self.filters, self.kinds = filters, kinds
        self.output_bucket = options.get("output_bucket", wire.bucket)
        self.rule: events.Rule | None = None
        self._reads, self._writes = [*filters, *reads], writes
        self._deletes = [(self.output_bucket, keys) for keys in deletes]
        if self.output_bucket is not wire.bucket:
            self._deletes += [(wire.bucket, keys) for keys in all_shared(deletes, self._reads)]
        for keys in (*reads, *writes, *deletes):
            if "*" in keys.prefix + keys.suffix:
                warn(self, "literal-star", f"In {keys!r}, '*' is a character and no wildcard.")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.wire.node.path})"

    @property
    def interest(self) -> list[tuple[Kind, Keys]]:
        return [(kind, keys) for kind in sorted(self.kinds) for keys in self.filters]

    def _take(self, arn: str, what: str) -> None:
        """Two readers would split a queue's messages, and a function has one set of variables."""
        first = Plan.of(self).taken.setdefault(arn, self.label)
        if first != self.label:
            raise ConfigError(
                f"{first} and {self.label} both have {what}, which can serve only one. "
                "Give each its own."
            )

    def _declare(
        self, subject: object, follows: Sequence[object], ledger: "dynamodb.ITable | None" = None
    ) -> None:
        Plan.of(self).declarations.append(
            Declaration(
                scope=self,
                subject=subject,
                name=self.name,
                label=self.label,
                bucket=self.wire.bucket,
                filters=self.filters,
                kinds=self.kinds,
                writes=[(self.output_bucket, keys) for keys in self._writes],
                deletes=self._deletes,
                follows=follows,
                ledger=ledger,
            )
        )

    def _grant_keys(self, access: Access) -> None:
        access.read(self.wire.bucket, self._reads, to_copy=bool(self._writes))
        access.write(self.output_bucket, self._writes)
        for bucket in (self.output_bucket, self.wire.bucket):
            access.delete(bucket, [keys for place, keys in self._deletes if place is bucket])
