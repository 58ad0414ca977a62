"""A stack that is a guest on a bucket which somebody else made."""

from aws_cdk import CfnOutput, Stack
from aws_cdk.aws_s3 import Bucket
from guest_handlers import try_calls

from bucketwire_cdk import BucketWire


def add_guest(app):
    stack = Stack(app, "guest")
    bucket = Bucket.from_bucket_name(stack, "Bucket", app.node.get_context("bucket"))
    BucketWire(stack, "Wire", bucket=bucket).queue(try_calls)
    CfnOutput(stack, "BucketName", value=bucket.bucket_name)
