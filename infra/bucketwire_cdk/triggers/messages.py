"""A queue that others send to, read by the handler's function."""

from typing import TYPE_CHECKING, Unpack

from bucketwire.triggers.messages import MessageHandler
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.options import Options, merged
from bucketwire_cdk.queues import MAX_VISIBILITY_SECONDS, RETENTION_SECONDS, resource_of
from bucketwire_cdk.triggers.feeders import Feeders

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

_LONGEST_TIMEOUT_SECONDS = 900


def connect(
    wire: "BucketWire", handler: MessageHandler, **options: Unpack[Options]
) -> WiredHandler:
    need = handler.queue
    given = options.get("queue") or merged(wire.defaults, options).get("resources", {}).get(need.id)
    wire.needs.locate(need, given)
    queue = options["queue"] = wire.resources[need.id]
    # A queue that wiring made, perhaps for a sender, has not been fitted to a reader yet.
    ours = resource_of(queue) if queue.node.scope is wire.needs else None
    if ours:
        ours.visibility_timeout = _LONGEST_TIMEOUT_SECONDS
        ours.message_retention_period = RETENTION_SECONDS
    wired = WiredHandler(wire, handler, **options)
    if ours:
        ours.visibility_timeout = min(wired.visibility, MAX_VISIBILITY_SECONDS)
    Feeders(wire, wired, queue)
    wired.describe(route="message")
    return wired
