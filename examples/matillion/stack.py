"""Matillion's three queues, the functions around them, and a policy for its instance."""

from aws_cdk import CfnOutput, Duration, Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from bucketwire_cdk import BucketWire
from examples.bucket import example_bucket
from examples.matillion.handlers import load


class MatillionStack(Stack):
    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        wire = BucketWire(self, "Wire", bucket=example_bucket(self))
        # A move is a copy, which takes minutes for a large file.
        wire.queue(load, timeout=Duration.minutes(15))

        # Attach this to the role of the Matillion instance.
        policy = iam.ManagedPolicy(self, "MatillionPolicy")
        for word, actions in {
            "listen": ["sqs:ReceiveMessage", "sqs:DeleteMessage"],
            "success": ["sqs:SendMessage"],
            "failure": ["sqs:SendMessage"],
        }.items():
            queue = wire.resources[f"load-{word}"]
            policy.add_statements(
                iam.PolicyStatement(
                    actions=[*actions, "sqs:GetQueueUrl", "sqs:GetQueueAttributes"],
                    resources=[queue.queue_arn],
                )
            )
        CfnOutput(self, "MatillionPolicyArn", value=policy.managed_policy_arn)
        CfnOutput(self, "ResultsTopicArn", value=wire.resources["load-results"].topic_arn)
