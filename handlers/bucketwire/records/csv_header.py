"""Works out a CSV file's layout from its first rows: the separator, the header, the names."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bucketwire.records.model import Unreadable, not_text
from bucketwire.records.options import Settings

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
UNCLOSED_QUOTE = 'a quote is never closed. Write a quote inside quotes as "".'
TITLE_HINT = "If a title stands above the header, give the column names as columns=[...]."


class Layout(NamedTuple):
    """Stored in positions, as a list: add fields only at the end, with defaults."""

    delimiter: str
    padded: bool
    """A space follows each separator of the header, so it is no part of the values either."""
    names: list[str]
    """Empty for a column that has none."""


class _Row(NamedTuple):
    start: int
    end: int
    cells: list[str]
    """Stripped, and without the empty ones at the end."""
    width: int


class _Reading(NamedTuple):
    """The first rows under one separator, from the header on."""

    delimiter: str
    rows: list[_Row]

    @property
    def fits(self) -> bool:
        """Whether most rows are as wide as the first, give or take a trailing separator."""
        first, *rest = self.rows
        fitting = (row.width > 1 and len(row.cells) <= first.width <= row.width + 1 for row in rest)
        return 2 * sum(fitting) >= len(rest)

    @property
    def merit(self) -> tuple[bool, bool, bool, int]:
        first = self.rows[0]
        return first.width > 1, self.fits, '"' not in "".join(first.cells), len(first.cells)


def find_layout(head: Sequence[bytes], settings: Settings) -> tuple[Layout, int] | None:
    """The layout, and how many lines stand above the data. None if every row is blank."""
    lines = [line.decode(errors="replace") for line in head]
    delimiters = settings.delimiter or _DELIMITERS
    if lines and (declared := _SEP_LINE.fullmatch(lines[0])):
        delimiters = settings.delimiter or declared[1]
        lines[0] = "\n"
    readings = [_Reading(delimiter, _rows(lines, delimiter)) for delimiter in delimiters]
    if not all(reading.rows for reading in readings):
        return None
    # Rows of bare separators are blank under their own separator only.
    top = max(reading.rows[0].start for reading in readings)
    readings = [
        _Reading(delimiter, [row for row in rows if row.end > top])
        for delimiter, rows in readings
        if rows[-1].end > top
    ]

    if settings.header and settings.columns:
        readings = _from_header(readings, settings.columns, head)
    chosen = _best(readings)
    first = chosen.rows[0]
    (spaced,) = csv.reader(lines[first.start : first.start + 1], delimiter=chosen.delimiter)
    padded = len(first.cells) > 1 and all(c[:1] == " " for c in spaced[1 : len(first.cells)])
    if not settings.header:
        names = list(settings.columns or (f"column_{n + 1}" for n in range(first.width)))
        return Layout(chosen.delimiter, padded, names), first.start
    _require_text(head, first)
    if first.end > first.start + 1:
        _require_closed_quotes(lines, first, chosen.delimiter)
    if not settings.columns:
        for reading in [chosen] if first.width > 1 and chosen.fits else readings:
            _refuse_title(reading)
    return Layout(chosen.delimiter, padded, _names(first, settings.columns or ())), first.end


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, start = [], 0
    with suppress(csv.Error):  # Reported, with its line, when the rows are read in earnest.
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(_Row(start, reader.line_num, cells, len(row)))
            start = reader.line_num
    return rows


def _require_text(head: Sequence[bytes], row: _Row) -> None:
    raw = b"".join(head[row.start : row.end])
    try:
        raw.decode()
    except UnicodeDecodeError as error:
        raise Unreadable(not_text(error), row.start + 1) from None
    if b"\0" in raw:
        raise Unreadable("the header holds NUL bytes. Check format= and encoding=.", row.start + 1)


def _require_closed_quotes(lines: list[str], header: _Row, delimiter: str) -> None:
    """A name may span lines, but a stray quote must not turn rows into part of one."""
    try:
        text = lines[header.start : header.end]
        next(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise Unreadable(UNCLOSED_QUOTE, header.start + 1) from None


def _best(readings: list[_Reading]) -> _Reading:
    best, *others = sorted(readings, key=lambda reading: reading.merit, reverse=True)
    if others and best.rows[0].width > 1 and others[0].merit == best.merit:
        raise Unreadable(
            f"the separator could be {best.delimiter!r} or {others[0].delimiter!r}. "
            "Give delimiter=.",
            best.rows[0].start + 1,
        )
    return best


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _from_header(
    readings: list[_Reading], columns: Iterable[str], head: Sequence[bytes]
) -> list[_Reading]:
    """The readings in which some row holds all of `columns`, from that row on."""
    wanted = {_fold(name): name for name in columns}

    def lacks(row: _Row) -> list[str]:
        present = set(map(_fold, row.cells))
        return [name for folded, name in wanted.items() if folded not in present]

    found = []
    for delimiter, rows in readings:
        at = next((n for n, row in enumerate(rows) if not lacks(row)), None)
        if at is not None:
            found.append(_Reading(delimiter, rows[at:]))
    if found:
        top = min(reading.rows[0].start for reading in found)
        return [reading for reading in found if reading.rows[0].start == top]
    nearest = min(
        (row for reading in readings for row in reading.rows),
        key=lambda row: (len(lacks(row)), row.start, -len(row.cells)),
    )
    _require_text(head, nearest)
    raise Unreadable(
        f"the header lacks {_listed(lacks(nearest))}; it has {_listed(nearest.cells)}. "
        "Check columns=, and give header=False if the file has no header.",
        nearest.start + 1,
    )


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + ", ..." * (len(names) > 20)


def _refuse_title(reading: _Reading) -> None:
    first, *rest = reading.rows
    wider = [row for row in rest if len(row.cells) > len(first.cells)]
    enough = 1 if len(first.cells) == 1 else 2
    if len(wider) >= enough and 2 * len(wider) > len(rest):
        raise Unreadable(
            f"this looks like a title row, since line {wider[0].start + 1} has "
            f"{len(wider[0].cells)} fields and this has {len(first.cells)}. {TITLE_HINT} "
            f"If not, quote values that hold {reading.delimiter!r}, or give delimiter=.",
            first.start + 1,
        )


def _names(header: _Row, columns: Sequence[str]) -> list[str]:
    # pandas and R leave the first column, their row labels, without a name.
    names = [header.cells[0] or "column_1", *header.cells[1:]]
    folded = list(map(_fold, names))
    for column in columns:
        matches = [n for n, name in enumerate(names) if name == column]
        matches = matches or [n for n, name in enumerate(folded) if name == _fold(column)]
        if len(matches) > 1:
            raise Unreadable(
                f"{len(matches)} columns are named {column!r}. Rename all but one.",
                header.start + 1,
            )
        for n in matches:
            names[n] = column
    taken = set(names)
    copies: dict[str, int] = {}
    for n, name in enumerate(names):
        if name and name in copies:
            while names[n] in taken:
                copies[name] += 1
                names[n] = f"{name}_{copies[name]}"
            taken.add(names[n])
        copies.setdefault(name, 1)
    return names
