"""The format `csv`."""

import csv
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING

from bucketwire.records.csv_header import TITLE_HINT, UNCLOSED_QUOTE, Layout, find_layout
from bucketwire.records.model import Anchor, Block, Flaw, not_text
from bucketwire.records.source import Source
from bucketwire.records.window import Window

if TYPE_CHECKING:
    from _csv import Reader

_WIDEST_COMPILED = 500
_HEAD_LINES = 100
_HEAD_BYTES = 64 * 1024
_WIDEST_STORED = 16 * 1024  # A position must fit, and be cheap to write, in a ledger row.


def read_csv(source: Source, start: Anchor) -> Iterator[Block | Flaw]:
    window = Window(source, start)
    layout = Layout(*start.state) if start.state else _read_head(window)
    if layout is None:
        return
    table = _Table(window, layout)
    while lines := _lines(window):
        # A block that was not plain foretells another, and trying would read it twice.
        if table.plain and (block := table.read_at_once(lines)):
            yield block
        elif not (yield from table.read(lines)):
            window.grow()


def _lines(window: Window) -> list[bytes]:
    lines = window.whole_lines()
    # The csv module has one limit for the whole process. max_record_size does its job here.
    if window.unread > csv.field_size_limit():
        csv.field_size_limit(window.unread)
    return lines


def _read_head(window: Window) -> Layout | None:
    window.fill(_HEAD_BYTES + 1)
    while lines := _lines(window):
        # The same lines whatever the size of the chunks, so that the layout is the same too.
        fitting = sum(size < _HEAD_BYTES for size in accumulate(map(len, lines[:_HEAD_LINES])))
        if fitting == len(lines) and not window.ended:
            window.check_size(window.unread - sum(map(len, lines)) - 1, window.line + len(lines))
            window.fill(2 * window.unread)
            continue
        head = lines[: fitting + 1]
        if found := find_layout(head, window.settings):
            layout, above = found
            window.pass_lines(head[:above])
            return layout
        window.pass_lines(list(takewhile(set(head).__contains__, lines)))
        window.fill(_HEAD_BYTES + 1)
    return None


@lru_cache(maxsize=16)
def _dict_maker(width: int) -> Callable[..., list[dict[str, str]]]:
    """Makes dicts of the rows whose first field is filled. Another width is a ValueError.

    A dict display takes half the time of dict(zip()). Only the width goes into the source: the
    names are arguments.
    """
    names, values = (", ".join(f"{kind}{n}" for n in range(width)) for kind in "kv")
    display = ", ".join(f"k{n}: v{n}" for n in range(width))
    source = f"lambda rows, {names}: [{{{display}}} for [{values}] in rows if v0.strip()]"
    maker: Callable[..., list[dict[str, str]]] = eval(source, {})
    return maker


class _Table:
    def __init__(self, window: Window, layout: Layout) -> None:
        self._window = window
        self._layout = layout
        self.plain = True
        """Whether each of the lines last read was a record."""
        self._nameless = [n for n, name in enumerate(layout.names) if not name]
        self._storable = sum(map(len, layout.names)) + 4 * len(layout.names) < _WIDEST_STORED

    def read_at_once(self, lines: list[bytes]) -> Block | None:
        """The usual case: each line is a full row."""
        window = self._window
        delimiter, padded, names = self._layout
        if padded or self._careful or len(names) > _WIDEST_COMPILED:
            return None
        try:
            text = list(map(bytes.decode, lines))
            # Without quotes a row is only a split, which takes a quarter of the time. A row that
            # spans lines leaves the reader short of rows, and ends in StopIteration.
            quoted = self._reader([line for line in text if '"' in line])
            rows = [
                next(quoted) if '"' in line else line.rstrip("\r\n").split(delimiter)
                for line in text
            ]
            records = _dict_maker(len(names))(rows, *names)
        except (csv.Error, ValueError, StopIteration):
            return None
        if len(records) < len(lines):
            return None
        return window.block_of_lines(records, lines, self._anchor())

    @property
    def _careful(self) -> bool:
        """Whether even a full row needs checking."""
        return bool(self._nameless) or self._window.unread > self._window.settings.max_record_size

    def _reader(self, text: Iterable[str]) -> "Reader":
        delimiter, padded, _ = self._layout
        return csv.reader(text, delimiter=delimiter, skipinitialspace=padded, strict=True)

    def read(self, lines: list[bytes]) -> Generator[Block | Flaw, None, int]:
        """Reads the rows that end within `lines`, and returns how many lines they took."""
        window, done = self._window, 0
        while done < len(lines):
            anchor = self._anchor()
            records, starts, used, trouble = self._good_rows(lines, done)
            window.pass_lines(lines[done : done + used])
            done += used
            self.plain = len(records) == len(lines)
            if records:
                yield Block(records, anchor, starts.copy)
            if trouble is None:
                break
            reason, spoilt = trouble
            raw = b"".join(lines[done : done + spoilt]).rstrip(b"\r\n")
            window.check_size(len(raw), window.line)
            yield Flaw(self._anchor(), window.line, reason, raw)
            window.pass_lines(lines[done : done + spoilt])
            done += spoilt
        return done

    def _anchor(self) -> Anchor | None:
        return self._window.anchor(list(self._layout)) if self._storable else None

    def _good_rows(
        self, lines: list[bytes], first: int
    ) -> tuple[list[dict[str, str]], list[int], int, tuple[str, int] | None]:
        """Records up to a bad row, their lines, the lines used, and that row's fault and lines."""
        window, names = self._window, self._layout.names
        reader = self._reader(map(bytes.decode, map(lines.__getitem__, range(first, len(lines)))))
        width, top, careful = len(names), window.line, self._careful
        records: list[dict[str, str]] = []
        starts: list[int] = []
        used, trouble = 0, None
        try:
            for row in reader:
                if len(row) == width and row[0].strip() and not careful:
                    records.append(dict(zip(names, row)))  # noqa: B905 (a keyword costs 10%)
                    starts.append(top + used)
                elif "".join(row).strip():
                    raw = b"".join(lines[first + used : first + reader.line_num])
                    window.check_size(len(raw.rstrip(b"\r\n")), top + used)
                    if reason := self._misfit(row):
                        trouble = reason, reader.line_num - used
                        break
                    records.append({k: v for k, v in zip(names, row, strict=False) if k})
                    starts.append(top + used)
                used = reader.line_num
        except UnicodeDecodeError as error:
            trouble = not_text(error), reader.line_num - used + 1
        except csv.Error as error:
            # Only the row's first line is given up: a stray quote swallows good rows after it.
            if "end of data" not in str(error):
                trouble = 'text follows a closing quote. Write a quote inside quotes as "".', 1
            elif window.ended:
                trouble = UNCLOSED_QUOTE, 1
        return records, starts, used, trouble

    def _misfit(self, row: list[str]) -> str | None:
        delimiter, _, names = self._layout
        has = "the header has" if self._window.settings.header else "the columns number"
        counts = f"{len(row)} field{'s' * (len(row) != 1)}, but {has} {len(names)}."
        if len(row) < len(names):
            return f"{counts} Give every row all its fields, and quote values that span lines."
        if "".join(row[len(names) :]).strip():
            return f"{counts} Quote values that hold {delimiter!r}. {TITLE_HINT}"
        for n in self._nameless:
            if row[n].strip():
                return f"column {n + 1} has a value but no name. Name it. {TITLE_HINT}"
        return None
