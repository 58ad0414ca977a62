"""Marks of a CSV export that would load without an error, and give wrong figures."""

import re
from collections.abc import Sequence

from bucketwire import Reject, S3Object
from bucketwire.records import Batch, Place

_is_label = re.compile(r"\s*(?:(?:grand |sub-?)?totals?|sum):?\s*", re.IGNORECASE).fullmatch


def refuse_zero_bytes(obj: S3Object) -> None:
    if not obj.size:
        raise Reject(f"{obj.event.uri} is empty, without even a header. Export it again.")


def refuse_second_header(obj: S3Object, rows: Batch) -> None:
    """Joined exports keep their headers, and columns of text would take one for a record."""
    if not rows or len(rows[0]) < 2:
        return
    first = next(iter(rows[0]))
    for n, row in enumerate(rows):
        if _names(row[first], first) and all(_names(text, name) for name, text in row.items()):
            raise Reject(
                f"{obj.event.uri} {rows.places[n]}: this row repeats the header. Remove it, or "
                "upload each export as a file of its own."
            )


def _names(text: str, column: str) -> bool:
    return text.strip(" \ufeff").casefold() == column.casefold()


def refuse_totals(obj: S3Object, place: Place, last_rows: Sequence[dict[str, str]]) -> None:
    """`place` is that of the last row, which must both say Total and leave a gap to be refused."""
    if len(last_rows) < 2:
        return
    *_, above, last = last_rows
    label = next(filter(None, last.values()), "")
    if _is_label(label) and any(above[column] and not text for column, text in last.items()):
        raise Reject(
            f"{obj.event.uri} {place}: {label!r} looks like a row of totals, which would count "
            "the others twice. Remove it or, if it is a record, move it up."
        )
