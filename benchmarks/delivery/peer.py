"""The same job by hand: Powertools as its guide has it, plus what a veteran would add.

One session makes both clients, once. The idempotency key is four fields and not the whole
record, the read is pinned, and the connection pool fits the threads.
"""

import json
import threading
from functools import cache
from urllib.parse import unquote_plus

import boto3
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)
from botocore.config import Config

session = boto3.Session()
s3, dynamodb = (
    session.client(name, config=Config(max_pool_connections=32)) for name in ("s3", "dynamodb")
)
logger = Logger(service="peer")
metrics = Metrics(namespace="peer")
processor = BatchProcessor(EventType.SQS)
config = IdempotencyConfig()
local = threading.local()


def read(change):
    s3.get_object(Bucket=change["bucket"], Key=change["key"], IfMatch=change["etag"])["Body"].read()


def read_once():
    """A persistence layer has no locks, so each thread gets its own."""
    if not hasattr(local, "read"):
        store = DynamoDBPersistenceLayer("ledger", boto3_client=dynamodb)
        local.read = idempotent_function(
            read, data_keyword_argument="change", persistence_store=store, config=config
        )
    return local.read


def record_handler(record):
    for found in json.loads(record["body"])["Records"]:
        item = found["s3"]["object"]
        key = unquote_plus(item["key"])
        change = {"bucket": found["s3"]["bucket"]["name"], "key": key, "etag": item["eTag"]}
        read_once()(change=change | {"sequencer": item["sequencer"]})
        logger.info("processed", extra={"key": key})


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event, context):
    config.register_lambda_context(context)
    metrics.add_metric("processed", "Count", len(event["Records"]))
    return process_partial_response(event, record_handler, processor, context)


@cache
def pool():
    """Kept between invocations, and with it each thread's persistence layer."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(32)


@logger.inject_lambda_context
@metrics.log_metrics
def threaded(event, context):
    config.register_lambda_context(context)
    metrics.add_metric("processed", "Count", len(event["Records"]))
    jobs = {each["messageId"]: pool().submit(record_handler, each) for each in event["Records"]}
    return {"batchItemFailures": [{"itemIdentifier": id} for id in jobs if jobs[id].exception()]}
