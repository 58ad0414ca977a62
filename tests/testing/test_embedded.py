"""Nothing that a handler asks of AWS leaves a local run."""

import subprocess
import sys

import boto3
import pytest

from bucketwire import ConfigError, on_object
from bucketwire.testing import LocalBucket

EARLY_CLIENT = """
import os, socket
os.environ.pop("AWS_ENDPOINT_URL", None)
socket.getaddrinfo = None
import boto3
early = boto3.client("s3")

from bucketwire.testing import LocalBucket
with LocalBucket() as bucket:
    early.put_object(Bucket=bucket.name, Key="a", Body=b"kept here")
    print(bucket.read("a").decode())
"""


def test_a_client_made_before_moto_was_imported_reaches_the_embedded_aws():
    done = subprocess.run([sys.executable, "-c", EARLY_CLIENT], capture_output=True, text=True)
    assert done.stdout == "kept here\n", done.stderr


def test_a_client_for_another_host_is_refused(local_bucket, monkeypatch):
    monkeypatch.setattr("socket.getaddrinfo", None)
    with pytest.raises(ConfigError, match=r"cannot reach store\.invalid"):
        boto3.client("sqs", endpoint_url="https://store.invalid").list_queues()


def test_a_second_bucket_can_be_opened_inside_the_first(local_bucket):
    handler = on_object(lambda obj: obj.read())
    with LocalBucket("second", versioned=True) as second:
        assert second.deliver(handler, second.upload("a", "2")) == ["processed"]
    assert local_bucket.deliver(handler, local_bucket.upload("a", "1")) == ["processed"]
