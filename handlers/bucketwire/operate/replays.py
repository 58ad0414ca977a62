"""Sends a stretch of an EventBridge archive to chosen handlers again."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from bucketwire.operate.account import Account, OperateError, plain_errors
from bucketwire.operate.moments import Moment, at, span
from bucketwire.operate.standing import Memory, refuse_forgotten
from bucketwire.operate.wiring import Wiring, chosen, wirings_of

_ENDED = ("COMPLETED", "CANCELLED", "FAILED")
_POLL_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Replay:
    """`state` is EventBridge's. After a dry run there is neither it nor a `name`."""

    handlers: tuple[str, ...]
    archive: str
    rules: tuple[str, ...]
    since: datetime
    until: datetime
    name: str | None = None
    state: str | None = None
    reason: str | None = None
    reached: datetime | None = None


@plain_errors()
def replay(
    stack: str,
    handlers: str | Iterable[str],
    *,
    since: Moment,
    until: Moment | None = None,
    archive: str | None = None,
    include_forgotten: bool = False,
    wait: bool = True,
    dry_run: bool = False,
    progress: Callable[[list[Replay]], object] = lambda replays: None,
    session: Any = None,
) -> list[Replay]:
    """Start one replay for each archive. `archive` names one to use instead of the routes' own."""
    start, end = span(since, timedelta() if until is None else until)
    assert start is not None
    assert end is not None
    if not (names := [handlers] if isinstance(handlers, str) else list(handlers)):
        raise OperateError("Name the handlers that are to get the events.")
    account = Account(session)
    events = account.client("events")
    given = events.describe_archive(ArchiveName=archive.rpartition("/")[2]) if archive else None
    by_source = defaultdict(list)
    for wiring in chosen(wirings_of(account, stack), names):
        by_source[_archive(wiring, given), wiring.bus].append(wiring)
        if not include_forgotten:
            remedy = "Pass --include-forgotten, or give a later --since."
            refuse_forgotten(Memory(account, wiring), wiring, start, remedy)

    replays = []
    for (source, bus), wirings in by_source.items():
        one = Replay(
            handlers=tuple(wiring.name for wiring in wirings),
            archive=source,
            rules=tuple(str(wiring.rule) for wiring in wirings),
            since=at(start),
            until=at(end),
        )
        replays.append(one if dry_run else _started(events, one, str(bus)))
    while wait and not dry_run:
        replays = [_refreshed(events, one) for one in replays]
        progress(replays)
        if all(one.state in _ENDED for one in replays):
            break
        time.sleep(_POLL_SECONDS)
    return replays


def _archive(wiring: Wiring, given: dict[str, Any] | None) -> str:
    if not (wiring.rule and wiring.bus):
        raise OperateError(
            f"{wiring.name} is wired by {wiring.route}, and only an event_bridge route has events "
            "to replay. Use backfill with --since and --until."
        )
    if given and given["EventSourceArn"] != wiring.bus:
        raise OperateError(
            f"Archive {given['ArchiveName']!r} replays only to {given['EventSourceArn']}, and the "
            f"rule of {wiring.name} is on {wiring.bus}."
        )
    if not (source := given["ArchiveArn"] if given else wiring.archive):
        raise OperateError(
            f"The route of {wiring.name} keeps no archive. Name another with --archive, or use "
            "backfill with --since and --until."
        )
    return str(source)


def _started(events: Any, one: Replay, bus: str) -> Replay:
    name = f"bucketwire-{uuid4().hex}"
    reply = events.start_replay(
        ReplayName=name,
        Description=f"To {', '.join(one.handlers)}"[:512],
        EventSourceArn=one.archive,
        EventStartTime=one.since,
        EventEndTime=one.until,
        # Without FilterArns, every rule on the bus would get the events.
        Destination={"Arn": bus, "FilterArns": list(one.rules)},
    )
    return replace(one, name=name, state=reply["State"])


def _refreshed(events: Any, one: Replay) -> Replay:
    reply = events.describe_replay(ReplayName=one.name)
    reached = reply.get("EventLastReplayedTime")
    return replace(one, state=reply["State"], reason=reply.get("StateReason"), reached=reached)
