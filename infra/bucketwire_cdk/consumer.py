"""All that a handler needs in AWS, apart from something to run it and a source for its queue."""

import json
from typing import TYPE_CHECKING, Any

from aws_cdk import CfnOutput, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sqs as sqs

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire_cdk import operations
from bucketwire_cdk.access import Access
from bucketwire_cdk.findings import acknowledge_imports_in_outputs, at_synth
from bucketwire_cdk.options import Options, inherited
from bucketwire_cdk.queues import queues_for
from bucketwire_cdk.wired import Wired

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

OUTPUT_FORMAT = 1


class Consumer(Wired):
    """A handler's queue, dead letters, place in the proofs and stack output.

    `timeout` is how long a reader may hold a message without extending its `visibility`.
    A subclass supplies the reader, and then calls `_serve`.
    """

    def __init__(
        self,
        wire: "BucketWire",
        handler: BaseHandler,
        options: Options,
        *,
        timeout: float,
        visibility: float,
    ) -> None:
        if not isinstance(handler, BaseHandler):
            raise ConfigError(
                f"{wire.node.path} cannot wire a {type(handler).__name__}. Decorate a Python "
                "function with @on_object(...), or wrap a CDK resource in Target(..., prefix=...)."
            )
        super().__init__(
            wire,
            handler.name,
            options,
            filters=getattr(handler, "filters", ()),
            kinds=getattr(handler, "kinds", frozenset()),
            reads=handler.reads,
            writes=handler.writes,
            deletes=handler.deletes,
        )
        self.handler = handler
        self.parent = wire.parents.get(handler.name)
        self._queues = queues_for(
            self, wire.storage, options, visibility=visibility, timeout=timeout
        )
        self.queue, self.dead_letter_queue = self._queues.queue, self._queues.dead_letters
        self.visibility = visibility
        self._take(self.queue.queue_arn, f"the queue {self.queue.node.path}")
        # A companion that no object starts acts on what its parent has begun.
        parents = [self.parent] if self.parent and not self.filters else []
        self._declare(handler, [*options.get("follows", ()), *parents], wire.ledger)

        self.environment = {
            "BUCKETWIRE_LEDGER_TABLE": wire.ledger.table_name,
            "BUCKETWIRE_DEAD_LETTER_QUEUE_URL": self.dead_letter_queue.queue_url,
            "BUCKETWIRE_BUCKET": wire.bucket.bucket_name,
        }
        if "output_bucket" in options:
            self.environment["BUCKETWIRE_OUTPUT_BUCKET"] = self.output_bucket.bucket_name
        if self.parent:
            self.environment["BUCKETWIRE_HANDLER"] = handler.name

        self.facts: dict[str, Any] = {"bucketwire": OUTPUT_FORMAT, "name": handler.name}
        self._output = CfnOutput(
            self, "Wiring", value="{}", description=f"How {handler.name} is wired, for bucketwire"
        )
        backstop = self._queues.backstop
        self.describe(
            bucket=wire.bucket.bucket_name,
            filters=[{"prefix": keys.prefix, "suffix": keys.suffix} for keys in self.filters],
            kinds=sorted(map(str, self.kinds)),
            versions=getattr(handler, "versions", None),
            retention_days=handler.retention_days,
            module=handler.module,
            table=wire.ledger.table_name,
            queue_url=self.queue.queue_url,
            dead_letter_queue_url=self.dead_letter_queue.queue_url,
            backstop_queue_url=None if backstop is self.dead_letter_queue else backstop.queue_url,
        )
        quoted = (wire.bucket, wire.ledger, self.queue, self.dead_letter_queue)
        if any(Stack.of(each) is not Stack.of(self) for each in quoted):
            acknowledge_imports_in_outputs(Stack.of(self))
        at_synth(self, self._has_a_route)

    @property
    def destination(self) -> Any:
        return self.queue

    def catch_undelivered(self) -> sqs.IQueue:
        return self.dead_letter_queue

    def describe(self, **facts: Any) -> None:
        """Add to the stack output that the command line reads. None is left out."""
        if "route" in facts and "route" in self.facts:
            raise ConfigError(f"{self.label} is already wired by {self.facts['route']}.")
        self.facts |= {name: value for name, value in facts.items() if value is not None}
        # The round trip turns tuples, which cannot cross into CDK, into lists.
        self._output.value = Stack.of(self).to_json_string(json.loads(json.dumps(self.facts)))
        if "route" in facts:
            operations.attach(self)

    def _has_a_route(self) -> list[str]:
        if "route" in self.facts:
            return []
        return [f"Nothing sends events to {self.label}. Pass it to a route, such as queue(...)."]

    def _serve(self, role: iam.IRole, function: lambda_.IFunction | None = None) -> Access:
        """Grant `role` the handler's work, complete `environment`, watch it, wire companions."""
        wire, handler = self.wire, self.handler
        access = Access(self, role)
        self._grant_keys(access)
        access.consume(self.queue)
        access.send(self.dead_letter_queue)
        access.use_table(wire.ledger, "GetItem", "PutItem")
        given = self.options.get("resources", {})
        wire.needs.offered |= given.keys()
        for need in handler.needs:
            self.environment[need.variable] = wire.needs.provide(need, given.get(need.id), access)
        wire.monitor.watch(
            self,
            self.name,
            self._queues,
            self.options,
            visibility=self.visibility,
            function=function,
        )
        for companion in handler.companions:
            wire.parents[companion.name] = self.parent or handler
            route = wire.queue if getattr(companion, "filters", ()) else wire.on
            route(companion, **inherited(self.options))
        return access
