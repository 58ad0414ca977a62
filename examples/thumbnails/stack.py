"""One bucket, a queue and the thumbnail function."""

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.thumbnails.handlers import thumbnail


class ThumbnailsStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        route = wire.queue(thumbnail, memory_size=1024)
        CfnOutput(self, "DeadLetterQueueUrl", value=route.dead_letter_queue.queue_url)
