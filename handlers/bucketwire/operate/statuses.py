"""How each handler is keeping up, and what became of one object."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from bucketwire.events.model import ObjectEvent
from bucketwire.ledger.row import Row, State
from bucketwire.objects.source import look_up
from bucketwire.operate import queues
from bucketwire.operate.account import Account, OperateError, plain_errors
from bucketwire.operate.addresses import bucket_and_key
from bucketwire.operate.moments import at
from bucketwire.operate.standing import Memory, Standing
from bucketwire.operate.wiring import Wiring, chosen, wirings_of


@dataclass(frozen=True, kw_only=True)
class HandlerStatus:
    """SQS's own figures, which are approximate. `in_flight` is running or backing off."""

    handler: str
    bucket: str
    route: str
    backlog: int
    in_flight: int
    oldest_seconds: float | None
    dead_letters: int


@dataclass(frozen=True, kw_only=True)
class Fate:
    """What one handler has made of one key."""

    handler: str
    state: str
    note: str | None = None
    outcome: str | None = None
    attempts: int | None = None
    error: str | None = None
    records_done: int | None = None
    updated: datetime | None = None
    event_id: str | None = None


@plain_errors()
def status(
    stack: str, *, handlers: str | Iterable[str] = (), session: Any = None
) -> list[HandlerStatus]:
    account = Account(session)
    return [_status(account, wiring) for wiring in chosen(wirings_of(account, stack), handlers)]


@plain_errors()
def object_status(
    stack: str, uri: str, *, handlers: str | Iterable[str] = (), session: Any = None
) -> list[Fate]:
    """The fate of `s3://bucket/key` with each handler of objects in that bucket."""
    bucket, key = bucket_and_key(uri)
    account = Account(session)
    wirings = [each for each in chosen(wirings_of(account, stack), handlers) if each.filters]
    if not (here := [wiring for wiring in wirings if wiring.bucket == bucket]):
        others = ", ".join(sorted({f"s3://{wiring.bucket}" for wiring in wirings})) or "none"
        raise OperateError(f"No handler takes objects from s3://{bucket}. Wired buckets: {others}.")
    current = look_up(account.client("s3"), bucket, key)
    return [_fate(account, wiring, key, current) for wiring in here]


def _status(account: Account, wiring: Wiring) -> HandlerStatus:
    queue = queues.depth(account, wiring.queue_url)
    return HandlerStatus(
        handler=wiring.name,
        bucket=wiring.bucket,
        route=wiring.route,
        backlog=queue.waiting,
        in_flight=queue.in_flight,
        oldest_seconds=queues.oldest_seconds(account, wiring.queue_url) if queue.total else None,
        dead_letters=sum(queues.depth(account, url).total for url in wiring.dead_ends),
    )


def _fate(account: Account, wiring: Wiring, key: str, current: ObjectEvent | None) -> Fate:
    if reason := wiring.why_not(key, current.size if current else None):
        return Fate(handler=wiring.name, state="no_match", note=reason)
    if not {"created", "removed"} & set(wiring.kinds):
        note = f"It handles '{wiring.kinds[0]}' events, which the ledger does not keep by key."
        return Fate(handler=wiring.name, state="unknown", note=note)
    memory = Memory(account, wiring)
    (row,) = memory.rows([current or ObjectEvent(bucket=wiring.bucket, key=key)])
    if current is None:
        if row is None:
            note = "There is no such object, and no record of one. Check the key's spelling."
            return Fate(handler=wiring.name, state="unknown", note=note)
        note = "This is about its removal." if row.removed else "It has been deleted since."
        return replace(_recorded(wiring, row), note=note)
    if "created" not in wiring.kinds:
        note = "The object is there, and this handler takes only removals."
        return Fate(handler=wiring.name, state="no_match", note=note)
    standing = memory.standing(current, row)
    if standing is Standing.FORGOTTEN:
        note = f"It is older than the {wiring.retention_days:g} days that the ledger remembers."
    elif standing is Standing.NEVER_HANDLED:
        earlier = f" An earlier change to the key is {row.state}." if row else ""
        note = f"Its event is still on its way, or was never sent.{earlier}"
    else:
        assert row is not None
        return _recorded(wiring, row)
    return Fate(handler=wiring.name, state=standing.value, note=note)


def _recorded(wiring: Wiring, row: Row) -> Fate:
    state, note = row.state.value, None
    if row.state is State.RUNNING and row.lease_until < time.time():
        state, note = "retrying", "The last attempt timed out, ran out of memory or crashed."
    elif row.state is State.FAILED:
        state = "retrying"
    elif row.state is State.DONE:
        state = Standing.HANDLED.value
    checkpoint = json.loads(row.checkpoint or "null")
    return Fate(
        handler=wiring.name,
        state=state,
        note=note,
        outcome=row.outcome,
        attempts=row.attempts,
        error=row.error,
        records_done=checkpoint.get("index") if isinstance(checkpoint, dict) else None,
        updated=at(row.updated),
        event_id=row.event_id,
    )
