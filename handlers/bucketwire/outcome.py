"""What became of one delivery."""

from enum import StrEnum


class Outcome(StrEnum):
    PROCESSED = "processed"
    DUPLICATE = "duplicate"
    STALE = "stale"
    BUSY = "busy"
    SUPERSEDED = "superseded"
    GONE = "gone"
    IGNORED = "ignored"
    DEFERRED = "deferred"
    FAILED = "failed"
    REJECTED = "rejected"
