"""All four routes on one bucket."""

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.routes import handlers


class RoutesStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self, versioned=True))

        routes = [
            wire.direct(handlers.direct),
            wire.queue(handlers.queue),
            *wire.fan_out(handlers.first, handlers.second),
            wire.event_bridge(handlers.bridge),
        ]

        for route in routes:
            CfnOutput(self, f"{route.name}Function", value=route.function.function_name)
            CfnOutput(self, f"{route.name}Queue", value=route.queue.queue_url)
            CfnOutput(self, f"{route.name}DeadLetters", value=route.dead_letter_queue.queue_url)
