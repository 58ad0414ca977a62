"""Times as operators give them."""

import time
from datetime import UTC, datetime, timedelta

from bucketwire.operate.account import OperateError

# A timedelta is that long ago, and a datetime without a zone is UTC.
Moment = datetime | timedelta


def span(since: Moment | None, until: Moment | None) -> tuple[float | None, float | None]:
    """Both as epoch seconds."""
    start, end = _seconds(since), _seconds(until)
    if start is not None and end is not None and start >= end:
        raise OperateError(f"--since ({spelled(start)}) is not before --until ({spelled(end)}).")
    return start, end


def at(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def spelled(seconds: float) -> str:
    return f"{at(seconds):%Y-%m-%dT%H:%M:%SZ}"


def _seconds(moment: Moment | None) -> float | None:
    if isinstance(moment, timedelta):
        return time.time() - moment.total_seconds()
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
