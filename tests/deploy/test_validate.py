import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.deploy("validate")

SAMPLES = Path(__file__).parents[2] / "examples/validate/bucket/uploads"
REPORT = "quarantine/tuesday.csv.report.json"


def test_good_file_goes_on_and_a_bad_one_waits_in_quarantine_until_mended(example):
    for file in SAMPLES.iterdir():
        example.put(f"uploads/{file.name}", file.read_bytes())
    report = json.loads(example.wait_until(lambda: example.get(REPORT), "the report"))
    assert [problem["line"] for problem in report["problems"]] == [3, 4, 4]
    good = example.wait_until(lambda: example.get("valid/monday.jsonl"), "the good file")
    assert good == (SAMPLES / "monday.jsonl").read_bytes()

    example.put("uploads/tuesday.csv", "order,quantity,price\n00125,3,4.50\n")
    example.wait_until(lambda: not example.keys("quarantine/"), "the quarantine to empty")
    assert example.keys("valid/") == ["valid/monday.jsonl", "valid/tuesday.csv"]
