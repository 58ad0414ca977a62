"""`csv_to_dynamodb`: check the whole file, load it batch by batch, then leave a receipt."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from bucketwire import ConfigError, Handler, Keys, Notes, Reject, S3Object, on_records
from bucketwire.needs import KeyType, Table
from bucketwire.recipes.columns.cells import Cells, Habits
from bucketwire.recipes.columns.declared import ColumnType, FileOptions, Files, column_types
from bucketwire.recipes.columns.exports import (
    refuse_second_header,
    refuse_totals,
    refuse_zero_bytes,
)
from bucketwire.recipes.columns.misfit import Misfit
from bucketwire.recipes.dynamodb.items import Item, identity, to_item
from bucketwire.recipes.dynamodb.writer import put_all
from bucketwire.recipes.options import folder
from bucketwire.records import Batch

ROWS_PER_CHECKPOINT = 500
_KEY_TYPES: dict[str, KeyType] = {
    "string": "S",
    "date": "S",
    "timestamp": "S",
    "integer": "N",
    "decimal": "N",
}


def csv_to_dynamodb(
    *,
    table: str,
    partition_key: str,
    sort_key: str | None = None,
    columns: Mapping[str, str] | None = None,
    trim: bool = False,
    receipts: str | None = None,
    **options: Unpack[FileOptions],
) -> Handler:
    """Put each row of a CSV file into a table. A file with a bad row loads nothing.

    `table` is the id of the table that the handler needs. `columns` gives types by name, and
    other columns are strings, which `trim` rids of spaces at their ends. A loaded file leaves
    `<receipts><relative key>.json`.
    """
    files = Files("csv_to_dynamodb", "csv", options, max_object_size=256 << 20)
    keys = [partition_key, *filter(None, [sort_key])]
    types = _types(columns or {}, keys)
    schema = [(key, _KEY_TYPES[types[key].name]) for key in keys]
    need = Table(table, partition_key=schema[0], sort_key=schema[1] if sort_key else None)
    name = options.get("name", "csv_to_dynamodb")
    load = _Load(name, files, types, keys, need, trim, receipts)
    return on_records(
        format="csv",
        columns=list(types),
        batch_size=ROWS_PER_CHECKPOINT,
        max_object_size=files.max_object_size,
        before=load.check,
        after=load.leave_receipt,
        needs=[need],
        writes=[] if receipts is None else Keys(folder("receipts", receipts), ".json"),
        requires=files.requires,
        **files.reading,
        **files.handler,
    )(load.csv_to_dynamodb)


@dataclass(frozen=True)
class _Load:
    name: str
    files: Files
    types: Mapping[str, ColumnType]
    keys: list[str]
    table: Table
    trim: bool
    receipts: str | None
    checked: WeakKeyDictionary[S3Object, dict[str, Any]] = field(default_factory=WeakKeyDictionary)

    def check(self, obj: S3Object) -> None:
        notes = Notes(f"csv_to_dynamodb.{self.name}", retention_days=14)
        found = notes.get(obj.event_id)
        if found is None:
            found = self._read_through(obj)
            if found["rows"] > ROWS_PER_CHECKPOINT:  # A load that resumes need not check again.
                notes.update(obj.event_id, lambda _: found)
        self.checked[obj] = found

    def csv_to_dynamodb(self, rows: Batch, obj: S3Object) -> None:
        items = self._items(rows, self._cells(obj, self.checked[obj]["habits"]), obj)
        # DynamoDB refuses a request that repeats a key. The last row wins, as across batches.
        put_all(self.table, list({identity(item, self.keys): item for item in items}.values()))

    def leave_receipt(self, obj: S3Object) -> None:
        if self.receipts is not None:
            source = {"bucket": obj.bucket, "key": obj.key, "event_id": obj.event_id}
            receipt = {"version": 1, **source, "rows": self.checked[obj]["rows"]}
            obj.write(f"{self.receipts}{obj.relative_key}.json", json.dumps(receipt))

    def _read_through(self, obj: S3Object) -> dict[str, Any]:
        refuse_zero_bytes(obj)
        cells, rows = self._cells(obj, None), 0
        last: list[dict[str, str]] = []
        for batch in self.files.records(obj, self.types).batches(ROWS_PER_CHECKPOINT):
            refuse_second_header(obj, batch)
            rows += len(self._items(batch, cells, obj))
            last = [*last[-1:], *batch[-2:]]
        if rows:
            refuse_totals(obj, batch.places[-1], last)
        return {"version": 1, "rows": rows, "habits": cells.habits}

    def _cells(self, obj: S3Object, habits: Habits | None) -> Cells:
        return Cells(self.types, self.files, partial(self.files.records, obj, self.types), habits)

    def _items(self, rows: Batch, cells: Cells, obj: S3Object) -> list[Item]:
        items: list[Item] = []
        try:
            for row in rows:
                items.append(to_item(row, cells, self.keys, trim=self.trim))
        except Misfit as misfit:
            raise Reject(f"{obj.event.uri} {rows.places[len(items)]}: {misfit}") from None
        return items


def _types(columns: Mapping[str, str], keys: list[str]) -> dict[str, ColumnType]:
    types = column_types(columns)
    if len(set(keys)) < len(keys):
        raise ConfigError(f"partition_key= and sort_key= are both {keys[0]!r}. Drop sort_key=.")
    for key in keys:
        if types.setdefault(key, ColumnType("string")).name not in _KEY_TYPES:
            raise ConfigError(f"The key {key!r} must be one of {', '.join(_KEY_TYPES)}.")
    for column, type in types.items():
        if type.name in ("float", "json"):
            raise ConfigError(
                f"Column {column!r}: DynamoDB has no {type.name}. Make it a decimal or a string."
            )
    return types
