"""Handlers of the records inside objects: `on_records`."""

import json
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from bucketwire.delivery.run import Run
from bucketwire.errors import ConfigError, Defer, Reject
from bucketwire.events.model import Kind
from bucketwire.handlers.objects import Handler, ObjectFunction, ObjectOptions
from bucketwire.keys import Keys
from bucketwire.objects.s3object import S3Object
from bucketwire.records import BadRecord, Batch, ReadOptions, read_records
from bucketwire.records.options import Formats, Settings

RecordsFunction = Callable[[Batch, S3Object], object]

MAX_OBJECT_SIZE = 256 * 2**20
_LONGEST_KEY = 1024


@dataclass(frozen=True, slots=True)
class SetAside:
    """For `on_error`: keep bad records under `prefix`, as JSON Lines, and go on."""

    prefix: str


def _keep(bad: list[BadRecord], obj: S3Object, keys: Keys) -> None:
    """One object for a batch's bad records, under a key that a repeat of the batch shares."""
    bad = sorted(bad, key=lambda record: record.place.index)
    ending = f"/{obj.event_id}-{bad[0].place.index:010}{keys.suffix}"
    folder = f"{keys.prefix}{obj.relative_key}".encode()[: _LONGEST_KEY - len(ending)]
    lines = "".join(f"{json.dumps(_entry(record, obj))}\n" for record in bad)
    obj.write(folder.decode(errors="ignore") + ending, lines, "application/x-ndjson")


def _entry(bad: BadRecord, obj: S3Object) -> dict[str, Any]:
    try:
        raw = {"raw": bad.raw.decode()}
    except UnicodeDecodeError:
        raw = {"raw_base64": b64encode(bad.raw).decode()}
    where = {"bucket": obj.bucket, "key": obj.key, "index": bad.place.index, "line": bad.place.line}
    return {"version": 1, "event_id": obj.event_id, **where, "reason": bad.reason, **raw}


class RecordsOptions(ObjectOptions, ReadOptions, total=False):
    pass


class RecordsHandler(Handler):
    def __init__(
        self,
        function: RecordsFunction,
        options: Mapping[str, Any],
        *,
        format: Formats,
        batch_size: int,
        on_error: Literal["reject"] | SetAside,
        max_object_size: int,
        before: ObjectFunction | None = None,
        after: ObjectFunction | None = None,
    ) -> None:
        self._reading = {
            name: options[name] for name in options.keys() & ReadOptions.__annotations__
        }
        super().__init__(function, **{n: v for n, v in options.items() if n not in self._reading})
        self._format, self._before, self._after = format, before, after
        self._records_per_call = self._at_least_one("batch_size", batch_size)
        self._max_object_size = self._at_least_one("max_object_size", max_object_size)
        if on_error != "reject" and not isinstance(on_error, SetAside):
            raise ConfigError(
                f'Handler {self.name!r}: on_error is "reject" or SetAside("some/prefix/"), '
                f"not {on_error!r}."
            )
        self._set_aside = None if on_error == "reject" else Keys(on_error.prefix, ".jsonl")
        if self._set_aside:
            self.writes += (self._set_aside,)
        if Kind.REMOVED in self.kinds:
            raise ConfigError(
                f"Handler {self.name!r}: a removed object has no records. "
                "Leave 'removed' out of kinds, and handle removals with on_object."
            )
        formats = Settings.of(format, self._reading).formats
        by_suffix = any("parquet" in keys.suffix.lower() for keys in self.filters)
        if "parquet" in formats or by_suffix:
            self.requires += ("pyarrow",)

    def _call(self, objects: Mapping[Run, S3Object]) -> Mapping[Run, Exception]:
        ((run, obj),) = objects.items()
        if obj.size > self._max_object_size:
            raise Reject(
                f"{obj.event.uri} is {obj.size:,} bytes, and the limit is "
                f"{self._max_object_size:,}. Raise max_object_size, then redrive."
            )
        if self._before:
            self._before(obj)
        self._feed(run, obj)
        if self._after:
            self._after(obj)
        return {}

    def _feed(self, run: Run, obj: S3Object) -> None:
        bad: list[BadRecord] = []
        records = read_records(
            obj.open(),
            self._format,
            obj.event.uri,
            on_error=bad.append if self._set_aside else "reject",
            start=run.checkpoint,
            **self._reading,
        )
        slowest, began = 0.0, run.time_left()
        for batch in records.batches(self._records_per_call, id_prefix=obj.event_id):
            if batch:
                run.emitted = True
                self.function(batch, obj)
            if bad and self._set_aside:
                _keep(bad, obj, self._set_aside)
            run.counts.update(records=len(batch), bad_records=len(bad))
            bad.clear()
            if batch.position is None:
                break  # The commit follows, and needs no checkpoint before it.
            run.save(batch.position)
            left = run.time_left()
            slowest, began = max(slowest, began - left), left
            if left < 1.5 * slowest:
                raise Defer(f"Out of time after {batch.position['index']:,} records.", seconds=1)


def on_records(
    *,
    format: Formats = "auto",
    batch_size: int = 1000,
    on_error: Literal["reject"] | SetAside = "reject",
    max_object_size: int = MAX_OBJECT_SIZE,
    before: ObjectFunction | None = None,
    after: ObjectFunction | None = None,
    **options: Unpack[RecordsOptions],
) -> Callable[[RecordsFunction], Handler]:
    """Make a Lambda handler of a function that takes a batch of records and their `S3Object`.

    A finished batch is recorded in the ledger, and the next delivery goes on after it.
    `before(obj)` starts every attempt, and `after(obj)` follows the last batch, if any.
    """
    return lambda function: RecordsHandler(
        function,
        options,
        format=format,
        batch_size=batch_size,
        on_error=on_error,
        max_object_size=max_object_size,
        before=before,
        after=after,
    )
