"""Sends a handler the objects that are already in its bucket."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TextIO

from bucketwire.events.model import ObjectEvent
from bucketwire.ledger.row import digest
from bucketwire.operate.account import Account, plain_errors
from bucketwire.operate.batch_jobs import manifest_line
from bucketwire.operate.moments import Moment, at, span
from bucketwire.operate.queues import Pace
from bucketwire.operate.standing import Standing
from bucketwire.operate.sweep import Bookmark, Place, Sweep, narrowed
from bucketwire.operate.wiring import the_one, wirings_of


@dataclass(frozen=True, kw_only=True)
class Backfill:
    """Counts since `started`. The last five say how the selected objects stood beforehand."""

    handler: str
    started: datetime
    resumed: bool
    listed: int = 0
    sent: int = 0
    handled: int = 0
    in_progress: int = 0
    dead: int = 0
    never_handled: int = 0
    forgotten: int = 0


@plain_errors()
def backfill(
    stack: str,
    handler: str,
    *,
    prefix: str = "",
    since: Moment | None = None,
    until: Moment | None = None,
    rate: float = 100,
    force: bool = False,
    include_forgotten: bool = False,
    ignore_match: bool = False,
    restart: bool = False,
    dry_run: bool = False,
    write_manifest: TextIO | None = None,
    each: Callable[[ObjectEvent, str], object] = lambda obj, standing: None,
    progress: Callable[[Backfill], object] = lambda so_far: None,
    session: Any = None,
) -> Backfill:
    """Send the objects that `handler` has not finished with or, with `force`, all of them.

    The same call takes up where an interrupted one stopped. `each` gets every object that is to
    be sent, with its standing, and `progress` the counts after every page. With `write_manifest`
    nothing is sent, and that file gets a line for each object that S3 Batch Operations reads.
    """
    pace, (start, end) = Pace(rate), span(since, until)
    dry_run = dry_run or write_manifest is not None
    account = Account(session)
    wiring = the_one(wirings_of(account, stack), handler)
    prefix = narrowed(wiring, prefix, ignore_match=ignore_match)

    def found(obj: ObjectEvent, standing: Standing) -> None:
        each(obj, standing)
        if write_manifest:
            write_manifest.write(manifest_line(obj, versions=wiring.versions == "all"))

    # A message in progress may have been lost, and a second one does no harm.
    sends = {Standing.NEVER_HANDLED, Standing.IN_PROGRESS}
    sweep = Sweep(
        account=account,
        wiring=wiring,
        prefix=prefix,
        sends=sends | {Standing.FORGOTTEN} if include_forgotten else sends,
        pace=pace,
        force=force,
        dry_run=dry_run,
        each=found,
    )
    # Named by the times as given, so that "since two days ago" is the same backfill tomorrow.
    bookmark = Bookmark(account, wiring, digest(prefix, since, until, force, include_forgotten))
    saved = None if dry_run or restart else bookmark.read()
    place = saved or Place(started=time.time(), since=start, until=end)

    def reached(place: Place) -> Backfill:
        if not dry_run:
            bookmark.save(None if place.position is None else place)
        so_far = Backfill(
            handler=wiring.name, started=at(place.started), resumed=bool(saved), **place.counts
        )
        progress(so_far)
        return so_far

    # Saved before the first message, whose generation a resumed run must use again.
    report = reached(place)
    for step in sweep.steps(place):
        report = reached(step)
    return report
