import json
from pathlib import Path

import pytest

from bucketwire import aws

EVENTS = Path(__file__).resolve().parents[2] / "events"


@pytest.fixture
def sample():
    return lambda name: json.loads((EVENTS / f"{name}.json").read_text())


@pytest.fixture
def subscribe(local_bucket):
    """Gives a function that returns what the handler's topic has published since its last call."""

    def to_topic_of(handler):
        local_bucket.provide(handler)
        sqs, (topic,) = aws.client("sqs"), handler.needs
        url = sqs.create_queue(QueueName="inbox")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
        topic.client.subscribe(TopicArn=topic.address, Protocol="sqs", Endpoint=arn["QueueArn"])

        def published():
            found = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages", [])
            for message in found:
                sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
            return [json.loads(message["Body"]) for message in found]

        return published

    return to_topic_of
