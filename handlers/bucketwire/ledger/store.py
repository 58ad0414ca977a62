"""What delivery needs from a table."""

from typing import Protocol

from bucketwire.ledger.row import Row


class Conflict(Exception):
    """A write's condition failed. `row` is what the table holds instead."""

    def __init__(self, row: Row | None) -> None:
        self.row = row


class Ledger(Protocol):
    """Both writes also succeed over the same owner's row of the same or an earlier revision.

    That makes them safe for the SDK to retry after a reply is lost.
    """

    def get(self, row_id: str) -> Row | None:
        """A consistent read, which may return an expired row."""

    def put_if_newer(self, row: Row, now: float, event_time: float | None) -> None:
        """Write over nothing, an expired row, or an unleased row that is older by sequencer."""

    def replace(self, row: Row, seen: Row | None) -> None:
        """Write only if the table still holds `seen`."""
