"""The scheduled function that finds recent objects which no event reported."""

import json
import os
import time
from typing import Any

from bucketwire.delivery.telemetry import NAMESPACE, logger
from bucketwire.events.model import ObjectEvent
from bucketwire.operate import queues
from bucketwire.operate.account import Account
from bucketwire.operate.standing import Standing
from bucketwire.operate.sweep import Bookmark, Place, Sweep
from bucketwire.operate.wiring import Wiring

# How long an event may take to reach the queue before it counts as missed.
GRACE = 15 * 60
# How far each pass reaches back into the last: a multipart upload bears the time it began.
OVERLAP = 24 * 3600
_RATE = 100
_RESERVE_MILLIS = 30_000


class Reconciler:
    """The Lambda entry point. Its attributes are what bundling reads."""

    name = "reconciler"
    module = __name__
    requires = companions = ()

    def __call__(self, event: Any, context: Any) -> dict[str, Any]:
        wiring = Wiring.of(json.loads(os.environ["BUCKETWIRE_WIRING"]))
        account = Account()
        bookmark = Bookmark(account, wiring, "reconciliation")
        place = bookmark.read()
        if place is None or place.position is None:
            place = _next_pass(account, wiring, place)
        sweep = Sweep(
            account=account,
            wiring=wiring,
            prefix=wiring.filters[0].prefix,
            sends={Standing.NEVER_HANDLED},
            pace=queues.Pace(_RATE),
            each=_log_missed,
        )
        reached = place
        try:
            for reached in sweep.steps(place):
                bookmark.save(reached)
                if context.get_remaining_time_in_millis() < _RESERVE_MILLIS:
                    break  # The next invocation goes on from here.
        finally:
            missed = reached.counts.get("sent", 0) - place.counts.get("sent", 0)
            _count(wiring, missed)
        return {"missed": missed, "finished": reached.position is None}


def _next_pass(account: Account, wiring: Wiring, last: Place | None) -> Place:
    now, queue = time.time(), queues.depth(account, wiring.queue_url)
    # An object whose event still waits in the queue has no row either.
    backlog = queues.oldest_seconds(account, wiring.queue_url) if queue.waiting else None
    until = now - GRACE - (backlog or 0)
    covered = min(last.until, until) if last and last.until else until
    # What was there before the route is for a backfill to send, if anyone wants it sent.
    return Place(started=now, since=max(covered - OVERLAP, queue.created), until=until)


def _log_missed(obj: ObjectEvent, standing: Standing) -> None:
    logger().warning("missed %s", obj.uri, extra={"bucket": obj.bucket, "key": obj.key})


def _count(wiring: Wiring, missed: int) -> None:
    from aws_lambda_powertools.metrics import EphemeralMetrics

    metrics = EphemeralMetrics(namespace=NAMESPACE, service=os.environ["AWS_LAMBDA_FUNCTION_NAME"])
    metrics.add_dimension("handler", wiring.name)
    metrics.add_metric("missed", "Count", missed)
    metrics.flush_metrics()


reconcile = Reconciler()
