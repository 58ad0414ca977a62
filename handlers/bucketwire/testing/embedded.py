"""AWS inside this process: moto, as strict as delivery needs, and cut off from any real account."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest import mock
from urllib.parse import unquote, urlsplit

from botocore.httpsession import URLLib3Session

from bucketwire import aws
from bucketwire.errors import ConfigError
from bucketwire.events.samples import ACCOUNT, REGION
from bucketwire.needs import GlueJob, Need, Queue, Table, Topic

try:
    from moto import mock_aws
    from moto.core.botocore_stubber import BotocoreStubber
    from moto.core.models import botocore_stubber
    from moto.s3.models import s3_backends
except ImportError as error:
    raise ConfigError(
        "Running locally needs moto. Install bucketwire with its [local] extra."
    ) from error

_SETTINGS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@contextmanager
def embedded_aws() -> Iterator[None]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "BUCKETWIRE_"))
    }
    lock = threading.RLock()
    process_request, send = BotocoreStubber.process_request, URLLib3Session.send

    def one_at_a_time(stubber: BotocoreStubber, request: Any) -> Any:
        # Unlocked, two racing conditional writes can both win. Locked, a long poll stalls all.
        polling = "ReceiveMessage" in str(request.headers.get("X-Amz-Target"))
        with nullcontext() if polling else lock:
            return _refused_copy(request) or process_request(stubber, request)

    def stay_here(session: Any, request: Any) -> Any:
        # moto misses the clients that were made before its import, with whatever credentials.
        if (reply := botocore_stubber("before-send", request)) is not None:
            return reply
        if (host := urlsplit(request.url).hostname) not in ("127.0.0.1", "::1", "localhost"):
            raise ConfigError(f"A local run cannot reach {host}. Leave out the client's endpoint.")
        return send(session, request)

    with (
        mock.patch.object(URLLib3Session, "send", stay_here),
        mock.patch.dict(os.environ, kept | _SETTINGS, clear=True),
        mock.patch.object(BotocoreStubber, "process_request", one_at_a_time),
        mock_aws(),
    ):
        yield


def _refused_copy(request: Any) -> tuple[int, dict[str, str], bytes] | None:
    """S3 refuses to copy a source that has another ETag by now. moto would copy it."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    if "x-amz-copy-source-if-match" not in headers:
        return None
    bucket, _, key = unquote(headers["x-amz-copy-source"].decode()).partition("/")
    source = s3_backends[ACCOUNT]["aws"].get_object(bucket, key)
    if source is None or source.etag == headers["x-amz-copy-source-if-match"].decode():
        return None
    return 412, {}, b"<Error><Code>PreconditionFailed</Code></Error>"


def create(need: Need) -> str:
    """Make the resource, and give its address."""
    client = aws.client(need.service)
    match need:
        case Table():
            keys = [need.partition_key, *filter(None, [need.sort_key])]
            name = f"local-{need.id}"
            if name in client.list_tables()["TableNames"]:  # One local bucket is inside another.
                return name
            client.create_table(
                TableName=name,
                BillingMode="PAY_PER_REQUEST",
                AttributeDefinitions=[
                    {"AttributeName": name, "AttributeType": kind} for name, kind in keys
                ],
                KeySchema=[
                    {"AttributeName": name, "KeyType": role}
                    for (name, _), role in zip(keys, ("HASH", "RANGE"), strict=False)
                ],
            )
            return name
        case Queue():
            name = need.name or need.id
            fifo = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
            return str(client.create_queue(QueueName=name, Attributes=fifo)["QueueUrl"])
        case Topic():
            return str(client.create_topic(Name=need.id)["TopicArn"])
        case GlueJob():
            job = client.create_job(Name=need.id, Role="local", Command={"Name": "glueetl"})
            return str(job["Name"])
    raise ConfigError(f"{need!r} cannot be created locally.")
