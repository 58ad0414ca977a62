"""Runs and checks one history, and tells a person what went wrong in it."""

import time
from collections import Counter

from tests.simulation.broken import patched_out
from tests.simulation.checker import violations
from tests.simulation.world import simulate


def trial(seed: int, without: str | None = None, steps: int = 40) -> tuple[Counter, str | None]:
    """What the history held and, if it broke the promise, its last `steps` for that key."""
    began = time.process_time()
    try:
        with patched_out(without):
            history = simulate(seed)
        found = violations(history)
    except Exception as error:
        error.add_note(f"Seed {seed}")
        raise
    history.counts.update({"histories": 1, "seconds of CPU": time.process_time() - began})
    if not found:
        return history.counts, None
    first = found[0]
    trace = [
        f"{when:10.3f}  {key}  " + " ".join(str(word) for word in words if word is not None)
        for when, key, *words in history.trace
        if first.key in (None, key) and when <= first.time
    ]
    flags = f"--seed {seed}" + (f" --without {without}" if without else "")
    lines = [
        f"Seed {seed}: {first.rule}. {first.detail}",
        str(history.scenario),
        *trace[-steps:],
        f"Replay it with: python -m tests.simulation {flags}",
    ]
    return history.counts, "\n".join(lines)
