"""One topic, with a queue for the schema check and another for Glue."""

from aws_cdk import CfnOutput, Duration, Stack
from constructs import Construct

from bucketwire_cdk import BucketWire, JsonToParquetJob, WiredHandler
from examples.bucket import example_bucket
from examples.data_lake.handlers import check, convert

COLUMNS = """
    order_id string, placed_at timestamp, total decimal(12,2),
    items array<struct<sku: string, quantity: int>>
"""


class DataLakeStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        bucket = example_bucket(self)
        # A manifest is of no use once its run has ended.
        bucket.add_lifecycle_rule(prefix="manifests/", expiration=Duration.days(30))

        wire = BucketWire(self, "Wire", bucket=bucket)
        job = JsonToParquetJob(self, "ToParquet", bucket=bucket, handler=convert, schema=COLUMNS)
        # Glue bills a minute at least, so a real lake would wait minutes for a batch to fill.
        window = Duration.seconds(2)
        to_glue = WiredHandler(wire, convert, resources=job.resources, batching_window=window)
        wire.fan_out(check, to_glue)

        CfnOutput(self, "JobName", value=job.job.ref)
        CfnOutput(self, "ResultsTopicArn", value=wire.resources["convert-results"].topic_arn)
