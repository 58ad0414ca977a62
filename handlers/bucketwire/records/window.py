"""The stretch of a text that has been fetched and not yet turned into records."""

from codecs import BOM_UTF8
from functools import partial
from typing import Any

from bucketwire.records import source
from bucketwire.records.model import Anchor, Block, too_large


class Window:
    """`data[pos:]` is unread, and begins on `line`."""

    def __init__(self, origin: source.Source, start: Anchor) -> None:
        self.settings = origin.settings
        self.data = b""
        self.pos = 0
        self.line = start.line
        self.ended = False
        """Whether `data` reaches the end of the text."""
        self._offset = start.offset
        self._chunks = origin.text(start.offset)
        self.fill(len(BOM_UTF8))
        if not start.offset and self.data.startswith(BOM_UTF8):
            self.pos = len(BOM_UTF8)

    @property
    def unread(self) -> int:
        return len(self.data) - self.pos

    def anchor(self, state: Any = None) -> Anchor:
        return Anchor(self._offset + self.pos, self.line, state)

    def fill(self, size: int = 0) -> None:
        """Fetch until `size` bytes (or a chunk's worth) are unread, or the text ends."""
        missing = (size or source.CHUNK) - self.unread
        if missing <= 0 or self.ended:
            return
        parts = [self.data[self.pos :]]
        for chunk in self._chunks:
            parts.append(chunk)
            missing -= len(chunk)
            if missing <= 0:
                break
        else:
            self.ended = True
        self._offset += self.pos
        self.data, self.pos = b"".join(parts), 0

    def grow(self) -> None:
        """Fetch more of a record that has not ended. Doubling keeps the rescans linear."""
        limit = self.settings.max_record_size
        # Past the limit, allow for the few bytes that show a record to have ended.
        ceiling = limit + 64
        if self.unread >= ceiling:
            raise too_large(limit, self.line)
        self.fill(min(2 * self.unread + 1, ceiling))

    def check_size(self, size: int, line: int) -> None:
        if size > self.settings.max_record_size:
            raise too_large(self.settings.max_record_size, line)

    def whole_lines(self) -> list[bytes]:
        """The unread lines that are complete, with their ends. Empty only at the text's end."""
        self.fill()
        while True:
            lines = self.data[self.pos :].splitlines(keepends=True)
            # Even after a CR the last line is open: an LF may follow.
            if lines and not self.ended and not lines[-1].endswith(b"\n"):
                lines.pop()
            if lines or self.ended:
                return lines
            self.grow()

    def pass_lines(self, lines: list[bytes]) -> None:
        self.pos += sum(map(len, lines))
        self.line += len(lines)

    def block_of_lines(
        self, records: list[Any], lines: list[bytes], anchor: Anchor | None
    ) -> Block:
        """Passes `lines`, each of which has become one of `records`."""
        first = self.line
        self.pass_lines(lines)
        return Block(records, anchor, partial(range, first, self.line))

    def rest(self) -> bytes:
        """All that is left, as one record."""
        while not self.ended:
            self.grow()
        self.check_size(self.unread, self.line)
        return self.data[self.pos :]
