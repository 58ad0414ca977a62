"""Waits for a day's regional extracts, and then adds them up.

The gate `aggregate` of examples/triggers records each arrival. The Airflow variables
`sales_bucket` and `sales_ledger` hold that stack's outputs BucketName and LedgerTable.
"""

import boto3
import pendulum
from airflow.sdk import PokeReturnValue, Variable, dag, task

from bucketwire import read_records
from examples.triggers.handlers import aggregate


@dag(schedule="@daily", start_date=pendulum.datetime(2026, 1, 1, tz="UTC"), catchup=False)
def regional_totals():
    @task.sensor(mode="reschedule", poke_interval=5, exponential_backoff=True, max_wait=300)
    def extracts(ds: str | None = None) -> PokeReturnValue:
        status = aggregate.status(
            {"date": ds}, bucket=Variable.get("sales_bucket"), table=Variable.get("sales_ledger")
        )
        print(f"Missing: {', '.join(status.missing) or 'nothing'}")
        return PokeReturnValue(is_done=status.complete, xcom_value=list(status.keys.values()))

    @task
    def add_up(keys: list[str]) -> int:
        s3, bucket = boto3.client("s3"), Variable.get("sales_bucket")
        files = (s3.get_object(Bucket=bucket, Key=key)["Body"] for key in keys)
        units = sum(int(row["units"]) for file in files for row in read_records(file, "csv"))
        print(f"Units sold: {units}")
        return units

    add_up(extracts())


regional_totals()
