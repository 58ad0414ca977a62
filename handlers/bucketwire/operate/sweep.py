"""Walks a bucket, and sends a handler what its ledger lacks. It holds one page at a time."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace

from bucketwire.events.model import ObjectEvent
from bucketwire.events.traits import backfill_request
from bucketwire.ledger.dynamo import DynamoLedger
from bucketwire.ledger.notes import notes_in
from bucketwire.operate import listing, queues
from bucketwire.operate.account import Account, OperateError
from bucketwire.operate.standing import Memory, Standing
from bucketwire.operate.wiring import Wiring, unlisted

FORMAT = 1
_SENDERS = 8


@dataclass(frozen=True, kw_only=True)
class Place:
    """How far a sweep has come. Field names are stored, and times are epoch seconds."""

    started: float
    since: float | None = None
    until: float | None = None
    position: listing.Position | None = field(default_factory=dict)  # None once it has ended.
    counts: dict[str, int] = field(default_factory=dict)


class Bookmark:
    """A sweep's place, kept in the ledger table so that any machine can take it up."""

    def __init__(self, account: Account, wiring: Wiring, sweep: str) -> None:
        ledger = DynamoLedger(account.client("dynamodb"), wiring.table)
        # No handler's name has a colon, so these are apart from any handler's notes.
        self._notes = notes_in(ledger, "bucketwire:sweeps")
        self._key = f"{wiring.name}/{wiring.bucket}/{sweep}"

    def read(self) -> Place | None:
        if (note := self._notes.get(self._key)) is None:
            return None
        if (found := note.pop("format")) != FORMAT:
            raise OperateError(
                f"The saved place of {self._key} has format {found}, and this release reads format "
                f"{FORMAT}. Upgrade bucketwire."
            )
        return Place(**note)

    def save(self, place: Place | None) -> None:
        note = {"format": FORMAT, **asdict(place)} if place else None
        self._notes.update(self._key, lambda _: note)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    account: Account
    wiring: Wiring
    prefix: str
    sends: Collection[Standing]
    pace: queues.Pace
    force: bool = False
    dry_run: bool = False
    each: Callable[[ObjectEvent, Standing], object] = lambda obj, standing: None

    def steps(self, place: Place) -> Iterator[Place]:
        """Yields the place after each page, once SQS has all of that page's messages."""
        assert place.position is not None
        memory = Memory(self.account, self.wiring)
        pages = listing.pages(
            self.account.client("s3"),
            self.wiring.bucket,
            self.prefix,
            versions=self.wiring.versions == "all",
            # At a low rate, a full page would put the next saved place a long way off.
            size=1000 if self.dry_run else int(min(1000, max(100, 10 * self.pace.rate))),
            position=place.position,
        )
        for page, position in pages:
            objects = [obj for obj in page if self._selects(obj, place)]
            counts, bodies = Counter(place.counts), []
            for obj, row in zip(objects, memory.rows(objects), strict=True):
                standing, generation = memory.standing(obj, row), self._generation(obj, place)
                counts[standing.value] += 1
                if generation or standing in self.sends:
                    bodies.append(json.dumps(backfill_request(obj, generation)))
                    self.each(obj, standing)
            if not self.dry_run:
                self._send(bodies)
            counts.update(listed=len(page), sent=len(bodies))
            place = replace(place, position=position, counts=dict(counts))
            yield place

    def _selects(self, obj: ObjectEvent, place: Place) -> bool:
        modified = _modified(obj)
        early = place.since is not None and modified < place.since
        late = place.until is not None and modified >= place.until
        return not (early or late or self.wiring.why_not(obj.key, obj.size))

    def _generation(self, obj: ObjectEvent, place: Place) -> int:
        """What was uploaded after the start has met the mended handler, and needs no rerun."""
        return int(place.started * 1000) if self.force and _modified(obj) <= place.started else 0

    def _send(self, bodies: Sequence[str]) -> None:
        sqs = self.account.client("sqs")
        url, calls = self.wiring.queue_url, []
        pool = ThreadPoolExecutor(_SENDERS)
        try:
            for start in range(0, len(bodies), self.pace.step):
                batch = bodies[start : start + self.pace.step]
                self.pace.wait_for(len(batch))
                calls.append(pool.submit(queues.send, sqs, url, batch))
            errors = [error for call in calls for error in call.result().values()]
        finally:
            pool.shutdown(cancel_futures=True)
        if errors:
            raise OperateError(
                f"The queue of {self.wiring.name} refused {len(errors)} messages: "
                f"{errors[0].rstrip('.')}. Running this again goes on from here."
            )


def _modified(obj: ObjectEvent) -> float:
    assert obj.time is not None
    return obj.time.timestamp()


def narrowed(wiring: Wiring, prefix: str, *, ignore_match: bool) -> str:
    """The prefix to list, once it is clear that the handler can be given existing objects."""
    if "created" not in wiring.kinds:
        raise OperateError(f"{wiring.name} does not handle uploads, so it has no use for objects.")
    if (unknown := unlisted(wiring.match)) and not ignore_match:
        raise OperateError(
            f"The rule of {wiring.name} matches on {unknown[0]}, which a listing does not tell. "
            "Pass --ignore-match to send objects whoever uploaded them, and however."
        )
    shorter, longer = sorted((prefix, wiring.filters[0].prefix), key=len)
    if not longer.startswith(shorter):
        raise OperateError(
            f"{wiring.name} takes only keys that start with {wiring.filters[0].prefix!r}, so "
            f"nothing under {prefix!r}. Give --prefix from the start of the key."
        )
    return longer
