"""What the tests of the Glue and Matillion recipes look at."""

import json
from datetime import UTC, datetime, timedelta

from bucketwire.needs import Queue, Topic
from bucketwire.recipes import load_state
from bucketwire.triggers.schedules import tick_message


def companion(handler, word):
    return next(each for each in handler.companions if each.name == f"{handler.name}-{word}")


def tick(**ahead):
    return tick_message((datetime.now(UTC) + timedelta(**ahead)).isoformat())


def states(handler, *keys):
    return [(found := load_state(handler, key)) and found.state for key in keys]


def take(url):
    """Every JSON message in a queue."""
    sqs, bodies = Queue("any").client, []
    while found := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        for message in found:
            bodies.append(json.loads(message["Body"]))
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return bodies


def subscribe(bucket, handler):
    """Gives a function that returns the handler's notices since it was last called."""
    bucket.provide(handler)
    topic, sqs = Topic(f"{handler.name}-results"), Queue("any").client
    url = sqs.create_queue(QueueName="notices")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
    topic.client.subscribe(TopicArn=topic.address, Protocol="sqs", Endpoint=arn["QueueArn"])
    return lambda: [json.loads(envelope["Message"]) for envelope in take(url)]
