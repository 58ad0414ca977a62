"""A handler that goes around `S3Object`, so that only IAM stands in its way."""

import json

import boto3
from botocore.exceptions import ClientError

from bucketwire import on_object


@on_object(prefix="ours/in/", writes="ours/out/")
def try_calls(obj):
    s3 = boto3.client("s3")
    replies = {}
    for call in json.loads(obj.read()):
        operation, key = call.split()
        try:
            getattr(s3, operation)(Bucket=obj.bucket, Key=key)
            replies[call] = "allowed"
        except ClientError as error:
            replies[call] = error.response["Error"]["Code"]
    obj.write(f"ours/out/{obj.relative_key}", json.dumps(replies))
