import json

import pytest

from bucketwire import ConfigError, Reject
from bucketwire.needs import Queue
from bucketwire.testing import queue_batch
from bucketwire.triggers import on_message


def collecting(**options):
    seen = []
    return seen, on_message(Queue("in"), **options)(lambda message, bucket: seen.append(message))


@pytest.mark.parametrize(
    "body", ["H4sIAAAA not JSON", '{"Records": [1]}', '{"messageId": "x", "body": "y"}', " é\n"]
)
def test_body_arrives_as_it_was_sent(local_bucket, body):
    seen, handler = collecting()
    batch = queue_batch([body])
    assert handler(batch) == {"batchItemFailures": []}
    assert [(each.id, each.body) for each in seen] == [(batch["Records"][0]["messageId"], body)]


def test_repeat_is_told_by_id_and_not_by_body(local_bucket):
    seen, handler = collecting()
    batch = queue_batch(["same", "same"])
    assert local_bucket.invoke(handler, batch) == ["processed", "processed"]
    assert local_bucket.invoke(handler, batch) == ["duplicate", "duplicate"]
    assert len({each.event_id for each in seen}) == 2


def test_direct_payload_becomes_the_body(local_bucket):
    seen, handler = collecting()
    local_bucket.invoke(handler, {"job": "load"})
    assert json.loads(seen[0].body) == {"job": "load"}


def test_redriven_message_keeps_its_identity_and_runs_once(local_bucket):
    seen = []

    @on_message(Queue("in"), writes="out/")
    def picky(message, bucket):
        seen.append(message)
        if len(seen) == 1:
            raise Reject("not yet")
        bucket.write("out/body", message.body)

    assert local_bucket.invoke(picky, queue_batch(["plain text"])) == ["rejected"]
    letters = local_bucket.dead_letters()
    assert local_bucket.invoke(picky, queue_batch(letters * 2)) == ["processed", "duplicate"]
    assert seen[0] == seen[1]
    assert local_bucket.read("out/body") == b"plain text"


def test_queue_must_be_a_need():
    with pytest.raises(ConfigError, match=r"needs\.Queue"):
        on_message("jobs")
