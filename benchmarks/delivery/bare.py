"""The floor: the three AWS calls for each object, with no parsing, logs or metrics."""

from concurrent.futures import ThreadPoolExecutor

import botocore.session
from botocore.config import Config

session = botocore.session.get_session()
config = Config(max_pool_connections=64)
s3, dynamodb = (session.create_client(name, config=config) for name in ("s3", "dynamodb"))
pool = ThreadPoolExecutor(32)


def three_calls(key):
    item = {"id": {"S": key}, "state": {"S": "running"}, "expiration": {"N": "1800000000"}}
    dynamodb.put_item(TableName="ledger", Item=item, ConditionExpression="attribute_not_exists(id)")
    s3.get_object(Bucket="local-bucket", Key=key, IfMatch='"e"')["Body"].read()
    dynamodb.put_item(TableName="ledger", Item=item | {"state": {"S": "done"}})


def handler(event, context):
    for record in event["Records"]:
        three_calls(record["messageId"])
    return {"batchItemFailures": []}


def threaded(event, context):
    list(pool.map(three_calls, [record["messageId"] for record in event["Records"]]))
    return {"batchItemFailures": []}
