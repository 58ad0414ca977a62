"""What a worker has done, and what it has given up on."""

import threading
from collections import Counter

from bucketwire.delivery.messages import Receipt
from bucketwire.delivery.telemetry import Telemetry
from bucketwire.delivery.work import Result
from bucketwire.outcome import Outcome


class Tally:
    def __init__(self, telemetry: Telemetry, max_attempts: int) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.dead_letters = 0
        self.stuck: set[str] = set()  # Message ids.
        self._telemetry = telemetry
        self._max_attempts = max_attempts
        self._lock = threading.Lock()

    def record(self, result: Result) -> None:
        with self._lock:
            self.outcomes[result.outcome] += 1
            self.dead_letters += result.dead_lettered
        self._telemetry.record(result)

    def note_if_stuck(self, receipt: Receipt) -> None:
        """With no dead-letter queue, a bad message may never leave, and draining must end."""
        hopeless = any(
            result.outcome is Outcome.REJECTED
            or (result.row and result.row.attempts >= self._max_attempts)
            for result in receipt.results
            if result.retry_in is not None
        )
        (self.stuck.add if hopeless else self.stuck.discard)(receipt.message.id)
