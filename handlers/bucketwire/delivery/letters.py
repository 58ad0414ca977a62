"""Dead letters. Sending one to its handler's queue, as it is, redrives it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from bucketwire import aws
from bucketwire.errors import EventError
from bucketwire.events.envelopes import DEAD_LETTER, FORMAT, is_ours
from bucketwire.ledger.row import digest


@dataclass(frozen=True, slots=True, kw_only=True)
class Letter:
    handler: str
    subject: str  # `s3://bucket/key` for an object.
    outcome: str
    reason: str
    attempts: int
    time: float  # A redrive revives a change only if this is later than its last redrive's.
    event: Any

    def to_json(self) -> str:
        # Escaping everything but ASCII keeps out the characters that SQS refuses.
        return json.dumps(
            {
                "bucketwire": DEAD_LETTER,
                "format": FORMAT,
                "handler": self.handler,
                "subject": self.subject,
                "outcome": self.outcome,
                "reason": self.reason,
                "attempts": self.attempts,
                "time": datetime.fromtimestamp(self.time, UTC).isoformat(),
                "event": self.event,
            }
        )

    @classmethod
    def read(cls, body: Any) -> "Letter | None":
        """The letter in a message body, or None if the body is something else."""
        if isinstance(body, str) and DEAD_LETTER in body:
            try:
                body = json.loads(body)
            except (ValueError, RecursionError):
                return None
        if not (isinstance(body, Mapping) and is_ours(body, DEAD_LETTER)):
            return None
        try:
            values = {name: body[name] for name in cls.__slots__}
            values["time"] = datetime.fromisoformat(body["time"]).timestamp()
            return cls(**values)
        except (KeyError, TypeError, ValueError) as error:
            raise EventError(f"The dead letter is malformed: {error!r}.") from None


def send_letter(queue_url: str, body: str) -> None:
    fifo = {"MessageGroupId": DEAD_LETTER, "MessageDeduplicationId": digest(body)}
    aws.client("sqs").send_message(
        QueueUrl=queue_url, MessageBody=body, **(fifo if queue_url.endswith(".fifo") else {})
    )
