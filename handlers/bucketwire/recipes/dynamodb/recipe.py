"""`csv_to_dynamodb`: check the whole file, load it batch by batch, then leave a receipt."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from bucketwire import ConfigError, Handler, Keys, Notes, Reject, S3Object, on_records
from bucketwire.needs import KeyType, Table
from bucketwire.recipes.columns.cells import Cells
from bucketwire.recipes.columns.declared import ColumnType, FileOptions, Files, column_types
from bucketwire.recipes.columns.misfit import Misfit
from bucketwire.recipes.dynamodb.items import Item, identity, to_item
from bucketwire.recipes.dynamodb.writer import put_all
from bucketwire.recipes.options import folder
from bucketwire.records import Batch, Place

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
    receipts: str | None = None,
    **options: Unpack[FileOptions],
) -> Handler:
    """Put each row of a CSV file into a table. A file with a bad row loads nothing.

    `table` is the id of the table that the handler needs. `columns` gives types by name, and
    other columns are strings. A loaded file leaves `<receipts><relative key>.json`.
    """
    files = Files("csv_to_dynamodb", "csv", options, max_object_size=256 << 20)
    keys = [partition_key, *filter(None, [sort_key])]
    types = _types(columns or {}, keys)
    schema = [(key, _KEY_TYPES[types[key].name]) for key in keys]
    need = Table(table, partition_key=schema[0], sort_key=schema[1] if sort_key else None)
    checked: WeakKeyDictionary[S3Object, dict[str, Any]] = WeakKeyDictionary()

    def cells_of(obj: S3Object) -> Cells:
        habits = checked.get(obj, {}).get("habits")
        return Cells(types, files, partial(files.records, obj, types), habits)

    def items(rows: Iterable[tuple[Place, Any]], cells: Cells, obj: S3Object) -> Iterator[Item]:
        for place, row in rows:
            try:
                yield to_item(row, cells, keys)
            except Misfit as misfit:
                raise Reject(f"{obj.event.uri} {place}: {misfit}") from None

    def check(obj: S3Object) -> None:
        notes = Notes("csv_to_dynamodb", retention_days=14)
        key = f"{handler.name}/{obj.event_id}"
        if not (found := notes.get(key)):
            cells = cells_of(obj)
            rows = sum(1 for _ in items(files.records(obj, types).with_places(), cells, obj))
            found = {"version": 1, "rows": rows, "habits": cells.habits}
            if rows > ROWS_PER_CHECKPOINT:  # A load that resumes need not check again.
                notes.update(key, lambda _: found)
        checked[obj] = found

    def csv_to_dynamodb(rows: Batch, obj: S3Object) -> None:
        batch = items(zip(rows.places, rows, strict=True), cells_of(obj), obj)
        # DynamoDB refuses a request that repeats a key. The last row wins, as across batches.
        put_all(need, list({identity(item, keys): item for item in batch}.values()))

    def leave_receipt(obj: S3Object) -> None:
        if receipts is not None:
            source = {"bucket": obj.bucket, "key": obj.key, "event_id": obj.event_id}
            receipt = {"version": 1, **source, "rows": checked[obj]["rows"]}
            obj.write(f"{receipts}{obj.relative_key}.json", json.dumps(receipt))

    handler = on_records(
        format="csv",
        columns=list(types),
        batch_size=ROWS_PER_CHECKPOINT,
        max_object_size=files.max_object_size,
        before=check,
        after=leave_receipt,
        needs=[need],
        writes=[] if receipts is None else Keys(folder("receipts", receipts), ".json"),
        requires=files.requires,
        **files.reading,
        **files.handler,
    )(csv_to_dynamodb)
    return handler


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
