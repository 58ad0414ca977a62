"""The example DAG under `airflow dags test`, against moto's server. .ci/airflow runs this."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from moto.server import ThreadedMotoServer

from bucketwire import aws
from bucketwire.needs import Table
from bucketwire.testing import object_event
from bucketwire.testing.embedded import create
from examples.deployment import wait_until
from examples.triggers.handlers import aggregate

ROOT = Path(__file__).resolve().parents[2]
AIRFLOW = ROOT / ".envs" / "airflow" / "bin" / "airflow"
BUCKET, DAY = "sales", "2026-10-25"


@pytest.fixture
def ledger(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    aws.client("s3").create_bucket(Bucket=BUCKET)
    yield create(Table("ledger"))
    server.stop()


def arrive(region, units):
    key = f"extracts/{DAY}/{region}.csv"
    etag = aws.client("s3").put_object(Bucket=BUCKET, Key=key, Body=f"units\n{units}\n")["ETag"]
    assert aggregate.deliver(object_event(key, bucket=BUCKET, etag=etag)) == "processed"


def test_sensor_is_rescheduled_until_the_set_is_complete(ledger, tmp_path, monkeypatch):
    env = {
        **{name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
        "PYTHONPATH": str(ROOT),
        "PYTHONUNBUFFERED": "1",
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "examples" / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_VAR_SALES_BUCKET": BUCKET,
        "AIRFLOW_VAR_SALES_LEDGER": ledger,
    }
    monkeypatch.setenv("BUCKETWIRE_LEDGER_TABLE", ledger)
    subprocess.run([AIRFLOW, "db", "migrate"], env=env, check=True, timeout=300)
    arrive("amer", 1)
    arrive("apac", 20)

    def ask(query):
        with closing(sqlite3.connect(tmp_path / "airflow.db", timeout=30)) as database:
            return database.execute(query).fetchall()

    run = subprocess.Popen([AIRFLOW, "dags", "test", "regional_totals", DAY], env=env)
    try:
        wait_until(
            lambda: run.poll() is not None or ask("SELECT 1 FROM task_reschedule"),
            "the sensor to give up its slot",
            timeout=300,
        )
        assert ask("SELECT state FROM task_instance WHERE task_id = 'add_up'") == [(None,)]
        assert run.poll() is None
        arrive("emea", 300)
        assert run.wait(timeout=300) == 0
    finally:
        run.kill()
        run.wait()
    assert ask("SELECT state FROM dag_run") == [("success",)]
    assert ask("SELECT CAST(value AS TEXT) FROM xcom WHERE task_id = 'add_up'") == [("321",)]
