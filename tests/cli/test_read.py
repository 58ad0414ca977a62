import gzip
import io
import json
import os
import pty
import sys
from datetime import date

import pyarrow as pa
import pytest
from pyarrow import parquet


@pytest.fixture
def run(bucketwire, monkeypatch, tmp_path):
    def run(*arguments, stdin=b""):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return bucketwire("read", *arguments)

    return run


def test_file_is_printed_as_json_lines(run, tmp_path):
    (tmp_path / "a.csv").write_bytes("Report\nID\tName\n007\tZoë\n".encode("cp1252"))
    options = ["--columns", "id, name", "--encoding", "cp1252", "--delimiter", "\\t"]
    assert run("a.csv", *options) == (0, '{"id":"007","name":"Zoë"}\n', "")


def test_standard_input_is_read_and_numbers_stay_exact(run):
    numbers = ["18446744073709551617", "0.10000000000000000001"]
    data = gzip.compress(f'{{"R":[{",".join(numbers)}]}}'.encode())
    code, out, _ = run("-", "--format", "json", "--records-at", "R", "--decimals", stdin=data)
    assert (code, out.split()) == (0, numbers)


def test_bad_record_stops_with_one_line_or_is_set_aside(run):
    data = b"a,b\n1,2\n\x1b[2J\n3,4\n"
    code, out, err = run("-", "--format", "csv", stdin=data)
    assert (code, out.count("\n"), err.count("\n")) == (1, 1, 1)
    assert "standard input line 3: 1 field" in err
    code, out, err = run("-", "--format", "csv", "--on-error", "set-aside", stdin=data)
    assert (code, out.count("\n")) == (0, 2)
    assert err.endswith("Set aside: \\x1b[2J\n")


def test_missing_file_is_one_line(run):
    assert run("no.csv") == (1, "", "bucketwire: no.csv: No such file or directory.\n")


def test_parquet_values_that_json_lacks_become_strings(run, tmp_path):
    row = {"f": [float("nan"), float("-inf"), None], "d": date(2026, 1, 2), "b": b"\xff"}
    parquet.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    expected = {"f": ["NaN", "-Infinity", None], "d": "2026-01-02", "b": "/w=="}
    assert json.loads(run("a.parquet")[1]) == expected


def test_control_characters_do_not_reach_a_terminal(run, monkeypatch):
    screen, device = pty.openpty()
    with os.fdopen(device, "w") as terminal, os.fdopen(screen, "rb", 0) as shown:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", terminal)
            run("-", "--format", "text", stdin="\x9b2J\x1bé".encode())
        terminal.flush()
        assert shown.readline().decode().strip() == '"\\u009b2J\\u001bé"'
