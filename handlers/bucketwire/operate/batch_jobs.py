"""A backfill that S3 Batch Operations carries out."""

import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from bucketwire.events.model import ObjectEvent
from bucketwire.objects.source import look_up
from bucketwire.operate.account import Account, OperateError, plain_errors
from bucketwire.operate.addresses import bucket_and_key
from bucketwire.operate.moments import Moment, at, span
from bucketwire.operate.standing import Memory, refuse_forgotten
from bucketwire.operate.sweep import narrowed
from bucketwire.operate.wiring import Wiring, the_one, wirings_of

REPORTS = "bucketwire-reports"


@dataclass(frozen=True, kw_only=True)
class BatchJob:
    """`request` is what CreateJob was given. After a dry run there is no `job_id`."""

    handler: str
    job_id: str | None
    report: str
    request: dict[str, Any]


@plain_errors()
def batch_backfill(
    stack: str,
    handler: str,
    *,
    manifest: str | None = None,
    prefix: str = "",
    since: Moment | None = None,
    until: Moment | None = None,
    force: bool = False,
    include_forgotten: bool = False,
    ignore_match: bool = False,
    dry_run: bool = False,
    session: Any = None,
) -> BatchJob:
    """Create a job that invokes the handler's function for each object.

    `manifest` is the `s3://` address of an inventory's manifest.json, or of a CSV manifest.
    Without one, S3 lists the bucket itself.
    """
    start, end = span(since, until)
    if manifest and (prefix or since or until):
        raise OperateError("A manifest names the objects, so drop --prefix, --since and --until.")
    account = Account(session)
    wiring = the_one(wirings_of(account, stack), handler)
    prefix = narrowed(wiring, prefix, ignore_match=ignore_match)
    if not (setup := wiring.batch_operations):
        raise OperateError(
            f"{wiring.name} has no role for S3 Batch Operations. Give its route the option "
            "batch_operations=<a bucket for manifests and reports>, and deploy."
        )
    unheeded = wiring.match.keys() if manifest else wiring.match.keys() & {"key"}
    if unheeded and not ignore_match:
        raise OperateError(
            f"The rule of {wiring.name} matches on {min(unheeded)}, which this job cannot heed. "
            "Pass --ignore-match to send every object that the handler's own filter takes."
        )
    if not (force or include_forgotten):
        remedy = "Pass --include-forgotten" + ("." if manifest else ", or give a later --since.")
        refuse_forgotten(Memory(account, wiring), wiring, start, remedy)

    _, partition, _, _, account_id, _ = setup["role"].split(":", 5)
    buckets = f"arn:{partition}:s3:::"
    invoke = {"FunctionArn": setup["function"], "InvocationSchemaVersion": "2.0"}
    generation = {"UserArguments": {"generation": str(int(time.time() * 1000))}} if force else {}
    request: dict[str, Any] = {
        "AccountId": account_id,
        "Description": f"bucketwire backfill of {wiring.name}",
        "ConfirmationRequired": False,
        "Priority": 10,
        "RoleArn": setup["role"],
        "Operation": {"LambdaInvoke": invoke | generation},
        "Report": {
            "Enabled": True,
            "Bucket": buckets + setup["bucket"],
            "Prefix": REPORTS,
            "Format": "Report_CSV_20180820",
            "ReportScope": "FailedTasksOnly",
        },
    }
    if manifest:
        request["Manifest"] = _manifest(account, wiring, manifest, buckets, setup["bucket"])
    else:
        generator = {"SourceBucket": buckets + wiring.bucket, "EnableManifestOutput": False}
        if conditions := _filter(wiring, prefix, start, end):
            generator["Filter"] = conditions
        request["ManifestGenerator"] = {"S3JobManifestGenerator": generator}
    job_id = None if dry_run else account.client("s3control").create_job(**request)["JobId"]
    report = f"s3://{setup['bucket']}/{REPORTS}/{f'job-{job_id}/' if job_id else ''}"
    return BatchJob(handler=wiring.name, job_id=job_id, report=report, request=request)


def manifest_line(obj: ObjectEvent, *, versions: bool) -> str:
    """Encoded, a key holds nothing that ends a field or a line, or that starts a formula."""
    key = quote(obj.key, safe="/")
    key = f"%2D{key[1:]}" if key.startswith("-") else key
    return ",".join([obj.bucket, key, *([obj.version_id or "null"] if versions else [])]) + "\n"


def _manifest(
    account: Account, wiring: Wiring, uri: str, buckets: str, readable: str
) -> dict[str, Any]:
    bucket, key = bucket_and_key(uri)
    if bucket != readable:
        raise OperateError(
            f"The job's role reads manifests only from s3://{readable}, the route's "
            f"batch_operations bucket, and not from s3://{bucket}."
        )
    if (found := look_up(account.client("s3"), bucket, key)) is None:
        raise OperateError(f"There is no manifest at {uri}.")
    spec: dict[str, Any] = {"Format": "S3InventoryReport_CSV_20161130"}
    if not key.lower().endswith(".json"):
        columns = ["Bucket", "Key", *(["VersionId"] if wiring.versions == "all" else [])]
        spec = {"Format": "S3BatchOperations_CSV_20180820", "Fields": columns}
    location = {"ObjectArn": f"{buckets}{bucket}/{key}", "ETag": found.etag}
    return {"Spec": spec, "Location": location}


def _filter(wiring: Wiring, prefix: str, since: float | None, until: float | None) -> Any:
    # S3 takes one suffix at most. With several, the handler ignores what is not its own.
    suffix = wiring.filters[0].suffix if len(wiring.filters) == 1 else ""
    names = {"MatchAnyPrefix": prefix, "MatchAnySuffix": suffix}
    smallest, largest = wiring.match.get("min_size"), wiring.match.get("max_size")
    conditions = {
        "KeyNameConstraint": {name: [text] for name, text in names.items() if text} or None,
        "CreatedAfter": None if since is None else at(since),
        "CreatedBefore": None if until is None else at(until),
        "ObjectSizeGreaterThanBytes": smallest - 1 if smallest else None,
        "ObjectSizeLessThanBytes": None if largest is None else largest + 1,
    }
    return {name: value for name, value in conditions.items() if value is not None}
