"""Change feeds: a source, a pipe with its filters and enrichment, Firehose, and the bucket."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_pipes import CfnPipe
from constructs import Construct

from bucketwire.errors import ConfigError
from bucketwire.keys import Keys
from bucketwire.triggers.feeds import QUEUE_VARIABLE, FeedHandler
from bucketwire_cdk.declaration import Declaration
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.options import Options
from bucketwire_cdk.plan import Plan
from bucketwire_cdk.polling import timeout_of
from bucketwire_cdk.queues import dead_letter_queue
from bucketwire_cdk.triggers.feed_sources import Source, is_stream, read_from
from bucketwire_cdk.triggers.feeders import Feeders
from bucketwire_cdk.triggers.firehose import delivery_stream
from bucketwire_cdk.triggers.patterns import OPERATORS, check_pattern
from bucketwire_cdk.triggers.roles import service_role

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

Patterns = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_MAX_FILTERS = 5
_MAX_SECONDS = 300  # For a whole run of the pipe, its enrichment included.
_STALE_SECONDS = 1800


class ChangeFeed(Construct):
    """Copies the records of `source` that fit one of `match` to `prefix`, with no Python between.

    For a stream, `dead_letter_queue` is told of each batch that the pipe gave up on.
    """

    def __init__(
        self,
        wire: "BucketWire",
        id: str,
        *,
        source: Source,
        prefix: str,
        match: Patterns = (),
        buffer: Duration | None = None,
        follows: Sequence[object] = (),
    ) -> None:
        super().__init__(wire, id)
        self.dead_letter_queue = None
        if is_stream(source):
            self.dead_letter_queue = dead_letter_queue(self, wire.storage, {})
            wire.monitor.watch_dead_letters(self, id, [self.dead_letter_queue])
        bucket = wire.defaults.get("output_bucket", wire.bucket)
        self.pipe = _pipe(wire, self, source, match, bucket, prefix, buffer, self.dead_letter_queue)
        Plan.of(self).declarations.append(
            Declaration(
                scope=self,
                subject=self,
                name=id,
                label=f"{id} ({wire.node.path})",
                bucket=wire.bucket,
                writes=[(bucket, Keys(prefix))],
                follows=follows,
            )
        )


def connect(
    wire: "BucketWire",
    handler: FeedHandler,
    *,
    source: Source | None = None,
    buffer: Duration | None = None,
    **options: Unpack[Options],
) -> WiredHandler:
    if source is None:
        raise ConfigError(f"{handler.name} needs source=: a table, a Kinesis stream or a queue.")
    wired = WiredHandler(wire, handler, **options)
    if timeout_of(wired.function) > _MAX_SECONDS or wired.queue.fifo:
        raise ConfigError(
            f"{wired.label} enriches a pipe, so it takes a timeout of up to {_MAX_SECONDS} s and "
            "a standard queue."
        )
    wired.function.add_environment(QUEUE_VARIABLE, wired.queue.queue_url)
    wired.access.send(wired.queue)
    pipe = _pipe(
        wire,
        wired,
        source,
        handler.match,
        wired.output_bucket,
        handler.prefix,
        buffer,
        wired.dead_letter_queue,
        wired.function,
    )
    pipe.node.add_dependency(wired.access)
    wired.describe(route="change_feed", pipe=pipe.ref)
    return wired


def _pipe(
    wire: "BucketWire",
    scope: Construct,
    source: Source,
    match: Patterns,
    bucket: s3.IBucket,
    prefix: str,
    buffer: Duration | None,
    dead_letters: sqs.IQueue | None,
    enrichment: lambda_.IFunction | None = None,
) -> CfnPipe:
    owner, key = scope.node.path, wire.storage.key
    log_group = logs.LogGroup(
        scope,
        "FeedLogs",
        retention=wire.defaults.get("log_retention", logs.RetentionDays.ONE_MONTH),
        removal_policy=wire.storage.removal_policy,
    )
    stream = delivery_stream(
        scope, bucket, prefix, buffer=buffer or Duration.minutes(1), key=key, log_group=log_group
    )
    role, access = service_role(scope, "Pipes", "pipes")
    arn, parameters = read_from(owner, source, access, dead_letters)
    access.allow(["firehose:PutRecord", "firehose:PutRecordBatch"], [stream.attr_arn])
    access.use_key(key, to_write=True)
    if enrichment:
        access.allow(["lambda:InvokeFunction"], [enrichment.function_arn])
    pipe = CfnPipe(
        scope,
        "Pipe",
        role_arn=role.role_arn,
        source=arn,
        source_parameters={**parameters, "filterCriteria": _filters(owner, match)},
        enrichment=enrichment.function_arn if enrichment else None,
        target=stream.attr_arn,
        log_configuration={
            "level": "ERROR",
            "cloudwatchLogsLogDestination": {"logGroupArn": log_group.log_group_arn},
        },
    )
    pipe.node.add_dependency(access)
    # A table that a handler needs may only be read, so that is left to follows=.
    if not is_stream(source):
        Feeders(wire, scope, source)
    _watch(wire, scope, pipe.ref, stream.ref)
    return pipe


def _filters(owner: str, match: Patterns) -> dict[str, Any] | None:
    patterns = [match] if isinstance(match, Mapping) else list(match)
    if len(patterns) > _MAX_FILTERS:
        raise ConfigError(
            f"{owner} has {len(patterns)} patterns, and a pipe takes {_MAX_FILTERS}. Merge some."
        )
    for pattern in patterns:
        check_pattern(owner, pattern, OPERATORS - {"wildcard"})
    return {"filters": [{"pattern": json.dumps(each)} for each in patterns]} if patterns else None


def _watch(wire: "BucketWire", scope: Construct, pipe: str, stream: str) -> None:
    failed = cloudwatch.Metric(
        namespace="AWS/EventBridge/Pipes",
        metric_name="ExecutionFailed",
        dimensions_map={"PipeName": pipe},
        statistic="Sum",
    )
    failing = f"The pipe of {scope.node.path} has failed for 15 minutes running."
    wire.monitor.alarm(scope, "Pipe", failed, at=1, periods=3, description=failing)
    age = cloudwatch.Metric(
        namespace="AWS/Firehose",
        metric_name="DeliveryToS3.DataFreshness",
        dimensions_map={"DeliveryStreamName": stream},
        statistic="Maximum",
    )
    stuck = f"Firehose has held a record of {scope.node.path} for {_STALE_SECONDS} s."
    wire.monitor.alarm(scope, "Stream", age, at=_STALE_SECONDS, description=stuck)
