import gzip
import json
from base64 import b64encode
from decimal import Decimal

import pytest

from bucketwire import ConfigError, aws
from bucketwire.testing import LambdaContext, queue_batch
from bucketwire.triggers import on_change
from bucketwire.triggers.feed_records import read_record
from examples.triggers.handlers import invoice, price_order


@pytest.fixture
def set_aside(local_bucket, monkeypatch):
    """Gives what the enrichment has sent to its queue, as the batch that Lambda would bring."""
    sqs = aws.client("sqs")
    url = sqs.create_queue(QueueName="aside")["QueueUrl"]
    monkeypatch.setenv("BUCKETWIRE_QUEUE_URL", url)

    def batch():
        found = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages", [])
        return queue_batch(message["Body"] for message in found)

    return batch


@pytest.fixture
def order(sample):
    def record(id, **image):
        (raw,) = sample("pipe-dynamodb")
        raw["dynamodb"]["NewImage"] = {"id": {"S": id}, **image}
        return raw | {"eventID": id}

    return record


def kinesis(data):
    return {
        "eventSource": "aws:kinesis",
        "eventID": "shardId-000000000000:495",
        "eventSourceARN": "arn:aws:kinesis:us-east-1:123456789012:stream/clicks",
        "sequenceNumber": "495",
        "approximateArrivalTimestamp": 1792995160.25,
        "data": b64encode(data).decode(),
    }


def test_item_comes_as_plain_values(order):
    record = read_record(
        order(
            "a",
            n={"N": "-12345678901234567890123"},
            m={"M": {"l": {"L": [{"N": "0.1"}, {"NULL": True}, {"BOOL": False}]}}},
            s={"BS": ["AP8="]},
        )
    )
    assert record.data == {
        "id": "a",
        "n": -12345678901234567890123,
        "m": {"l": [Decimal("0.1"), None, False]},
        "s": [b"\x00\xff"],
    }
    assert (record.action, record.keys, record.old) == ("INSERT", {"id": "A-17"}, None)


@pytest.mark.parametrize(
    ("raw", "data"),
    [
        (kinesis(b'{"a": 1}'), {"a": 1}),
        (kinesis(b"\xff\x00"), b"\xff\x00"),
        (queue_batch([{"a": 1}])["Records"][0], {"a": 1}),
        (queue_batch(["text"])["Records"][0], "text"),
    ],
)
def test_data_is_parsed_if_it_is_json(raw, data):
    assert read_record(raw).data == data


def test_pipe_gets_a_line_for_each_record_kept_and_the_same_on_a_retry(set_aside, order):
    keep = on_change(prefix="out/")(
        lambda record, bucket: None if record.data["id"] == "b" else {"id": record.event_id}
    )
    batch = [order("a"), order("b"), order("c")]
    lines = keep(batch, LambdaContext())
    assert len({line["id"] for line in lines}) == 2
    assert keep(batch, LambdaContext()) == lines
    assert set_aside()["Records"] == []


def test_bad_records_hold_up_no_others_and_become_dead_letters(local_bucket, set_aside, order):
    good = order("good", units={"N": "3"}, price={"N": "19.99"})
    (line,) = price_order([order("bad"), {"eventSource": "aws:kafka"}, good], LambdaContext())
    assert (line["id"], line["total"]) == ("good", 59.97)
    assert local_bucket.invoke(price_order, set_aside()) == ["rejected", "rejected"]
    unreadable, rejected = sorted(letter["reason"] for letter in local_bucket.dead_letters())
    assert rejected == "Order bad has no price."
    assert "aws:kafka" in unreadable


@pytest.mark.parametrize(
    ("price", "timeout"), [("0.12345678901234567890123", 60), ("2.5", 0.5)], ids=["digits", "time"]
)
def test_record_set_aside_is_written_once_where_on_records_reads_it(
    local_bucket, set_aside, order, price, timeout
):
    record = order("a", units={"N": "1"}, price={"N": price})
    assert price_order([record, record], LambdaContext(timeout)) == []
    assert local_bucket.invoke(price_order, set_aside()) == ["processed", "duplicate"]
    (key,) = local_bucket.keys("orders/2026/10/26/06/")
    assert f'"total":{price}}}' in gzip.decompress(local_bucket.read(key)).decode()
    local_bucket.deliver(invoice, local_bucket.upload(key, local_bucket.read(key)))
    (written,) = local_bucket.keys("invoices/a/")
    assert json.loads(local_bucket.read(written))["id"] == "a"


def test_reply_stays_within_what_firehose_takes(set_aside, order):
    sizes = iter([1_100_000, *[900_000] * 5])
    large = on_change(prefix="out/")(lambda record, bucket: {"text": "x" * next(sizes)})
    assert len(large([order(str(number)) for number in range(6)])) == 4
    assert len(set_aside()["Records"]) == 2


def test_message_of_a_source_queue_keeps_its_identity_when_set_aside(local_bucket, set_aside):
    seen = []
    flaky = on_change(prefix="out/")(lambda record, bucket: seen.append(record) or 1 / 0)
    flaky(queue_batch([{"a": 1}])["Records"])
    assert local_bucket.invoke(flaky, set_aside()) == ["failed"]
    assert seen[0] == seen[1]


def test_batch_fails_whole_when_a_record_has_nowhere_to_go(local_bucket, order):
    with pytest.raises(ConfigError, match="BUCKETWIRE_QUEUE_URL"):
        price_order([order("bad")])
