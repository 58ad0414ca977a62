"""Each file in `events/` runs as the table in its README says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROW = re.compile(r"^\| `(\S+\.json)` \|.*\| `(\S+)` \| `?([^`|]*)`? \| `(\w+)` \|$", re.MULTILINE)
ROWS = ROW.findall((ROOT / "events/README.md").read_text())


def test_the_table_lists_every_file():
    assert sorted(row[0] for row in ROWS) == sorted(p.name for p in ROOT.glob("events/*.json"))


@pytest.mark.parametrize(("event", "handler", "body", "outcome"), ROWS, ids=[r[0] for r in ROWS])
def test_it_has_the_stated_outcome(bucketwire, monkeypatch, event, handler, body, outcome):
    monkeypatch.chdir(ROOT)
    content = ["--file", f"examples/{body}"] if body else []
    status, out, errors = bucketwire("invoke", f"examples.{handler}", f"events/{event}", *content)
    assert status == (outcome == "rejected"), out + errors
    assert outcome in out
