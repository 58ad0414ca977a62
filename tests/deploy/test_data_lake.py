"""The test plays Glue here. data_lake_on_spark.py runs the job's script as well."""

import json

import pytest

from tests.deploy.loads import end_run, key_of, runs_for, subscribe, upload_samples

pytestmark = pytest.mark.deploy("data_lake")


def test_uploads_are_checked_and_launched_and_each_files_outcome_recorded(example):
    announced = subscribe(example, "data-lake-notices")
    keys = upload_samples(example, "data_lake", "raw/a b+c/")
    good, bad = keys["orders.json"], keys["broken.json"]

    for run in runs_for(example, keys.values()):
        assert run["Arguments"]["--output"] == f"s3://{example.bucket}/parquet/"
        report = {"failed": {f"s3://{example.bucket}/{bad}": "line 2"}}
        example.put(key_of(run["Arguments"]["--report"]), json.dumps(report))
        end_run(example, run)

    example.wait_until(lambda: announced() == {good: "loaded", bad: "failed"}, "both notices")
    assert example.keys("loaded/raw/a b+c/") == [f"loaded/{good}"]
    example.wait_until(lambda: example.get("valid/a b+c/orders.json"), "the valid copy")
    report = example.wait_until(
        lambda: example.get("quarantine/a b+c/broken.json.report.json"), "the report"
    )
    assert "unknown" in report.decode()
