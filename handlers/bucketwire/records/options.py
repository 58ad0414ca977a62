"""The options of reading, checked once, and the choice of a format for a key."""

import codecs
import json
from binascii import crc32
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Any, Literal, TypedDict, get_args

from bucketwire.errors import ConfigError
from bucketwire.records.model import Unreadable

Format = Literal[
    "auto", "csv", "json", "json-array", "json-lines", "lines", "text", "xml", "parquet"
]
Formats = Format | Mapping[str, Format]
Compression = Literal["auto", "gzip", "zstd", "none"]

# ".json" and ".jsonl" are readers of their own: people put arrays and lines under both names.
_BY_EXTENSION = {
    "csv": "csv",
    "tsv": "csv",
    "psv": "csv",
    "json": ".json",
    "jsonl": ".jsonl",
    "ndjson": ".jsonl",
    "log": "lines",
    "txt": "lines",
    "xml": "xml",
    "parquet": "parquet",
}
_COMPRESSED = {"gz", "gzip", "zst", "zstd"}
_DEEPEST = 400  # The parsers recurse, and must stay clear of Python's recursion limit.


class ReadOptions(TypedDict, total=False):
    """The keywords that `read_records`, `obj.records` and `on_records` share."""

    compression: Compression
    encoding: str | None
    records_at: str | None
    decimals: bool
    columns: Sequence[str] | None
    header: bool
    delimiter: str | None
    add_s3_metadata: bool
    max_decompressed_size: int
    max_record_size: int
    max_depth: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """ReadOptions with the defaults filled in."""

    format: Formats = "auto"
    compression: Compression = "auto"
    encoding: str | None = None
    records_at: str | None = None
    decimals: bool = False
    columns: Sequence[str] | None = None
    header: bool = True
    delimiter: str | None = None
    add_s3_metadata: bool = False
    max_decompressed_size: int = 4 * 2**30
    max_record_size: int = 32 * 2**20
    max_depth: int = 128

    @classmethod
    def of(cls, format: Formats, options: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in fields(cls)]
        for name in options:
            _choose("The option", name, known)
        return cls(format=format, **options)

    def __post_init__(self) -> None:
        for format in self.formats:
            _choose("format", format, get_args(Format))
        _choose("compression", self.compression, get_args(Compression))
        for name in ("max_decompressed_size", "max_record_size", "max_depth"):
            require_positive(name, getattr(self, name))
        if self.max_depth > _DEEPEST:
            raise ConfigError(f"max_depth can be at most {_DEEPEST}, not {self.max_depth}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ConfigError(
                f"delimiter is one character, and no quote or line end, not {self.delimiter!r}."
            )
        if self.columns is not None and (
            isinstance(self.columns, str) or not 0 < len(self.columns) == len(set(self.columns))
        ):
            raise ConfigError(f"columns is a list of different names, not {self.columns!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ConfigError(f"encoding {self.encoding!r} is no text encoding.") from None

    @property
    def formats(self) -> list[Format]:
        return list(self.format.values()) if isinstance(self.format, Mapping) else [self.format]

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding or "utf-8").name in {"utf-8", "utf-8-sig"}

    @property
    def fingerprint(self) -> int:
        """Changes with the options that say where records begin. Stored in positions."""
        framing = [self.encoding, self.records_at, self.columns, self.header, self.delimiter]
        return crc32(json.dumps([self.compression, *framing], default=list).encode())

    def format_for(self, key: str) -> str:
        key = key.lower()
        patterns = self.format if isinstance(self.format, Mapping) else {"*": self.format}
        chosen = next((f for p, f in patterns.items() if fnmatchcase(key, p.lower())), "auto")
        if chosen != "auto":
            return chosen
        extensions = [part for part in key.split(".")[1:] if part not in _COMPRESSED]
        if extensions and extensions[-1] in _BY_EXTENSION:
            return _BY_EXTENSION[extensions[-1]]
        raise Unreadable(
            "the name does not tell the format. "
            f"Give format= as one of {', '.join(get_args(Format)[1:])}."
        )


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise ConfigError(f"{name} is a whole number above 0, not {value!r}.")


def _choose(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ConfigError(f"{name} {value!r} is not one of {', '.join(choices)}.")
