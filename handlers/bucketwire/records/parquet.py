"""The format `parquet`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

from bucketwire.errors import ConfigError
from bucketwire.records.model import Anchor, Block, Unreadable
from bucketwire.records.source import Source, can_seek, too_inflated

_MOST_ROWS = 1024
_BYTES_AT_ONCE = 2**20


def read_parquet(source: Source, start: Anchor) -> Iterator[Block]:
    try:
        import pyarrow
    except ImportError:
        raise ConfigError(
            "Reading Parquet needs pyarrow. Install it and, so that it is bundled, "
            'give on_records format="parquet" or suffix=".parquet".'
        ) from None
    with _seekable(source) as file:
        try:
            if file.seek(0, io.SEEK_END):
                yield from _row_groups(file, start.offset, source.settings.max_decompressed_size)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            # Arrow reports damage as a bare OSError. Any other kind is the file's own failure.
            is_bare = type(error) in (OSError, ValueError, OverflowError, UnicodeDecodeError)
            if getattr(error, "errno", None) or not (
                is_bare or isinstance(error, pyarrow.ArrowException)
            ):
                raise
            raise Unreadable(
                f"unreadable as Parquet ({str(error).strip()}). Upload it again, or check format=."
            ) from None


@contextmanager
def _seekable(source: Source) -> Iterator[Any]:
    """Parquet is read from its end, so a pipe or a compressed file goes to disk first."""
    chunks = source.decompressed()
    if source.plain and can_seek(source.file):
        yield source.file
        return
    with TemporaryFile() as copy:
        copy.writelines(chunks)
        yield copy


def _row_groups(file: Any, first: int, limit: int) -> Iterator[Block]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(file, buffer_size=_BYTES_AT_ONCE, pre_buffer=False)
    names = table.schema_arrow.names
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise Unreadable(f"several columns are named {twice!r}. Rename all but one.")
    groups = [table.metadata.row_group(n) for n in range(table.num_row_groups)]
    if sum(group.total_byte_size for group in groups) > limit:
        raise too_inflated(limit)
    for number, group in enumerate(groups[first:], first):
        fitting = _BYTES_AT_ONCE * group.num_rows // max(group.total_byte_size, 1)
        anchor: Anchor | None = Anchor(number)
        for rows in table.iter_batches(
            min(max(fitting, 1), _MOST_ROWS), row_groups=[number], use_threads=False
        ):
            yield Block(rows.to_pylist(), anchor)
            anchor = None
