"""How an object's event is placed in the ledger: its row, its identity and its order."""

import re
from dataclasses import replace

from bucketwire.delivery.work import Dropped, Task
from bucketwire.events import traits
from bucketwire.events.model import Kind, ObjectEvent
from bucketwire.ledger import rules
from bucketwire.ledger.row import Change, Row, digest, row_id
from bucketwire.outcome import Outcome

CONTENT_KINDS = frozenset({Kind.CREATED, Kind.REMOVED})
_SEQUENCER = re.compile(r"[0-9A-Fa-f]{1,64}")


def object_task(handler: str, event: ObjectEvent, *, all_versions: bool = False) -> Task:
    scope = _scope(event, all_versions)
    order = "" if scope else _order(event)
    change = Change(
        id=digest(event.bucket, event.key, scope or order),
        order=order,
        time=event.time.timestamp() if event.time else None,
        removed=event.kind == Kind.REMOVED,
        etag=event.etag,
        version_id=event.version_id,
        generation=traits.generation(event),
    )
    return Task(
        label=event.uri,
        raw=traits.original(event),
        event=event,
        row_id=row_id(handler, f"{event.bucket}/{event.key}", scope),
        change=change,
        needs_look_up=not scope and (not order or traits.deletes_version(event)),
    )


def as_current(task: Task, current: ObjectEvent | None, row: Row | None) -> Task:
    """Restate a task as what its key holds now. Raises `Dropped` if that is another change."""
    event, change = task.event, task.change
    assert change is not None
    version_delete = traits.deletes_version(event)
    modified = current.time.timestamp() if current and current.time else None
    identity = (current.version_id or (current.etag, modified)) if current else change.time
    found = replace(
        change,
        id=change.id if change.order else digest(event.bucket, event.key, identity),
        # Deleting an old version leaves an absent key as absent as it was.
        time=None if version_delete and not current and row and row.removed else change.time,
        removed=current is None,
        etag=current.etag if current else None,
        version_id=current.version_id if current else None,
        modified=modified,
        looked_up=True,
    )
    if not (version_delete or _describes(change, found)):
        raise _out_of_date(task, found, row)
    if current:
        event = replace(
            event,
            kind=Kind.CREATED,
            size=current.size,
            etag=current.etag,
            version_id=current.version_id,
        )
    return replace(task, event=event, change=found)


def _describes(change: Change, state: Change | Row) -> bool:
    if change.removed or state.removed:
        return change.removed == state.removed
    if change.version_id and state.version_id:
        return change.version_id == state.version_id
    return change.etag in (None, state.etag)


def _out_of_date(task: Task, found: Change, row: Row | None) -> Dropped:
    assert task.change is not None
    if row and rules.holds(row, replace(found, time=None)):
        return Dropped(Outcome.STALE, "A newer change is recorded.")
    if row and row.finished and _describes(task.change, row):
        return Dropped(Outcome.DUPLICATE, "It is recorded as done, and has been replaced since.")
    if found.removed:
        return Dropped(Outcome.GONE, f"{task.label} was deleted after this event.")
    return Dropped(Outcome.SUPERSEDED, f"{task.label} was overwritten after this event.")


def _order(event: ObjectEvent) -> str:
    """Sequencers compare as numbers, and on a tie the removal is the later."""
    if not (event.sequencer and _SEQUENCER.fullmatch(event.sequencer)):
        return ""
    return f"{event.sequencer.upper():0>64}{int(event.kind == Kind.REMOVED)}"


def _scope(event: ObjectEvent, all_versions: bool) -> str:
    """Non-empty for an event that has a row of its own, and no order against the key's writes."""
    if event.kind not in CONTENT_KINDS:
        name = event.event_name or ""
        # Routes spell a name differently, and EventBridge gives whole seconds.
        action = name if event.kind == Kind.OTHER else name.endswith(("Delete", "Deleted"))
        second = event.time and int(event.time.timestamp())
        return digest(
            event.kind, action, event.version_id, traits.request_id(event), second, _order(event)
        )
    if all_versions and event.version_id:
        return digest(event.kind, traits.deletes_version(event), event.version_id)
    return ""
