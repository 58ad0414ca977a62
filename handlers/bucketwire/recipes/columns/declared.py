"""What a recipe is told about its files: how to read them, and the types of their columns."""

import io
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import Any, Literal, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bucketwire import ConfigError, Reject, S3Object, read_records
from bucketwire.recipes.options import RecipeOptions, refuse_unknown
from bucketwire.records import Format, ReadOptions

MOST_DIGITS = 38  # In DynamoDB, and in the Parquet decimals that Athena and Spark read.

_TYPES = ("string", "integer", "decimal", "float", "boolean", "date", "timestamp", "json")


class FileOptions(RecipeOptions, total=False):
    """The options of every recipe that reads records."""

    max_object_size: int
    decimal_mark: Literal[".", ","]
    date_format: str
    time_zone: str
    missing: str | Iterable[str]
    # As for `read_records`.
    compression: Literal["auto", "gzip", "zstd", "none"]
    encoding: str
    delimiter: str
    header: bool
    records_at: str
    max_decompressed_size: int
    max_record_size: int
    max_depth: int


_READING = FileOptions.__optional_keys__ & ReadOptions.__optional_keys__


@dataclass(frozen=True, slots=True)
class ColumnType:
    name: str
    precision: int | None = None
    scale: int = 0


def column_types(columns: Mapping[str, str]) -> dict[str, ColumnType]:
    if not isinstance(columns, Mapping):
        raise ConfigError(f"columns= is a dict from names to types, not {columns!r}.")
    return {column: _column_type(column, type) for column, type in columns.items()}


def _column_type(column: str, type: str) -> ColumnType:
    if type in _TYPES:
        return ColumnType(type)
    sized = re.fullmatch(r"decimal\((\d+), ?(\d+)\)", str(type))
    if sized and max(int(sized[2]), 1) <= int(sized[1]) <= MOST_DIGITS:
        return ColumnType("decimal", int(sized[1]), int(sized[2]))
    raise ConfigError(
        f"Column {column!r} cannot be {type!r}. The types are {', '.join(map(repr, _TYPES))} "
        f"and the like of 'decimal(12,2)', of up to {MOST_DIGITS} digits."
    )


class Files:
    """`FileOptions`, checked, and sorted by who takes them."""

    def __init__(
        self, recipe: str, format: Format, options: FileOptions, *, max_object_size: int
    ) -> None:
        rest: dict[str, Any] = dict(options)
        self.format = format
        self.reading: dict[str, Any] = {name: rest.pop(name) for name in _READING & rest.keys()}
        read_records(io.BytesIO(), format, "options.csv", **self.reading)  # Checks the options.
        self.max_object_size: int = rest.pop("max_object_size", max_object_size)
        if not isinstance(self.max_object_size, int) or self.max_object_size < 1:
            raise ConfigError(f"max_object_size= is 1 or more, not {self.max_object_size!r}.")
        self.decimal_mark: str | None = rest.pop("decimal_mark", None)
        if self.decimal_mark not in (None, ".", ","):
            raise ConfigError(f"decimal_mark= is '.' or ',', not {self.decimal_mark!r}.")
        self.date_format = _date_format(rest.pop("date_format", None))
        self.zone = _zone(rest.pop("time_zone", None))
        # A runtime may have no zone files of its own.
        self.requires = [] if self.zone in (None, UTC) else ["tzdata"]
        missing = rest.pop("missing", ())
        self.missing = frozenset(["", *([missing] if isinstance(missing, str) else missing)])
        refuse_unknown(recipe, rest)
        self.handler = cast(RecipeOptions, rest)

    def refuse_large(self, obj: S3Object) -> None:
        if obj.size > self.max_object_size:
            raise Reject(
                f"{obj.event.uri} is {obj.size:,} bytes, and the limit is "
                f"{self.max_object_size:,}. Raise max_object_size, then redrive."
            )

    def records(self, obj: S3Object, columns: Iterable[str], **options: Any) -> Any:
        """A fresh pass over the object. `columns` are those that a CSV header must have."""
        options |= {"columns": list(columns) or None, "decimals": True}
        return obj.records(self.format, **options, **self.reading)


def _date_format(format: str | None) -> str | None:
    day = date(2024, 11, 23)
    if format is None:
        return None
    with suppress(ValueError, TypeError, re.error):
        back = datetime.strptime(day.strftime(format), format)  # noqa: DTZ007
        if back.date() == day and not re.search("%[HIMSfzZXc]", format):
            return format
    raise ConfigError(
        f"date_format= has a year, a month, a day and no time, like '%d/%m/%Y', not {format!r}."
    )


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(f"time_zone= is a name like 'Europe/Paris', not {name!r}.") from None
