"""Long-polls a queue, for no more messages than there is room for."""

import random
import threading
from collections.abc import Callable, Sequence
from typing import Any

from bucketwire.aws import error_code
from bucketwire.errors import ConfigError

Received = dict[str, Any]


class Intake:
    """There is room for two messages a slot, so that none idles during a receive."""

    def __init__(
        self,
        sqs: Any,
        queue_url: str,
        *,
        slots: int,
        max_messages: int,
        wait: int,
        visibility: int,
        warn: Callable[[str], None],
    ) -> None:
        self._sqs = sqs
        self._queue_url = queue_url
        self._max_messages = max_messages
        self._request = {"WaitTimeSeconds": wait, "VisibilityTimeout": visibility}
        self._warn = warn
        self._room = max(2 * slots, max_messages)
        self._worth_a_call = min(max_messages, self._room - slots)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.pollers = min(-(-slots // max_messages), 16)

    def check_queue(self) -> None:
        """A wrong URL or missing credentials will not mend themselves, as an outage does."""
        from botocore.exceptions import ConnectionError, HTTPClientError

        try:
            self.count()
        except (ConnectionError, HTTPClientError):
            return
        except Exception as error:
            status = (
                getattr(error, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode")
            )
            if (status or 0) < 500 and "Throttl" not in (error_code(error) or ""):
                raise ConfigError(f"The queue {self._queue_url} cannot be read: {error}") from None

    def count(self) -> int:
        """SQS's estimate of the messages in the queue, whoever holds them."""
        names = [f"ApproximateNumberOfMessages{part}" for part in ("", "NotVisible", "Delayed")]
        reply = self._sqs.get_queue_attributes(QueueUrl=self._queue_url, AttributeNames=names)
        return sum(int(reply["Attributes"][name]) for name in names)

    def poll(self, take: Callable[[Sequence[Received]], None]) -> None:
        """Pass each reply to `take`, empty ones too, until closed."""
        failures = 0
        while wanted := self._reserve():
            try:
                messages = self._sqs.receive_message(
                    QueueUrl=self._queue_url,
                    MaxNumberOfMessages=wanted,
                    MessageSystemAttributeNames=["All"],
                    **self._request,
                ).get("Messages", [])
            except Exception as error:
                self.release(wanted)
                self._warn(f"Receiving failed, and will be tried again: {error}")
                self._closed.wait(random.uniform(0.5, 1) * min(2**failures, 30))
                failures = min(failures + 1, 5)
                continue
            failures = 0
            self.release(wanted - len(messages))
            take(messages)

    def release(self, count: int) -> None:
        with self._changed:
            self._room += count
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()

    def _reserve(self) -> int:
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed.is_set() or self._room >= self._worth_a_call
            )
            wanted = 0 if self._closed.is_set() else min(self._room, self._max_messages)
            self._room -= wanted
            self._changed.notify()
            return wanted
