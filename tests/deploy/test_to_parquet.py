import io
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.deploy("to_parquet")

SAMPLE = Path(__file__).parents[2] / "examples/to_parquet/bucket/orders/web.jsonl"
PARTS = [f"lake/orders/day=2026-03-{day}/web.jsonl.parquet" for day in (16, 17)]


def test_upload_becomes_partitions_and_a_shorter_one_replaces_them(example):
    example.put("orders/web.jsonl", SAMPLE.read_bytes())
    example.wait_until(lambda: example.keys("lake/") == PARTS, "both parts")
    assert pq.read_table(io.BytesIO(example.get(PARTS[1]))).to_pylist() == [
        {"order": "00125", "quantity": 3, "price": Decimal("4.50"), "item": "Crème jug"}
    ]

    example.put("orders/web.jsonl", SAMPLE.read_bytes().splitlines()[0])
    example.wait_until(lambda: example.keys("lake/") == PARTS[:1], "the second part to go")
    assert pq.read_table(io.BytesIO(example.get(PARTS[0])))["order"].to_pylist() == ["00123"]
