"""From a file's bytes to decompressed UTF-8, in chunks."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, Protocol

from bucketwire.records.model import Unreadable, not_text
from bucketwire.records.options import Settings

CHUNK = 64 * 1024
"""Small enough that a chunk and its records stay in the processor's cache."""

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f(?:\x8b|\Z))|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<zip>PK\x03\x04)|(?P<bzip2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ)"
)
_MAGIC_SIZE = 10


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def can_seek(file: Any) -> bool:
    return hasattr(file, "seekable") and bool(file.seekable())


class Source:
    """A binary file, and the layers of compression and encoding over its text."""

    def __init__(self, file: Readable, settings: Settings) -> None:
        self.file: Any = file
        self.settings = settings
        self.plain = settings.is_utf8
        """Whether offsets in the text are offsets in the file. Known once reading has begun."""
        self.seek = False
        """Whether an earlier reading found the file plain, so that this one can jump."""

    def text(self, offset: int = 0) -> Iterator[bytes]:
        """The file as UTF-8, from `offset` on."""
        if offset and self.seek and can_seek(self.file):
            self.file.seek(offset, io.SEEK_CUR)
            return _chunks(self.file)
        chunks = self.decompressed()
        if not self.settings.is_utf8:
            chunks = _recode(chunks, str(self.settings.encoding))
        return _after(chunks, offset)

    def decompressed(self) -> Iterator[bytes]:
        chunks = _chunks(self.file)
        compression: str = self.settings.compression
        # Firehose, told to compress, gzips what CloudWatch Logs has gzipped already.
        for _layer in range(2):
            head, chunks = peek(chunks, _MAGIC_SIZE)
            found = _MAGIC.match(head)
            if compression == "auto":
                compression = str(found.lastgroup) if found else "none"
            if compression == "none" or not head:
                break
            self.plain = False
            chunks = _inflate(chunks, compression, self.settings.max_decompressed_size)
            compression = "auto"
        return chunks


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least `size` leading bytes, if there are so many, and all the chunks again."""
    head = b""
    while len(head) < size and (chunk := next(chunks, b"")):
        head += chunk
    return head, chain([head] if head else [], chunks)


def _chunks(file: Readable) -> Iterator[bytes]:
    while chunk := file.read(CHUNK):
        if isinstance(chunk, str):
            raise TypeError('Records are read from a binary file: open it with mode "rb".')
        yield chunk


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(target), len(rest))
        target[:size] = rest[:size]
        self._rest = rest[size:]
        return size


def _inflate(chunks: Iterator[bytes], kind: str, limit: int) -> Iterator[bytes]:
    opener: Any
    damage: Any
    if kind == "gzip":
        from isal import igzip, isal_zlib

        opener, damage = igzip.open, (igzip.BadGzipFile, isal_zlib.error)
    elif kind == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        opener, damage = zstd.open, (zstd.ZstdError,)
    else:
        raise Unreadable(f"this is a {kind} file. Upload it plain, or as gzip or zstd.")
    total = 0
    try:
        with opener(io.BufferedReader(_ChunkFile(chunks))) as file:
            for chunk in iter(partial(file.read1, CHUNK), b""):
                total += len(chunk)
                if total > limit:
                    raise too_inflated(limit)
                yield chunk
    except EOFError:
        raise Unreadable(f"the {kind} data is truncated. Upload it again.") from None
    except damage as error:
        raise Unreadable(
            f"the {kind} data is damaged ({error}). Upload it again, or check compression=."
        ) from None


def too_inflated(limit: int) -> Unreadable:
    return Unreadable(f"it decompresses to more than {limit:,} bytes. Raise max_decompressed_size.")


def _recode(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(chunks, encoding))
    except UnicodeDecodeError as error:
        error.encoding = encoding
        raise Unreadable(not_text(error)) from None
    except UnicodeError as error:
        raise Unreadable(f"{error}. Check encoding=.") from None


def _after(chunks: Iterator[bytes], offset: int) -> Iterator[bytes]:
    for chunk in chunks:
        if offset < len(chunk):
            yield chunk[offset:]
            break
        offset -= len(chunk)
    yield from chunks
