"""Batches of one file's records as Arrow tables."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import count
from types import NoneType
from typing import Any

import pyarrow as pa

from bucketwire import Reject, S3Object
from bucketwire.recipes.columns.cells import Cells
from bucketwire.recipes.columns.declared import ColumnType, Files
from bucketwire.recipes.columns.exports import (
    refuse_second_header,
    refuse_totals,
    refuse_zero_bytes,
)
from bucketwire.recipes.columns.misfit import Misfit, shown
from bucketwire.recipes.parquet.json_lines import StartAgain, arrow_tables, has_decimals
from bucketwire.recipes.parquet.shapes import Column, Fields, Inferred, as_decimals, as_floats
from bucketwire.recipes.parquet.text import InferredText
from bucketwire.records import Batch

RECORDS_AT_ONCE = 1000

_ARROW = {
    "string": pa.string(),
    "json": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}
# What Arrow's parser is asked for in place of the types whose values are checked here.
_STAGED = {"date": pa.string(), "timestamp": pa.string(), "decimal": pa.float64()}
# Values that Arrow takes as they are. Of other types, it would make True a 1, or 1.5 a 1.
_READY: dict[str, type] = {"string": str, "integer": int, "boolean": bool}


class Tables:
    """Each pass starts from the types that the one before it has arrived at."""

    def __init__(
        self, obj: S3Object, files: Files, types: Mapping[str, ColumnType], header: list[str]
    ) -> None:
        self._obj = obj
        self._uri = obj.event.uri
        self._records = partial(files.records, obj, header)
        self._cells = Cells(types, files, self._records)
        self._decimal_mark = files.decimal_mark
        self._count = count(1)
        format = self._records().format
        if format in ("parquet", "lines", "text"):
            raise Reject(f"{self._uri} is read as {format}, not as CSV, JSON or XML. Set format=.")
        self._is_csv = format == "csv"
        if self._is_csv:
            refuse_zero_bytes(obj)
        self._try_arrow = (
            format in ("json", "json-lines")
            and not files.reading
            and ColumnType("json") not in types.values()
        )
        declared = {name: partial(self._declared, name) for name in types}
        self._fields = Fields(declared, self._undeclared)

    def __iter__(self) -> Iterator[Any]:
        last: list[Any] = []
        for batch in self._records().batches(RECORDS_AT_ONCE):
            last = [*last[-1:], *batch[-2:]]
            try:
                table = self._table(batch)
            except Misfit as misfit:
                raise self._located(misfit, batch) from None
            if self._is_csv:
                refuse_second_header(self._obj, batch)
            try_arrow, self._try_arrow = self._try_arrow, False
            if try_arrow and batch.position:  # The first batch has shown the schema.
                yield from self._by_arrow(table.schema)
                return
            yield table
        if self._is_csv and last:
            refuse_totals(self._obj, batch.places[-1], last)

    def _by_arrow(self, schema: Any) -> Iterator[Any]:
        staged = {n: _STAGED[t.name] for n, t in self._cells.types.items() if t.name in _STAGED}
        parsed = [(field.name, staged.get(field.name, field.type)) for field in schema]
        if not parsed or has_decimals(pa.struct(parsed)):
            raise StartAgain
        for table in arrow_tables(self._obj.open(), pa.schema(parsed)):
            columns = [
                self._unstaged(n, table[n]) if n in staged else table[n] for n in schema.names
            ]
            yield pa.table(columns, schema=schema)

    def _unstaged(self, name: str, column: Any) -> Any:
        encoded = column.combine_chunks().dictionary_encode()
        values = encoded.dictionary.to_pylist()
        exact = [Decimal(repr(value)) if type(value) is float else value for value in values]
        try:
            return self._declared(name, exact).take(encoded.indices)
        except Misfit:
            raise StartAgain from None

    def _table(self, records: list[Any]) -> Any:
        if set(map(type, records)) != {dict}:
            raise Misfit(f"{shown(records[0])} is no object, so it has no columns. Wrap it in one.")
        if not (arrays := self._fields.arrays(records)):
            return pa.table({"": pa.nulls(len(records))}).select([])
        return pa.table(arrays)

    def _located(self, misfit: Misfit, batch: Batch) -> Reject:
        for place, record in zip(batch.places, batch, strict=True):
            try:
                self._table([record])
            except Misfit as first:
                return Reject(f"{self._uri} {place}: {first}")
        return Reject(f"{self._uri} from {batch.places[0]}: {misfit}")

    def _undeclared(self, name: str) -> Column:
        for declared in self._cells.types:
            if declared.casefold() == name.casefold():  # Athena and Spark take them for one.
                raise Misfit(
                    f"the field {shown(name)} is {shown(declared)} in columns=. Rename it."
                )
        return InferredText(self._decimal_mark) if self._is_csv else Inferred((name,), self._count)

    def _declared(self, name: str, values: list[Any]) -> Any:
        declared = self._cells.types[name]
        if self._is_csv:
            values = [value or None for value in values]
        types = set(map(type, values)) - {NoneType}
        if types <= {_READY.get(declared.name)}:
            with suppress(OverflowError):
                return _array(values, declared)
        are_floats = declared.name == "float" and types <= {int, Decimal}
        if are_floats and (floats := as_floats(values)) is not None:
            return floats
        read = partial(self._cells.read, name)
        if types == {str}:  # Dates and prices repeat.
            once = {value: read(value) for value in set(values)}
            return _array(list(map(once.get, values)), declared)
        return _array(list(map(read, values)), declared)


def _array(values: list[Any], type: ColumnType) -> Any:
    if type.name == "decimal":
        return as_decimals(values, pa.decimal128(type.precision, type.scale))
    return pa.array(values, _ARROW[type.name])
