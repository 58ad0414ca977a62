import json
import subprocess
import sys
import time

import pytest

HANDLERS = """
from bucketwire import Reject, on_object
from bucketwire.needs import Table

rows = Table("rows")

@on_object(prefix="in/", kinds=("created", "removed"), writes="up/", deletes="up/")
def shout(obj):
    if obj.event.kind == "removed":
        return obj.delete(f"up/{obj.relative_key}")
    if obj.read() == b"bad":
        raise ValueError("bad \\x1b[2J file")
    obj.write(f"up/{obj.relative_key}", obj.read().upper())

@on_object(prefix="in/", writes=("../", "/"))
def escape(obj):
    obj.write("../../escaped", "")
    obj.write("/rooted", "")

@on_object(writes="")
def mirror(obj):
    obj.copy_to(obj.key)

@on_object(needs=[rows])
def load(obj):
    rows.client.put_item(TableName=rows.address, Item={"id": {"S": obj.key}, "n": {"N": "1.5"}})

def undecorated(obj): ...
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(HANDLERS)
    (tmp_path / "files/in").mkdir(parents=True)
    (tmp_path / "files/in/[bold]a + é.txt").write_text("hi")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    sys.modules.pop("mine", None)


def saved(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("via", ["direct", "queue", "fan-out", "event-bridge"])
def test_run_saves_what_was_written_and_skips_repeats(bucketwire, project, via):
    status, out, _ = bucketwire("run", "mine:shout", "files", "--out", "o", "--via", via, "--chaos")
    assert status == 0
    assert "in/[bold]a + é.txt  processed, duplicate" in out
    assert saved(project / "o") == {"up/[bold]a + é.txt": "HI"}


def test_a_failure_is_shown_as_text_and_sets_the_status(bucketwire, project):
    (project / "files/in/x\x1b[31m").write_text("bad")
    status, out, err = bucketwire("run", "mine:shout", "files")
    assert status == 1
    assert "1 processed, 1 failed." in out
    assert 'mine.py", line' in err
    assert "\x1b" not in out + err


def test_no_key_is_saved_outside_the_output_folder(bucketwire, project):
    assert bucketwire("run", "mine:escape", "files", "--out", "deep/o")[0] == 0
    assert saved(project / "deep").keys() == {"o/%2E%2E/%2E%2E/escaped", "o/%2F/rooted"}


def test_output_inside_the_folder_is_not_taken_for_input(bucketwire, project):
    for _ in range(2):
        arguments = ("mine:mirror", "files", "--out", "files/o", "--output-bucket")
        assert "1 processed." in bucketwire("run", *arguments)[1]


def test_needed_tables_are_created_and_saved(bucketwire, project):
    assert bucketwire("run", "mine:load", "files")[0] == 0
    assert json.loads(saved(project / "out")["tables/rows.jsonl"]) == {
        "id": "in/[bold]a + é.txt",
        "n": 1.5,
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("mine", "files"), "Write MODULE:HANDLER"),
        (("absent:x", "files"), "no module 'absent'"),
        (("mine:absent", "files"), "It has: shout, escape"),
        (("mine:undecorated", "files"), "Decorate it"),
        (("mine:shout", "absent"), "absent is not a folder"),
        (("mine:shout", "files", "--out", "files"), "both the bucket and --out"),
    ],
)
def test_a_mistake_gets_one_line(bucketwire, project, arguments, words):
    status, _, err = bucketwire("run", *arguments)
    assert (status, err.count("\n")) == (1, 1)
    assert words in err


def test_watch_follows_files_as_they_appear_change_and_go(project):
    def becomes(expected):
        give_up = time.monotonic() + 90
        while saved(project / "out") != expected:
            assert time.monotonic() < give_up, saved(project / "out")
            time.sleep(0.05)

    first = project / "files/in/[bold]a + é.txt"
    command = [sys.executable, "-m", "bucketwire", "run", "mine:shout", "files", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Watching") for line in process.stdout)
            first.write_text("changed")
            (project / "files/in/b").write_text("new")
            becomes({"up/[bold]a + é.txt": "CHANGED", "up/b": "NEW"})
            first.unlink()
            becomes({"up/b": "NEW"})
        finally:
            process.terminate()


@pytest.mark.parametrize(
    "via", ["direct", "fan-out", "event-bridge", "retry-queue", "batch-operations"]
)
def test_a_written_event_parses_and_invokes_with_any_body(bucketwire, project, via):
    (project / "event.json").write_text(bucketwire("event", "in/a+b c", "--via", via)[1])
    assert json.loads(bucketwire("parse", "event.json")[1])["key"] == "in/a+b c"
    (project / "body").write_text("text")
    status, out, _ = bucketwire(
        "invoke", "mine:shout", "event.json", "--file", "body", "--out", "o"
    )
    assert (status, saved(project / "o")) == (0, {"up/a+b c": "TEXT"})
    assert "Wrote up/a+b c" in out


def test_invoke_and_parse_say_what_is_wrong_with_an_event(bucketwire, project):
    (project / "event.json").write_text('{"hello": 1}')
    for command in (["invoke", "mine:shout"], ["parse"]):
        status, out, err = bucketwire(*command, "event.json")
        assert status == 1
        assert "found an object with the fields ['hello']" in out + err
