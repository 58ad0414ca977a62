"""The bucket that each example wires up."""

from aws_cdk import Acknowledgment, CfnOutput, Stack, Validations
from aws_cdk import aws_s3 as s3


def example_bucket(stack: Stack, id: str = "Bucket", *, versioned: bool = False) -> s3.Bucket:
    """A private bucket, which the output `<id>Name` names. Empty it before `cdk destroy`."""
    bucket = s3.Bucket(
        stack,
        id,
        block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
        enforce_ssl=True,
        versioned=versioned,
    )
    Validations.of(bucket).acknowledge(
        Acknowledgment(id="AwsSolutions-S1", reason="An example holds nothing worth an access log.")
    )
    CfnOutput(stack, f"{id}Name", value=bucket.bucket_name)
    return bucket
