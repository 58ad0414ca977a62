"""A complete set, a schedule, service events, a queue and a change feed, on one bucket."""

from aws_cdk import CfnOutput, Stack
from aws_cdk import aws_dynamodb as dynamodb
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.triggers import handlers


class TriggersStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        orders = dynamodb.Table(
            self,
            "Orders",
            partition_key=dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING),
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            point_in_time_recovery_specification={"point_in_time_recovery_enabled": True},
            stream=dynamodb.StreamViewType.NEW_AND_OLD_IMAGES,
        )

        wire.queue(handlers.aggregate)
        wire.on(handlers.morning_report)
        wire.on(handlers.crawled)
        wire.on(handlers.job_failed)
        wire.on(handlers.task_ended)
        wire.on(handlers.rule_broken)
        wire.on(handlers.large_refund)
        wire.on(handlers.keep_feedback)
        wire.on(handlers.price_order, source=orders)
        wire.queue(handlers.invoice)

        CfnOutput(self, "AlertsTopic", value=wire.resources["alerts"].topic_arn)
        CfnOutput(self, "FeedbackQueue", value=wire.resources["feedback"].queue_url)
        CfnOutput(self, "LedgerTable", value=wire.ledger.table_name)
        CfnOutput(self, "OrdersTable", value=orders.table_name)
