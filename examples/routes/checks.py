"""What must hold for the deployed `routes` stack, on AWS as on an emulator."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from examples.deployment import Deployment
from examples.routes import handlers

ROUTES = {
    "direct": handlers.direct,
    "queue": handlers.queue,
    "fan-out, first": handlers.first,
    "fan-out, second": handlers.second,
    "EventBridge": handlers.bridge,
}
# Decoded never or twice, this names another object.
AWKWARD = "dt=1/Mr. Mime + é 100%25.txt"


class CheckFailed(Exception):
    pass


class Probe:
    """Uploads for one handler, and reads back what it made of them."""

    def __init__(self, stack: Deployment, route: str) -> None:
        handler = ROUTES[route]
        self.stack = stack
        self.inbox = handler.filters[0].prefix
        self.outbox = handler.writes[0].prefix
        self.function = stack.outputs[f"{handler.name}Function"]
        self.queue = stack.outputs[f"{handler.name}Queue"]
        self.dead_letters = stack.outputs[f"{handler.name}DeadLetters"]

    def upload(self, name: str, words: int) -> None:
        self.stack.put(self.inbox + name, "word " * words)

    def event(self, name: str, words: int) -> dict[str, Any]:
        """Wait for the right count, and return the event that led to it."""

        def counted() -> dict[str, Any] | None:
            count = json.loads(self.stack.get(f"{self.outbox}{name}.json") or "{}")
            return count["event"] if count.get("words") == words else None

        return self.stack.wait_until(counted, f"a count of {words} in {self.outbox}{name}.json")

    def runs(self, name: str) -> int:
        """Each run leaves a version of its result."""
        s3, key = self.stack.client("s3"), f"{self.outbox}{name}.json"
        return len(s3.list_object_versions(Bucket=self.stack.bucket, Prefix=key)["Versions"])

    def deliver_again(self, event: dict[str, Any]) -> bool:
        """Whether the function settled the event, rather than ask for it to come again."""
        payload = json.dumps(event if "detail" in event else {"Records": [event]})
        reply = self.stack.client("lambda").invoke(FunctionName=self.function, Payload=payload)
        return "FunctionError" not in reply


def checks(stack: Deployment) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each check with its title. One that fails raises `CheckFailed` or `TimeoutError`."""
    probes = {route: Probe(stack, route) for route in ROUTES}
    inboxes = {probe.inbox: probe for probe in probes.values()}.values()
    _wait_for_the_wiring(list(probes.values()))
    for probe in inboxes:
        probe.upload(AWKWARD, 3)
        stack.put(f"{probe.inbox}poison.txt", b"\xff\xfe")
    for route, probe in probes.items():
        yield f"{route}: an awkward key is handled", partial(probe.event, AWKWARD, 3)
        yield f"{route}: a repeated event is skipped", partial(_repeat_is_skipped, probe)
        yield f"{route}: a poison file is dead-lettered", partial(_poison_is_dead, probe)
    yield "an overwrite is handled, and a late event is not", partial(_newest_wins, probes["queue"])


def _wait_for_the_wiring(probes: list[Probe]) -> None:
    """S3 takes a few minutes to act on new notifications, and drops events until then."""
    waiting = list(probes)

    def ready() -> bool:
        waiting[:] = [one for one in waiting if not one.stack.keys(f"{one.outbox}ready")]
        return not waiting

    for _ in range(12):
        for probe in {probe.inbox: probe for probe in waiting}.values():
            probe.upload("ready.txt", 1)
        try:
            probes[0].stack.wait_until(ready, timeout=30)
        except TimeoutError:
            continue
        return
    raise TimeoutError(f"Nothing came of uploads to {sorted({one.inbox for one in waiting})}.")


def _repeat_is_skipped(probe: Probe) -> None:
    _expect_no_run(probe, AWKWARD, probe.event(AWKWARD, 3), runs=1)


def _newest_wins(probe: Probe) -> None:
    probe.upload("edited.txt", 1)
    older = probe.event("edited.txt", 1)
    probe.upload("edited.txt", 2)
    probe.event("edited.txt", 2)
    _expect_no_run(probe, "edited.txt", older, runs=2)


def _expect_no_run(probe: Probe, name: str, event: dict[str, Any], *, runs: int) -> None:
    # The event is busy for as long as the run that wrote the result has yet to commit.
    probe.stack.wait_until(lambda: probe.deliver_again(event), "the event to be settled")
    if (found := probe.runs(name)) != runs:
        raise CheckFailed(f"The function ran {found} times for {name}, and not {runs}.")


def _poison_is_dead(probe: Probe) -> None:
    stack = probe.stack
    bodies = stack.wait_until(lambda: stack.messages(probe.dead_letters), "a dead letter")
    found = {(letter.get("subject"), letter.get("outcome")) for letter in map(json.loads, bodies)}
    if found != {(f"s3://{stack.bucket}/{probe.inbox}poison.txt", "rejected")}:
        raise CheckFailed(f"The dead letters are {bodies}.")
