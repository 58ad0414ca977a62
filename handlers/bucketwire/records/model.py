"""What the readers of the formats produce, and how they say where it was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, slots=True)
class Place:
    """Where a record is.

    `index` counts from 0, bad records included. `line` is where the record starts, from 1;
    XML and Parquet records have none.
    """

    index: int
    line: int | None = None

    def __str__(self) -> str:
        return f"index {self.index}" if self.line is None else f"line {self.line}"


@dataclass(frozen=True, slots=True)
class BadRecord:
    """A record that could not be used, with the bytes that it was read from."""

    place: Place
    reason: str
    raw: bytes


class Anchor(NamedTuple):
    """A point between two records from which a format's reader can start afresh."""

    offset: int = 0
    """Bytes of decompressed UTF-8 before it or, in Parquet, row groups."""
    line: int = 1
    state: Any = None
    """What the reader had learnt by then, as JSON values."""


class Block(NamedTuple):
    """Consecutive records. Readers work a block at a time, so that the loops run in C."""

    records: list[Any]
    anchor: Anchor | None = None
    """Just before the first record. Without one, resuming counts on from an earlier anchor."""
    lines: Callable[[], Sequence[int]] | None = None
    """Gives each record's line. Few callers ask, and in JSON it takes a second parse."""


class Flaw(NamedTuple):
    """One bad record, after which reading can go on."""

    anchor: Anchor | None
    line: int
    reason: str
    raw: bytes


class Unreadable(Exception):
    """Reading cannot go on. The reader adds the file's name and raises DecodeError."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


def not_text(error: UnicodeDecodeError) -> str:
    return (
        f"byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()}. "
        'Give the file\'s encoding, such as encoding="cp1252" or encoding="utf-16".'
    )


def too_large(limit: int, line: int | None) -> Unreadable:
    return Unreadable(
        f"a record is larger than {limit:,} bytes. "
        "Check the format and look for an unclosed quote, or raise max_record_size.",
        line,
    )


def too_deep(limit: int, line: int | None) -> Unreadable:
    return Unreadable(f"values are nested more than {limit} deep. Raise max_depth.", line)
