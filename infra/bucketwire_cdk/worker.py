"""The AWS side of an SQS worker, whatever runs its process."""

from typing import Unpack

from aws_cdk import aws_iam as iam

from bucketwire.handlers.base import BaseHandler
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.options import Options, merged, refuse_unknown
from bucketwire_cdk.wire import BucketWire

_OPTIONS = frozenset(
    {
        "queue",
        "dead_letter_queue",
        "fifo",
        "follows",
        "output_bucket",
        "resources",
        "max_lag",
        "reconcile",
    }
)


class WiredWorker(Consumer):
    """A handler's queue, dead letters and ledger, granted to `role`. Pass it to a route.

    Give the worker's process `environment`.
    """

    def __init__(
        self,
        wire: BucketWire,
        handler: BaseHandler,
        *,
        role: iam.IRole,
        **options: Unpack[Options],
    ) -> None:
        refuse_unknown(options, _OPTIONS, "WiredWorker")
        # The worker sets the visibility of each receive itself, and extends it.
        super().__init__(wire, handler, merged(wire.defaults, options), timeout=0, visibility=300)
        self.role = role
        self.access = self._serve(role)
        self.environment["BUCKETWIRE_QUEUE_URL"] = self.queue.queue_url
        # A worker that is given no handler keeps its ledger rows under this name.
        self.environment["BUCKETWIRE_HANDLER"] = handler.name
