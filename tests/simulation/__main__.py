"""Runs histories from consecutive seeds, and stops at the first that breaks the promise."""

import argparse
import os
import sys
from collections import Counter
from functools import partial
from multiprocessing import Pool

from tests.simulation.broken import BROKEN
from tests.simulation.trial import trial

_SEEDS_PER_ROUND = 1000


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--events", type=int, default=10_000, help="stop after this many")
    parser.add_argument("--seed", type=int, help="replay one history, and trace a failure in full")
    parser.add_argument("--without", choices=BROKEN, help="patch a safeguard out of the engine")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes to use")
    options = parser.parse_args()
    if options.seed is not None:
        counts, failure = trial(options.seed, options.without, steps=sys.maxsize)
    else:
        counts, failure = _search(options.events, options.without, options.jobs)
    if failure:
        print(failure)
        return 1
    for name in sorted(counts, key=str.lower):
        print(f"{counts[name]:12,.0f}  {name}")
    print("No violation.")
    return 0


def _search(events, without, jobs):
    """Results are taken in the order of their seeds, so `jobs` changes nothing but the time."""
    total, first = Counter(), 0
    with Pool(jobs) as pool:
        while True:
            seeds = range(first, first + _SEEDS_PER_ROUND)
            for counts, failure in pool.imap(partial(trial, without=without), seeds, chunksize=20):
                total.update(counts)
                if failure or total["events"] >= events:
                    return total, failure
            first = seeds.stop
            print(f"{total['events']:,} events", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
