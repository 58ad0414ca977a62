from decimal import Decimal
from pathlib import Path

import pytest

pytestmark = pytest.mark.deploy("csv_to_dynamodb")

SAMPLES = Path(__file__).parents[2] / "examples/csv_to_dynamodb/bucket/sales"


def test_files_in_two_spellings_load_into_the_table(example):
    for file in SAMPLES.iterdir():
        example.put(f"sales/{file.name}", file.read_bytes())
    example.wait_until(lambda: len(example.keys("loaded/")) == 2, "both receipts")

    items = example.client("dynamodb").scan(TableName=example.outputs["TableName"])["Items"]
    sales = {
        (item["shop"]["S"], item["sale"]["S"]): (item["day"]["S"], Decimal(item["total"]["N"]))
        for item in items
    }
    assert len(sales) == 5
    assert sales["Köln", "00123"] == sales["Leeds", "00123"] == ("2026-03-02", Decimal("39.98"))
