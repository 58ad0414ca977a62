"""The formats `lines` and `text`."""

from collections.abc import Iterator

from bucketwire.records.model import Anchor, Block, Flaw, Unreadable, not_text
from bucketwire.records.source import Source
from bucketwire.records.window import Window


def read_lines(source: Source, start: Anchor) -> Iterator[Block | Flaw]:
    window = Window(source, start)
    while lines := window.whole_lines():
        try:
            if max(map(len, lines)) <= source.settings.max_record_size:
                yield _block(window, lines)
                continue
        except UnicodeDecodeError:
            pass
        for line in lines:
            raw = line.rstrip(b"\r\n")
            window.check_size(len(raw), window.line)
            try:
                yield _block(window, [line])
            except UnicodeDecodeError as error:
                yield Flaw(window.anchor(), window.line, not_text(error), raw)
                window.pass_lines([line])


def _block(window: Window, lines: list[bytes]) -> Block:
    records = [line.rstrip(b"\r\n").decode() for line in lines]
    return window.block_of_lines(records, lines, window.anchor())


def read_text(source: Source, start: Anchor) -> Iterator[Block]:
    data = Window(source, start).rest()
    try:
        if data:
            yield Block([data.decode()], None, lambda: [1])
    except UnicodeDecodeError as error:
        raise Unreadable(not_text(error), data.count(b"\n", 0, error.start) + 1) from None
