"""One topic with three subscribers, of which the last is a plain queue."""

from aws_cdk import CfnOutput, Duration, Stack
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire_cdk import BucketWire, Target
from examples.bucket import example_bucket
from examples.sales.handlers import fraud, warehouse


class SalesStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        failed = sqs.Queue(self, "NotTrained", enforce_ssl=True, retention_period=Duration.days(14))
        # A training job reads this when it next runs, so events may wait for days.
        retraining = sqs.Queue(
            self,
            "Retraining",
            enforce_ssl=True,
            retention_period=Duration.days(10),
            dead_letter_queue=sqs.DeadLetterQueue(queue=failed, max_receive_count=5),
        )

        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        wire.fan_out(warehouse, fraud, Target(retraining, prefix="sales/", suffix=".csv"))

        CfnOutput(self, "TableName", value=wire.resources["sales"].table_name)
        CfnOutput(self, "RetrainingQueueUrl", value=retraining.queue_url)
