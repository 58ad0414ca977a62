"""Tells people through an SNS topic."""

import re

from bucketwire.needs import Topic

ALERTS = Topic("alerts")
_MAX_BYTES = 250_000


def publish(topic: Topic, summary: str, details: str) -> None:
    # SNS refuses a subject of 100 characters or more, or with a control character in it.
    subject = re.sub(r"[^ -~]", "?", summary)[:99]
    text = f"{summary}\n\n{details}".encode(errors="backslashreplace")[:_MAX_BYTES]
    topic.client.publish(
        TopicArn=topic.address, Subject=subject, Message=text.decode(errors="ignore")
    )
