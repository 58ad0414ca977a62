"""CDK constructs that wire a bucket to its handlers, and prove the wiring at synth."""

from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.routes.event_bridge import ReceivingBus
from bucketwire_cdk.routes.fan_out import FanOut
from bucketwire_cdk.routes.patterns import Match
from bucketwire_cdk.targets import Target, WiredTarget
from bucketwire_cdk.wire import BucketWire

__all__ = [
    "BucketWire",
    "FanOut",
    "Match",
    "ReceivingBus",
    "Target",
    "WiredHandler",
    "WiredTarget",
]
