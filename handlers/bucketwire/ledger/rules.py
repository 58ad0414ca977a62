"""What to do with a change, given its ledger row. Nothing here does I/O."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from bucketwire.ledger.row import Change, Row, State
from bucketwire.outcome import Outcome

# How far S3's clock and ours may differ.
CLOCK_SKEW = 60.0


class Age(Enum):
    OLDER = auto()
    SAME = auto()
    NEWER = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a claim would be made with."""

    row_id: str
    owner: str
    now: float
    lease_until: float
    expiration: int
    max_attempts: float


@dataclass(frozen=True, slots=True)
class Run:
    """Write `row`, then run the function."""

    row: Row


@dataclass(frozen=True, slots=True)
class GiveUp:
    """Write `row`, then send a dead letter: the attempts are used up."""

    row: Row
    reason: str


@dataclass(frozen=True, slots=True)
class Skip:
    """Do not run. `row`, if there is one, records a later sequencer for the same change."""

    outcome: Outcome
    row: Row | None = None


def decide(row: Row | None, change: Change, terms: Terms) -> Run | GiveUp | Skip:
    if row is None:
        return Run(first_claim(change, terms))
    age = compare(change, row)
    if age is Age.OLDER:
        return Skip(Outcome.STALE)
    if row.lease_until > terms.now:
        return Skip(Outcome.BUSY)
    if age is Age.NEWER:
        return Run(replace(first_claim(change, terms), order=max(change.order, row.order)))

    ours = replace(
        row,
        owner=terms.owner,
        revision=1,
        expiration=terms.expiration,
        order=max(change.order, row.order),
        looked_up=row.looked_up or change.order > row.order,
    )
    running = replace(ours, state=State.RUNNING, lease_until=terms.lease_until, updated=terms.now)
    if change.generation > row.generation:
        return Run(replace(running, generation=change.generation, attempts=1, checkpoint=None))
    if change.redriven_at > row.redriven_at and row.state is not State.DONE:
        return Run(replace(running, redriven_at=change.redriven_at, attempts=1))
    if row.finished:
        return Skip(Outcome.DUPLICATE, ours if change.order > row.order else None)
    if row.attempts >= terms.max_attempts:
        return GiveUp(running, _last_words(row))
    return Run(replace(running, attempts=row.attempts + 1))


def first_claim(change: Change, terms: Terms) -> Row:
    return Row(
        id=terms.row_id,
        owner=terms.owner,
        expiration=terms.expiration,
        lease_until=terms.lease_until,
        attempts=1,
        updated=terms.now,
        change=change.id,
        order=change.order,
        seen_at=max(terms.now, change.time or 0),
        removed=change.removed,
        etag=change.etag,
        version_id=change.version_id,
        modified=change.modified,
        looked_up=change.looked_up,
        generation=change.generation,
        redriven_at=change.redriven_at,
    )


def compare(change: Change, row: Row) -> Age:
    if change.looked_up:
        if holds(row, change):
            return Age.SAME
        # The key's current state is the newest there is, but a later event may be in charge of it.
        return Age.OLDER if change.order and change.order <= row.order else Age.NEWER
    if change.order == row.order:
        return Age.SAME
    return Age.NEWER if change.order > row.order else Age.OLDER


def holds(row: Row, current: Change) -> bool:
    """Whether the row is about the very state of the key that a look-up found."""
    if row.removed or current.removed:
        # One absence looks like the next, so only a removal after the row's run is news.
        return row.removed == current.removed and (current.time or 0) <= row.seen_at
    if row.version_id and current.version_id:
        return row.version_id == current.version_id
    if row.etag != current.etag or row.outcome in (Outcome.SUPERSEDED, Outcome.GONE):
        return False
    if row.modified is not None:
        return row.modified == current.modified
    # Events carry no modification time. These bytes were there before the row's first run began.
    return (current.modified or 0) <= row.seen_at


def sequencer_decides(row: Row, event_time: float | None) -> bool:
    """A looked-up row may be ahead of its sequencer, until an event is clearly later than it."""
    return not row.looked_up or row.seen_at < clearly_before(event_time)


def clearly_before(event_time: float | None) -> float:
    return (event_time or 0) - CLOCK_SKEW


def _last_words(row: Row) -> str:
    if row.state is State.FAILED and row.error:
        return row.error
    earlier = f" An earlier attempt failed with {row.error}" if row.error else ""
    return (
        "The last attempt ended without a result: it timed out, ran out of memory or crashed."
        + earlier
    )
