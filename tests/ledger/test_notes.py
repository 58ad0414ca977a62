import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bucketwire import Defer, Reject
from bucketwire.ledger.memory import MemoryLedger
from bucketwire.ledger.notes import notes_in


def adding(name):
    return lambda note: {**(note or {}), name: True}


def test_a_note_is_made_changed_and_removed(ledger):
    notes = notes_in(ledger, "jobs")
    assert notes.get("k") is None
    assert notes.update("k", adding("é")) == {"é": True}
    assert notes.update("k", adding("b")) == notes.get("k") == {"é": True, "b": True}
    assert notes.update("k", lambda note: None) is None
    assert notes.get("k") is None
    assert notes.update("k", lambda note: {}) == notes.get("k") == {}


def test_a_change_made_in_place_is_stored(ledger):
    notes = notes_in(ledger, "jobs")
    notes.update("k", lambda note: {"files": []})
    notes.update("k", lambda note: note["files"].append("a") or note)
    assert notes.get("k") == {"files": ["a"]}


def test_any_text_is_kept_and_is_measured_as_utf_8(ledger):
    notes, note = notes_in(ledger, "jobs"), {"long": "日" * 100_000, "broken": "\ud800"}
    notes.update("k", lambda _: note)
    assert notes.get("k") == note
    assert notes_in(ledger, "job").get("k") is None


def test_a_change_runs_again_when_another_writer_gets_in_between(ledger):
    notes, given = notes_in(ledger, "jobs"), []

    def change(note):
        given.append(note)
        if len(given) == 1:
            notes.update("k", adding("theirs"))
        return adding("ours")(note)

    assert notes.update("k", change) == notes.get("k") == {"theirs": True, "ours": True}
    assert given == [None, {"theirs": True}]


def test_racing_writers_lose_nothing(ledger):
    notes, names = notes_in(ledger, "jobs"), list("abcdefgh")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: notes.update("k", adding(name)), names))
    assert sorted(notes.get("k")) == names


def test_a_writer_that_always_loses_the_race_defers(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    notes = notes_in(MemoryLedger(), "jobs")

    def always_overtaken(note):
        notes.update("k", lambda note: {"n": (note or {"n": 0})["n"] + 1})
        return {"n": -1}

    with pytest.raises(Defer, match="Too many writers"):
        notes.update("k", always_overtaken)


def test_a_change_that_changes_nothing_writes_nothing():
    ledger = MemoryLedger()
    notes = notes_in(ledger, "jobs")
    notes.update("k", adding("a"))
    before = dict(ledger._rows)
    notes.update("k", adding("a"))
    notes.update("absent", lambda note: None)
    assert ledger._rows == before


def test_an_expired_note_is_gone_though_the_table_still_has_it(monkeypatch):
    notes, start = notes_in(MemoryLedger(), "jobs", retention_days=1), time.time()
    notes.update("k", adding("old"))
    monkeypatch.setattr(time, "time", lambda: start + 86400 - 60)
    assert notes.get("k") == {"old": True}
    monkeypatch.setattr(time, "time", lambda: start + 86400 + 60)
    assert notes.get("k") is None
    assert notes.update("k", adding("new")) == {"new": True}


def test_a_note_too_large_for_the_table_is_rejected_and_the_old_one_stays(ledger):
    notes, largest = notes_in(ledger, "jobs"), {"text": "x" * 389_000}
    notes.update("k", lambda note: largest)
    with pytest.raises(Reject, match=r"'k' has 400,011 bytes; the limit is 390,000"):
        notes.update("k", lambda note: {"text": "x" * 400_000})
    assert notes.get("k") == largest
