"""How a pipe reads each kind of source."""

from typing import Any

from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_sqs as sqs

from bucketwire.errors import ConfigError
from bucketwire_cdk.access import Access

Source = dynamodb.ITable | kinesis.IStream | sqs.IQueue

_READ = ("DescribeStream", "GetRecords", "GetShardIterator", "ListStreams")
_READ_KINESIS = (*_READ, "DescribeStreamSummary", "ListShards")


def is_stream(source: Source) -> bool:
    return not hasattr(source, "queue_arn")


def read_from(
    owner: str, source: Any, access: Access, dead_letters: sqs.IQueue | None
) -> tuple[str, dict[str, Any]]:
    """Grant reading. Gives the source's ARN, and the pipe's parameters for it."""
    if not is_stream(source):
        access.consume(source)
        return source.queue_arn, {"sqsQueueParameters": {"batchSize": 10}}
    if arn := getattr(source, "stream_arn", None):
        kind, actions = "kinesisStreamParameters", [f"kinesis:{each}" for each in _READ_KINESIS]
    elif arn := getattr(source, "table_stream_arn", None):
        kind, actions = "dynamoDbStreamParameters", [f"dynamodb:{each}" for each in _READ]
    else:
        raise ConfigError(
            f"source= of {owner} is a queue, a Kinesis stream, or a table that has a stream "
            "(stream=StreamViewType.NEW_AND_OLD_IMAGES)."
        )
    assert dead_letters is not None
    access.allow(actions, [arn])
    access.use_key(source.encryption_key)
    access.send(dead_letters)
    parameters = {
        # LATEST would miss what is written while the pipe is being created or updated.
        "startingPosition": "TRIM_HORIZON",
        "batchSize": 100,
        "onPartialBatchItemFailure": "AUTOMATIC_BISECT",
        # Without a limit, a batch that always fails holds up its shard and then expires unseen.
        "maximumRetryAttempts": 100,
        "deadLetterConfig": {"arn": dead_letters.queue_arn},
    }
    return arn, {kind: parameters}
