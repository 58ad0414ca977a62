import gzip
import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from bucketwire.errors import DecodeError
from bucketwire.records import read_records

ROWS = [{"n": 2**62 + n, "d": date(2026, 1, 2), "p": Decimal("1.10")} for n in range(3000)]


def written(table, **options):
    parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


DATA = written(pa.Table.from_pylist(ROWS), row_group_size=1400)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_rows_keep_their_types(pack):
    assert list(read_records(io.BytesIO(pack(DATA)), filename="a.snappy.parquet")) == ROWS


def test_reading_resumes_within_a_row_group():
    *batches, _ = read_records(io.BytesIO(DATA), "parquet").batches(650)
    assert [batch.position["offset"] for batch in batches] == [0, 0, 1, 1]
    for n, batch in enumerate(batches, 1):
        rest = read_records(io.BytesIO(DATA), "parquet", start=batch.position)
        assert list(rest) == ROWS[650 * n :]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA[:-9], {}, "unreadable as Parquet"),
        (DATA[:4] + b"\xff" * 50 + DATA[54:], {}, "unreadable as Parquet"),
        (written(pa.table([[1], [2]], names=["a", "a"])), {}, "several columns are named 'a'"),
        (DATA, {"max_decompressed_size": 1000}, "max_decompressed_size"),
    ],
    ids=["truncated", "damaged", "repeated name", "too large"],
)
def test_errors_name_the_cause(data, options, message):
    with pytest.raises(DecodeError, match=message):
        list(read_records(io.BytesIO(data), "parquet", **options))
