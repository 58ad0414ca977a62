"""Tells the loop proof of the handlers that fill a trigger's queue or table."""

from dataclasses import replace
from typing import TYPE_CHECKING

import jsii
from aws_cdk import Aspects, IAspect
from constructs import Construct, IConstruct

from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.plan import Plan

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire


@jsii.implements(IAspect)
class Feeders(Construct):
    """`reader` follows each handler of the wire that needs `source`, whenever that is wired."""

    def __init__(self, wire: "BucketWire", reader: Construct, source: object) -> None:
        super().__init__(reader, "Feeders")
        self._wire, self._reader, self._source = wire, reader, source
        Aspects.of(self).add(self)

    def visit(self, node: IConstruct) -> None:
        resources = self._wire.resources
        feeders = [
            each
            for each in self._wire.node.children
            if isinstance(each, Consumer)
            and any(resources[need.id] is self._source for need in each.handler.needs)
        ]
        declarations = Plan.of(self).declarations
        for place, each in enumerate(declarations):
            if each.scope is self._reader:
                declarations[place] = replace(each, follows=[*each.follows, *feeders])
