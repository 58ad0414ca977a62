"""Test handlers without an AWS account. `bucketwire.testing.plugin` has the pytest fixture."""

from bucketwire.events.samples import envelope, object_event, queue_batch
from bucketwire.testing.bucket import LocalBucket
from bucketwire.testing.context import LambdaContext

__all__ = ["LambdaContext", "LocalBucket", "envelope", "object_event", "queue_batch"]
