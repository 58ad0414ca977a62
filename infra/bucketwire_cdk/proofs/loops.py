"""Follows what each handler writes and deletes to the handlers that it starts."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import eq

from bucketwire.events.model import Kind
from bucketwire.keys import Keys
from bucketwire_cdk.proofs.keysets import all_shared, example, shared, within

SameBucket = Callable[[str, str], bool]


@dataclass(frozen=True)
class Actor:
    """Anything that a bucket starts or that changes a bucket.

    `writes` and `deletes` pair a bucket with keys. `follows` names the actors after which this
    one runs by some way other than a bucket, such as a reply on a queue.
    """

    name: str
    bucket: str
    filters: tuple[Keys, ...] = ()
    kinds: frozenset[Kind] = frozenset()
    writes: tuple[tuple[str, Keys], ...] = ()
    deletes: tuple[tuple[str, Keys], ...] = ()
    follows: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Step:
    """`source` starts `target`: by a change to `key`, or else because `target` follows it."""

    source: Actor
    target: Actor
    verb: str = ""
    bucket: str = ""
    key: str = ""

    def __str__(self) -> str:
        if not self.verb:
            return f"{self.source.name} leads to {self.target.name}"
        return (
            f"{self.source.name} {self.verb} {self.key!r} in {self.bucket}, "
            f"which triggers {self.target.name}"
        )


def _step(source: Actor, target: Actor, same: SameBucket) -> Step | None:
    changes = ((Kind.CREATED, "writes", source.writes), (Kind.REMOVED, "deletes", source.deletes))
    for kind, verb, places in changes:
        if kind in target.kinds:
            for bucket, keys in places:
                if same(bucket, target.bucket) and (both := all_shared([keys], target.filters)):
                    return Step(source, target, verb, bucket, example(both[0]))
    return Step(source, target) if source.name in target.follows else None


def _shortest_loop(start: str, steps: dict[str, list[Step]]) -> list[Step]:
    paths = deque([step] for step in steps[start])
    seen = set()
    while paths:
        path = paths.popleft()
        end = path[-1].target.name
        if end == start:
            return path
        if end not in seen:
            seen.add(end)
            paths.extend([*path, step] for step in steps[end])
    return []


def loops(actors: Sequence[Actor], same: SameBucket = eq) -> Iterator[list[Step]]:
    """Enough shortest loops to name every actor that can start itself again."""
    steps = {
        source.name: [step for target in actors if (step := _step(source, target, same))]
        for source in actors
    }
    named: set[str] = set()
    for actor in actors:
        if actor.name not in named and (loop := _shortest_loop(actor.name, steps)):
            named.update(step.source.name for step in loop)
            yield loop


def lost_inputs(actors: Sequence[Actor], same: SameBucket = eq) -> Iterator[Step]:
    """Each actor that may delete an object before another, which it starts, has read it."""
    for source in actors:
        for target in actors:
            if target is source or target.name in source.follows:
                continue
            at_risk = [
                (bucket, both)
                for bucket, keys in source.deletes
                for wanted in target.filters
                if same(bucket, target.bucket) and (both := shared(keys, wanted))
                if not _takes_back(source, bucket, both)
            ]
            if at_risk and target.kinds - {Kind.REMOVED}:
                yield Step(source, target, "deletes", at_risk[0][0], example(at_risk[0][1]))


def _takes_back(actor: Actor, bucket: str, keys: Keys) -> bool:
    """To delete one's own output takes no more from its readers than to overwrite it."""
    return any(place == bucket and within(keys, written) for place, written in actor.writes)


def refusals(actors: Sequence[Actor]) -> list[str]:
    return [
        f"Loop: {'; '.join(map(str, loop))}. Break it with another prefix or suffix for a filter, "
        "writes or deletes, or send the output elsewhere with output_bucket=."
        for loop in loops(actors)
    ] + [
        f"{step.source.name} deletes {step.key!r} in {step.bucket}, which {step.target.name} may "
        "have yet to read. Narrow its deletes, or let a lifecycle rule expire the object. If it "
        "runs only after the other has finished, say so with follows=[...]."
        for step in lost_inputs(actors)
    ]


def doubts(actors: Sequence[Actor], maybe_same: SameBucket) -> list[str]:
    """The faults that would be there if buckets whose names are unknown turn out to be one."""
    faults = [("a loop", loop) for loop in loops(actors, maybe_same)]
    faults += [("a lost input", [step]) for step in lost_inputs(actors, maybe_same)]
    return [
        f"Could not check for {fault}: a bucket's name is an unresolved token. "
        f"If {' and '.join(pairs)}, then {'; '.join(map(str, steps))}."
        for fault, steps in faults
        if (
            pairs := [
                f"{step.bucket} is {step.target.bucket}"
                for step in steps
                if step.verb and step.bucket != step.target.bucket
            ]
        )
    ]
