import json
import threading
import time

import pytest

from bucketwire import aws
from bucketwire.testing import envelope


class Queue:
    def __init__(self, name="work"):
        self.sqs = aws.client("sqs")
        fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if ".fifo" in name else {}
        self.url = self.sqs.create_queue(QueueName=name, Attributes=fifo)["QueueUrl"]

    def send(self, *events, **options):
        for event in events:
            body = event if isinstance(event, str) else json.dumps(envelope(event, via="direct"))
            self.sqs.send_message(QueueUrl=self.url, MessageBody=body, **options)

    def counts(self):
        """Messages that are visible, and that are held."""
        found = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])
        names = ("ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible")
        return tuple(int(found["Attributes"][name]) for name in names)


@pytest.fixture
def queue(local_bucket):
    return Queue()


@pytest.fixture
def fifo_queue(local_bucket):
    return Queue("work.fifo")


@pytest.fixture
def in_background(queue):
    """Runs a worker on a thread, and gives the function that stops it and waits."""
    stops = []

    def start(worker):
        thread = threading.Thread(target=worker.run)
        thread.start()
        stops.append(lambda: (worker.stop(), thread.join()))
        return stops[-1]

    yield start
    for stop in stops:
        stop()


@pytest.fixture
def eventually():
    def wait(condition, seconds=120):
        give_up = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < give_up
            time.sleep(0.02)

    return wait
