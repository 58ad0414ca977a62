"""The role under which S3 Batch Operations invokes a handler's function."""

from typing import TYPE_CHECKING

from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.operate.batch_jobs import REPORTS
from bucketwire_cdk.access import Access
from bucketwire_cdk.findings import warn

if TYPE_CHECKING:
    from bucketwire_cdk.consumer import Consumer


def allow_batch_operations(wired: "Consumer", jobs: s3.IBucket) -> None:
    """`jobs` holds the manifests, and gets the reports."""
    if not hasattr(jobs, "bucket_arn"):
        raise ConfigError(
            f"batch_operations= of {wired.label} is a bucket for manifests and reports, "
            f"not {jobs!r}."
        )
    if (function := getattr(wired, "function", None)) is None:
        warn(wired, "batch-operations", f"{wired.label} has no function for a job to invoke.")
        return
    scope = Construct(wired, "BatchOperations")
    service = iam.ServicePrincipal("batchoperations.s3.amazonaws.com")
    role = iam.Role(scope, "Role", assumed_by=service)
    access = Access(scope, role)
    access.allow(["lambda:InvokeFunction"], [function.function_arn])
    # S3 generates a manifest by way of an inventory of its own.
    access.allow(["s3:ListBucket", "s3:PutInventoryConfiguration"], [wired.wire.bucket.bucket_arn])
    access.allow(
        ["s3:GetObject", "s3:GetObjectVersion"],
        [f"{jobs.bucket_arn}/*"],
        why="A manifest may have any key, and an inventory has many.",
    )
    access.allow(
        ["s3:PutObject"], [f"{jobs.bucket_arn}/{REPORTS}/*"], why="S3 names each job's report."
    )
    access.use_key(jobs.encryption_key, to_write=True)
    wired.describe(
        batch_operations={
            "role": role.role_arn,
            "function": function.function_arn,
            "bucket": jobs.bucket_name,
        }
    )
