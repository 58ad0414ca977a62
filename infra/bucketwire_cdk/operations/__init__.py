"""What the options `reconcile` and `batch_operations` add to a route."""

from typing import TYPE_CHECKING

from bucketwire.events.model import Kind

if TYPE_CHECKING:
    from bucketwire_cdk.consumer import Consumer


def attach(wired: "Consumer") -> None:
    """Call it once the route is known. Both options concern only handlers of uploads."""
    if Kind.CREATED not in wired.kinds:
        return
    if jobs := wired.options.get("batch_operations"):
        from bucketwire_cdk.operations.batch import allow_batch_operations

        allow_batch_operations(wired, jobs)
    if every := wired.options.get("reconcile"):
        from bucketwire_cdk.operations.reconciler import reconcile

        reconcile(wired, every)
