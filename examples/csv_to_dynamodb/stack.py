"""One bucket, a queue, the loading function, and the table that wiring creates for it."""

from aws_cdk import CfnOutput, Duration, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.csv_to_dynamodb.handlers import load_sales


class CsvToDynamoDbStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        route = wire.queue(load_sales, memory_size=1024, timeout=Duration.minutes(5))
        CfnOutput(self, "DeadLetterQueueUrl", value=route.dead_letter_queue.queue_url)
        CfnOutput(self, "TableName", value=wire.resources["sales"].table_name)
