"""One bucket, a queue and the converting function."""

from aws_cdk import CfnOutput, Duration, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.to_parquet.handlers import convert_orders


class ToParquetStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        route = wire.queue(convert_orders, memory_size=1024, timeout=Duration.minutes(5))
        CfnOutput(self, "DeadLetterQueueUrl", value=route.dead_letter_queue.queue_url)
