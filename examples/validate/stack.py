"""One bucket, a queue and the function that checks uploads."""

from aws_cdk import CfnOutput, Duration, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.validate.handlers import check_orders


class ValidateStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        route = wire.queue(check_orders, memory_size=1024, timeout=Duration.minutes(5))
        CfnOutput(self, "DeadLetterQueueUrl", value=route.dead_letter_queue.queue_url)
