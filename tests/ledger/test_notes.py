import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bucketwire import Defer, Notes, Reject
from bucketwire.ledger.memory import MemoryLedger


def adding(name):
    return lambda note: {**(note or {}), name: True}


def test_a_note_is_made_changed_and_removed(ledger):
    notes = Notes("jobs", ledger=ledger)
    assert notes.get("k") is None
    assert notes.update("k", adding("é")) == {"é": True}
    assert notes.update("k", adding("b")) == notes.get("k") == {"é": True, "b": True}
    assert notes.update("k", lambda note: None) is None
    assert notes.get("k") is None
    assert notes.update("k", lambda note: {}) == notes.get("k") == {}


def test_a_change_made_in_place_is_stored(ledger):
    notes = Notes("jobs", ledger=ledger)
    notes.update("k", lambda note: {"files": []})
    notes.update("k", lambda note: note["files"].append("a") or note)
    assert notes.get("k") == {"files": ["a"]}


def test_a_scan_gives_the_living_notes_of_one_name(ledger):
    notes = Notes("job", ledger=ledger)
    for key in ("a", "b#c", "removed"):
        notes.update(key, adding(key))
    notes.update("removed", lambda note: None)
    Notes("jobs", ledger=ledger).update("a", adding("other"))
    assert dict(notes.scan()) == {"a": {"a": True}, "b#c": {"b#c": True}}


def test_a_change_runs_again_when_another_writer_gets_in_between(ledger):
    notes, given = Notes("jobs", ledger=ledger), []

    def change(note):
        given.append(note)
        if len(given) == 1:
            notes.update("k", adding("theirs"))
        return adding("ours")(note)

    assert notes.update("k", change) == notes.get("k") == {"theirs": True, "ours": True}
    assert given == [None, {"theirs": True}]


def test_racing_writers_lose_nothing(ledger):
    notes, names = Notes("jobs", ledger=ledger), list("abcdefgh")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: notes.update("k", adding(name)), names))
    assert sorted(notes.get("k")) == names


def test_a_writer_that_always_loses_the_race_defers(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    notes = Notes("jobs", ledger=MemoryLedger())

    def always_overtaken(note):
        notes.update("k", lambda note: {"n": (note or {"n": 0})["n"] + 1})
        return {"n": -1}

    with pytest.raises(Defer, match="Too many writers"):
        notes.update("k", always_overtaken)


def test_a_change_that_changes_nothing_writes_nothing():
    ledger = MemoryLedger()
    notes = Notes("jobs", ledger=ledger)
    notes.update("k", adding("a"))
    before = list(ledger.scan(""))
    notes.update("k", adding("a"))
    notes.update("absent", lambda note: None)
    assert list(ledger.scan("")) == before


def test_an_expired_note_is_gone_though_the_table_still_has_it(monkeypatch):
    notes, start = Notes("jobs", retention_days=1, ledger=MemoryLedger()), time.time()
    notes.update("k", adding("old"))
    monkeypatch.setattr(time, "time", lambda: start + 86400 - 60)
    assert notes.get("k") == {"old": True}
    monkeypatch.setattr(time, "time", lambda: start + 86400 + 60)
    assert (notes.get("k"), list(notes.scan())) == (None, [])
    assert notes.update("k", adding("new")) == {"new": True}


def test_a_note_too_large_for_the_table_is_rejected_and_the_old_one_stays(ledger):
    notes, largest = Notes("jobs", ledger=ledger), {"text": "x" * 389_000}
    notes.update("k", lambda note: largest)
    with pytest.raises(Reject, match=r"'k' has 400,011 bytes; the limit is 390,000"):
        notes.update("k", lambda note: {"text": "x" * 400_000})
    assert notes.get("k") == largest
