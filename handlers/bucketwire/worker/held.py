"""The messages that a worker has taken, from their receipt until SQS is told of their end."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bucketwire.delivery.queues import in_tens, set_visibility

_TRIES = 5


class Held:
    """Only `keep` calls SQS about them, so an extension never overtakes a hand-back."""

    def __init__(
        self, sqs: Any, queue_url: str, *, visibility: int, warn: Callable[[str], None]
    ) -> None:
        self._sqs = sqs
        self._queue_url = queue_url
        self._visibility = visibility
        self._warn = warn
        self._changed = threading.Condition()
        self._handles: set[str] = set()
        self._ended: list[tuple[str, float | None]] = []
        self._telling = False
        self._closed = False
        self._extend_at = 0.0

    def __bool__(self) -> bool:
        with self._changed:
            return bool(self._handles or self._ended or self._telling)

    def add(self, handles: Iterable[str]) -> bool:
        """False if it is closed, and the caller has to hand the messages back itself."""
        with self._changed:
            if not self._closed:
                self._handles.update(handles)
            return not self._closed

    def end(self, handle: str, retry_in: float | None) -> None:
        """Delete the message or, given `retry_in`, have it come again after so many seconds."""
        with self._changed:
            self._handles.discard(handle)
            self._ended.append((handle, retry_in))
            self._changed.notify()

    def close(self) -> None:
        """Hand back whatever is still held, and let `keep` return."""
        with self._changed:
            self._closed = True
            self._ended += [(handle, 0) for handle in self._handles]
            self._handles.clear()
            self._changed.notify()

    def keep(self) -> None:
        with ThreadPoolExecutor(8, thread_name_prefix="bucketwire-sqs") as pool:
            while (calls := self._next_calls()) is not None:
                list(pool.map(lambda call: self._insist(*call), calls))

    def hand_back(self, handles: Sequence[str]) -> None:
        self._insist(self._hide, [(handle, 0) for handle in handles])

    def _next_calls(self) -> list[tuple[Callable[..., list[Any]], Sequence[Any]]] | None:
        with self._changed:
            self._telling = False
            self._changed.wait_for(
                lambda: self._ended or self._closed, self._extend_at - time.monotonic()
            )
            if self._closed and not self._ended:
                return None
            # A moment's wait fills the batch, which is billed as one request.
            self._changed.wait_for(lambda: len(self._ended) >= 10 or self._closed, 0.02)
            done = [handle for handle, wait in self._ended if wait is None]
            waits = [(handle, wait) for handle, wait in self._ended if wait is not None]
            if time.monotonic() >= self._extend_at:
                self._extend_at = time.monotonic() + self._visibility / 3
                waits += [(handle, self._visibility) for handle in self._handles]
            self._ended, self._telling = [], bool(done or waits)
        return [
            *((self._delete, batch) for batch in in_tens(done)),
            *((self._hide, batch) for batch in in_tens(waits)),
        ]

    def _delete(self, handles: Sequence[str]) -> list[Any]:
        entries = [{"Id": str(n), "ReceiptHandle": handle} for n, handle in enumerate(handles)]
        reply = self._sqs.delete_message_batch(QueueUrl=self._queue_url, Entries=entries)
        return list(reply.get("Failed", ()))

    def _hide(self, waits: Sequence[tuple[str, float]]) -> list[Any]:
        return set_visibility(self._sqs, self._queue_url, waits)

    def _insist(self, call: Callable[..., list[Any]], entries: Sequence[Any]) -> None:
        """A batch call can succeed and yet fail some entries. Giving up only means a repeat."""
        for attempt in range(_TRIES):
            try:
                failed = call(entries)
            except Exception as error:  # The SDK has retried already.
                self._warn(f"{len(entries)} messages may come again: {error}")
                return
            entries = [entries[int(item["Id"])] for item in failed if not item["SenderFault"]]
            if len(entries) < len(failed) or (entries and attempt == _TRIES - 1):
                self._warn(f"Messages may come again: SQS answered {failed[0].get('Code')}.")
            if not entries:
                return
            time.sleep(0.05 * 2**attempt)
