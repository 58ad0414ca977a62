"""The data lake from upload to Parquet. It needs Java, so only .ci/spark names this file."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from tests.deploy.loads import end_run, key_of, runs_for, subscribe, upload_samples
from tests.spark.local_spark import run_job

pytestmark = pytest.mark.deploy("data_lake")


def test_an_upload_becomes_parquet_and_a_broken_one_fails_alone(example, tmp_path):
    announced = subscribe(example, "spark-notices")
    keys = upload_samples(example, "data_lake", "raw/day=1/")
    runs = runs_for(example, keys.values())

    job = example.client("glue").get_job(JobName=example.outputs["JobName"])["Job"]
    location, script, mirror = (
        job["Command"]["ScriptLocation"],
        tmp_path / "job.py",
        tmp_path / "s3",
    )
    script.write_bytes(example.get(key_of(location), bucket=location.split("/")[2]))
    for key in example.keys("raw/") + example.keys("manifests/"):
        (mirror / key).parent.mkdir(parents=True, exist_ok=True)
        (mirror / key).write_bytes(example.get(key))
    for run in runs:
        run_job(run["Arguments"], example.bucket, mirror, script)
        report = key_of(run["Arguments"]["--report"])
        example.put(report, (mirror / report).read_bytes())
        end_run(example, run)

    wanted = {keys["orders.json"]: "loaded", keys["broken.json"]: "failed"}
    example.wait_until(lambda: announced() == wanted, "both notices")
    assert example.keys("loaded/") == ["loaded/raw/day=1/orders.json"]
    assert pq.read_table(mirror / "parquet").to_pylist() == [
        {
            "order_id": "00123",
            "placed_at": datetime(2026, 12, 1, 9, 15, tzinfo=UTC),
            "total": Decimal("19.90"),
            "items": [{"sku": "tea", "quantity": 2}],
            "day": 1,
        },
        {
            "order_id": "00124",
            "placed_at": datetime(2026, 12, 1, 10, 40, 30, tzinfo=UTC),
            "total": Decimal(250),
            "items": [{"sku": "pot", "quantity": 1}, {"sku": "cup", "quantity": 6}],
            "day": 1,
        },
    ]
