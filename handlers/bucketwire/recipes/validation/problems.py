"""Finds what is wrong with one file."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from bucketwire import DecodeError, S3Object
from bucketwire.recipes.columns.cells import Cells
from bucketwire.recipes.columns.declared import ColumnType, Files
from bucketwire.recipes.columns.misfit import Misfit
from bucketwire.records import BadRecord, Place

if TYPE_CHECKING:
    from bucketwire.recipes.validation.schema import Schema

MOST_PROBLEMS = 100

Fault = tuple[list[str | int], str]


class _Enough(Exception):
    pass


class Inspection:
    """`complete` is false if it stopped before the end of the file."""

    def __init__(
        self, obj: S3Object, files: Files, schema: "Schema | None", *, allow_empty: bool
    ) -> None:
        self.problems: list[dict[str, Any]] = []
        self.complete = False
        try:
            count = self._inspect(obj, files, schema)
        except DecodeError as error:
            self.problems.append(_problem(None, str(error)))
        except _Enough:
            pass
        else:
            self.complete = True
            if not (count or self.problems or allow_empty):
                self._add(None, "The file has no records. If that may be, set allow_empty=True.")

    def _inspect(self, obj: S3Object, files: Files, schema: "Schema | None") -> int:
        columns = schema.required() if schema else []
        records = files.records(obj, columns, on_error=self._unreadable)
        if schema is None:
            return sum(1 for _ in records)
        faults = schema.faults
        if records.format == "csv":
            again = partial(files.records, obj, columns, on_error=lambda bad: None)
            faults = _Rows(schema, files, again).faults
        count = 0
        for place, record in records.with_places():
            count += 1
            for path, reason in faults(record):
                self._add(place, reason, path)
        return count

    def _unreadable(self, bad: BadRecord) -> None:
        self._add(bad.place, bad.reason)

    def _add(self, place: Place | None, reason: str, path: list[str | int] | None = None) -> None:
        if len(self.problems) == MOST_PROBLEMS:
            raise _Enough
        self.problems.append(_problem(place, reason, path))


def _problem(
    place: Place | None, reason: str, path: list[str | int] | None = None
) -> dict[str, Any]:
    where = {"line": place and place.line, "index": place and place.index}
    return {**where, "path": path or [], "reason": reason}


class _Rows:
    """CSV has only text, so each cell is first read as the type that the schema has for it."""

    def __init__(self, schema: "Schema", files: Files, again: Any) -> None:
        self._schema = schema
        self._types = schema.property_types()
        self._names = {name.casefold(): name for name in self._types}
        typed = {
            name: ColumnType("decimal" if types & {"integer", "number"} else "boolean")
            for name, types in self._types.items()
            if "string" not in types and types & {"integer", "number", "boolean"}
        }
        self._cells = Cells(typed, files, lambda: map(self._renamed, again()))

    def faults(self, record: Any) -> Iterator[Fault]:
        typed: dict[str, Any] = {}
        unread = []
        for name, text in self._renamed(record).items():
            try:
                value = self._cells.read(name, text) if name in self._cells.types else text or None
            except Misfit as misfit:
                value = text
                unread.append([name])
                yield [name], str(misfit)
            if value is not None or "null" in self._types.get(name, ()):
                typed[name] = value
        yield from (fault for fault in self._schema.faults(typed) if fault[0] not in unread)

    def _renamed(self, row: dict[str, str]) -> dict[str, str]:
        """Or a header in capitals would let an optional column pass unchecked."""
        proper = ((self._names.get(name.casefold(), name), name) for name in row)
        return {old if old in self._types or new in row else new: row[old] for new, old in proper}
