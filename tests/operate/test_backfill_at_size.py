"""The real backfill and the real engine, on stand-ins for the services."""

import gc
import random
import sys
from collections import Counter

import pytest

from bucketwire import on_object
from bucketwire.delivery.engine import Engine
from bucketwire.delivery.messages import deliver_messages
from bucketwire.delivery.services import Services
from bucketwire.delivery.work import Message
from bucketwire.operate import backfill
from bucketwire.testing import envelope
from tests.operate.standins import Cloud

COUNT = 10_000


def test_an_interrupted_backfill_raced_by_uploads_handles_each_change_once():
    runs, rng, listed = [], random.Random(8), Counter()
    handler = on_object(name="note")(lambda obj: runs.append((obj.key, obj.read())))
    cloud = Cloud(handler)
    engine = Engine(handler, Services(ledger=cloud.ledger, s3=lambda: cloud), lambda result: None)
    for number in range(COUNT):
        cloud.upload(f"{number:05}", b"0")

    def deliver(share):
        """Some of the queue, in any order, and one message in twenty again later."""
        waiting = rng.sample(list(cloud.queue), len(cloud.queue))
        cut = int(share * len(waiting))
        cloud.queue.clear()
        cloud.queue.extend(waiting[cut:] + waiting[: cut // 20 if share < 1 else 0])
        receipts = deliver_messages(engine, (Message("id", body) for body in waiting[:cut]))
        assert all(receipt.retry_in is None for receipt in receipts)

    def race(obj, standing):
        """Between the listing of an object and its message: overwrite it or another, or add one."""
        listed["all"] += 1
        if listed["all"] in (2_500, 7_300):
            raise KeyboardInterrupt
        if rng.random() < 0.1:
            key = rng.choice([obj.key, f"{rng.randrange(COUNT):05}", f"{rng.randrange(COUNT):05}+"])
            event = cloud.upload(key, b"%d" % listed["all"])
            cloud.queue.append(envelope(event, via="direct"))
        if listed["all"] % 700 == 0:
            deliver(0.7)

    def run(**options):
        return backfill("stack", "note", rate=1e9, session=cloud, **options)

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(each=race)
    report = run(each=race)
    deliver(1)

    assert report.resumed
    assert COUNT < report.listed <= len(cloud.keys)
    assert cloud.calls["ListObjectsV2"] == 11 + 2
    assert max(Counter(runs).values()) == 1
    assert dict(runs) == {key: found["Data"] for key, found in cloud.objects.items()}
    newest = {}
    for key, data in runs:
        assert int(data) > newest.get(key, -1)
        newest[key] = int(data)

    again = run()
    assert (again.resumed, again.sent, again.handled) == (False, 0, len(cloud.keys))
    assert not cloud.queue


def test_memory_does_not_grow_with_the_count_and_requests_are_as_the_runbook_says():
    cloud, blocks = Cloud(on_object(name="note")(print)), {}
    for number in range(COUNT):
        cloud.upload(f"{number:05}", b"")

    def measure(so_far):
        cloud.queue.clear()
        if so_far.sent in (2_000, 9_000):
            gc.collect()
            blocks[so_far.sent] = sys.getallocatedblocks()

    backfill("stack", "note", rate=1e9, session=cloud, progress=measure)

    assert blocks[9_000] - blocks[2_000] < 700
    per_page = {"ListObjectsV2": 10, "BatchGetItem": 100, "SendMessageBatch": 1000}
    assert cloud.calls == {**per_page, "GetItem": 10 + 2, "PutItem": 10 + 1}
