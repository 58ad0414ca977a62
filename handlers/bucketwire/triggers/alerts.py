"""Tells people through an SNS topic."""

import re

from bucketwire.errors import ConfigError
from bucketwire.needs import Topic

ALERTS = Topic("alerts")
_MAX_BYTES = 250_000


def check_topic(topic: object) -> None:
    if not isinstance(topic, Topic):
        raise ConfigError(
            f"topic= takes a need such as needs.Topic('alerts'), not {topic!r}. Give an existing "
            "topic to the wiring, as in resources={'alerts': topic}."
        )


def publish(topic: Topic, summary: str, details: str) -> None:
    # SNS refuses a subject of 100 characters or more, or with a control character in it.
    subject = re.sub(r"[^ -~]", "?", summary)[:99]
    text = f"{summary}\n\n{details}".encode(errors="backslashreplace")[:_MAX_BYTES]
    topic.client.publish(
        TopicArn=topic.address, Subject=subject, Message=text.decode(errors="ignore")
    )
