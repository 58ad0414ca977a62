"""The routes on which S3 notifies one destination: direct and queue."""

from constructs import IDependable

from bucketwire.errors import ConfigError
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.notifications import filters_by_kind
from bucketwire_cdk.plan import Plan
from bucketwire_cdk.polling import send_failures
from bucketwire_cdk.senders import Destination, refuse_fifo
from bucketwire_cdk.targets import WiredTarget
from bucketwire_cdk.wired import Wired


def direct(wired: Consumer | WiredTarget) -> None:
    if isinstance(wired, WiredTarget):
        wired.refuse_unless("direct", "function", "queue", "topic")
        wired.catch_failures()
        _notify(wired, wired.destination)
        return
    if not isinstance(wired, WiredHandler):
        raise ConfigError(f"{wired.label} has no function for S3 to invoke. Use queue(...).")
    refuse_fifo(wired, wired.queue)
    # Lambda gives up within three minutes. The queue waits out a lease, and backs off.
    retries = send_failures(wired.function, wired.queue, wired.access, retries=0)
    _notify(wired, wired.function, retries)
    wired.describe(route="direct")


def queue(wired: Consumer | WiredTarget) -> None:
    if isinstance(wired, WiredTarget):
        wired.refuse_unless("queue", "function", "queue")
    else:
        wired.describe(route="queue")
    _notify(wired, wired.destination)


def _notify(wired: Wired, to: Destination, *after: IDependable) -> None:
    notifier = Plan.of(wired).notifier(wired, wired.wire.bucket)
    notifier.send(wired, to, filters_by_kind(wired.interest), owner=wired.label, after=after)
