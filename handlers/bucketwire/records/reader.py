"""`read_records`: picks the format's reader, numbers its records, and resumes."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, Unpack

from bucketwire.errors import ConfigError, DecodeError
from bucketwire.records.batch import Batch, Span
from bucketwire.records.model import Anchor, BadRecord, Block, Flaw, Place, Unreadable
from bucketwire.records.options import Formats, ReadOptions, Settings, require_positive
from bucketwire.records.source import Readable, Source
from bucketwire.records.text import read_lines, read_text

OnError = Literal["reject"] | Callable[[BadRecord], object]

_POSITION_VERSION = 1


def read_records(
    binary_file: Readable,
    format: Formats = "auto",
    filename: str | os.PathLike[str] | None = None,
    *,
    on_error: OnError = "reject",
    start: Mapping[str, Any] | None = None,
    **options: Unpack[ReadOptions],
) -> "Records":
    """Iterate over the records in a file, in constant memory. Raises DecodeError.

    `filename` chooses the format and names the file in errors; it may be `s3://bucket/key`.
    `on_error` may be a function, which is given each BadRecord while reading goes on.
    `start` is the `position` of a batch that was read earlier from the same bytes.
    """
    if on_error != "reject" and not callable(on_error):
        raise ConfigError(f'on_error is "reject" or a function of a BadRecord, not {on_error!r}.')
    name = filename or getattr(binary_file, "name", None)
    return Records(
        Source(binary_file, Settings.of(format, options)),
        os.fspath(name) if isinstance(name, str | os.PathLike) else "the file",
        on_error,
        start,
    )


class Records(Iterator[Any]):
    """One pass over a file's records: plainly, `with_places()` or in `batches()`."""

    def __init__(
        self, source: Source, name: str, on_error: OnError, start: Mapping[str, Any] | None
    ) -> None:
        self._source = source
        self._name = name
        self._on_error = on_error if callable(on_error) else self._reject
        bucket, _, key = name.removeprefix("s3://").partition("/")
        in_s3 = name.startswith("s3://")
        self._metadata = {"__s3_bucket": bucket, "__s3_key": key}
        if source.settings.add_s3_metadata and not in_s3:
            raise ConfigError('add_s3_metadata needs a filename of the form "s3://bucket/key".')
        try:
            self._format = source.settings.format_for(key if in_s3 else name)
        except Unreadable as error:
            raise DecodeError(f"{name}: {error}") from None
        self._anchor, self._anchor_index, self._start = Anchor(), 0, 0
        if start is not None:
            self._resume(start)
        self._pieces = self._read()
        self._records = chain.from_iterable(span.records for span in self._spans())

    @property
    def format(self) -> str:
        """The format that was given, or that the file's name chose."""
        return {".json": "json", ".jsonl": "json-lines"}.get(self._format, self._format)

    def __iter__(self) -> Iterator[Any]:
        return self._records

    def __next__(self) -> Any:
        return next(self._records)

    def with_places(self) -> Iterator[tuple[Place, Any]]:
        for span in self._spans():
            yield from zip(span.places, span.records, strict=True)

    def batches(self, size: int, *, id_prefix: str | None = None) -> Iterator[Batch]:
        """Batches that end at multiples of `size`, so that they are the same after resuming.

        Bad records count towards the size, so a batch may be short or even empty.
        """
        require_positive("The batch size", size)
        batch = partial(Batch, origin=id_prefix or self._name, on_error=self._on_error)
        spans: list[Span] = []
        index = self._start
        for piece in self._pieces:
            for part in _split(piece, size):
                if isinstance(part, Span):
                    spans.append(part)
                    index = part.indexes.stop
                else:
                    self._on_error(part)
                    index += 1
                if index % size == 0:
                    yield batch(spans, position=self._position(index))
                    spans = []
        if index % size and index > self._start:
            yield batch(spans, position=None)

    def _spans(self) -> Iterator[Span]:
        for piece in self._pieces:
            if isinstance(piece, Span):
                yield piece
            else:
                self._on_error(piece)

    def _read(self) -> Iterator[Span | BadRecord]:
        index = self._anchor_index
        try:
            for item in _reader(self._format)(self._source, self._anchor):
                if item.anchor:
                    self._anchor, self._anchor_index = item.anchor, index
                count = len(item.records) if isinstance(item, Block) else 1
                skip = max(self._start - index, 0)
                if skip < count and isinstance(item, Block):
                    yield Span(self._labelled(item), skip, count, index + skip)
                elif skip < count and isinstance(item, Flaw):
                    yield BadRecord(Place(index, item.line), item.reason, item.raw)
                index += count
        except Unreadable as error:
            known = error.line is not None or index > 0
            where = self._where(Place(index, error.line)) if known else self._name
            raise DecodeError(f"{where}: {error}") from None

    def _labelled(self, block: Block) -> Block:
        if not self._source.settings.add_s3_metadata:
            return block
        objects = (r if isinstance(r, dict) else {"value": r} for r in block.records)
        return block._replace(records=[record | self._metadata for record in objects])

    def _reject(self, bad: BadRecord) -> None:
        raise DecodeError(f"{self._where(bad.place)}: {bad.reason}")

    def _where(self, place: Place) -> str:
        # A whole JSON file may be one line.
        both = "json" in self._format and place.line is not None
        return f"{self._name} {place}" + f" (index {place.index})" * both

    def _position(self, index: int) -> dict[str, Any]:
        return {
            "version": _POSITION_VERSION,
            "format": self._format,
            "options": self._source.settings.fingerprint,
            "index": index,
            "skip": index - self._anchor_index,
            "seek": self._source.plain,
            **self._anchor._asdict(),
        }

    def _resume(self, position: Mapping[str, Any]) -> None:
        if position.get("version") != _POSITION_VERSION:
            raise ConfigError(
                f"{self._name}: the position has version {position.get('version')!r}, "
                f"and this bucketwire reads version {_POSITION_VERSION}. Upgrade it."
            )
        # Read in another way they are other records, so none of these has been read.
        reading = self._format, self._source.settings.fingerprint
        if (position["format"], position["options"]) == reading:
            self._start = position["index"]
            self._anchor = Anchor(*(position[field] for field in Anchor._fields))
            self._anchor_index = self._start - position["skip"]
            self._source.seek = position["seek"]


def _reader(format: str) -> Callable[[Source, Anchor], Iterator[Block | Flaw]]:
    """Imported on use: a handler pays at cold start only for the formats that it meets."""
    if format == "csv":
        from bucketwire.records.csv_rows import read_csv

        return read_csv
    if format == "xml":
        from bucketwire.records.xml import read_xml

        return read_xml
    if format == "parquet":
        from bucketwire.records.parquet import read_parquet

        return read_parquet
    if "json" in format:
        from bucketwire.records.json_shapes import read_json

        return partial(read_json, format)
    return read_lines if format == "lines" else read_text


def _split(piece: Span | BadRecord, size: int) -> Iterator[Span | BadRecord]:
    """Cuts a span wherever an index is a multiple of `size`."""
    if isinstance(piece, BadRecord):
        yield piece
        return
    block = piece.block._replace(lines=piece.block.lines and cache(piece.block.lines))
    start, index = piece.start, piece.index
    while start < piece.stop:
        count = min(piece.stop - start, size - index % size)
        yield Span(block, start, start + count, index)
        start, index = start + count, index + count
