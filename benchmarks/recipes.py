"""Two recipes against the code that they replace: `python -m benchmarks.recipes`.

Both sides start from bytes in memory and end with bytes, and are timed in CPU seconds.
"""

import io
import json
import random
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageChops

from benchmarks.records import log_records
from bucketwire import Kind, ObjectEvent, read_records
from bucketwire.recipes import thumbnails, to_parquet
from bucketwire.testing import LocalBucket

ROUNDS = 5
RECORDS = 200_000


def photograph() -> bytes:
    """24 megapixels, taken upright, with enough grain to be as large as a camera's."""
    size = 6000, 4000
    scene = Image.frombytes("RGB", (60, 40), random.Random(1).randbytes(60 * 40 * 3))
    grain = Image.effect_noise(size, 6).convert("RGB")
    image = ImageChops.add(scene.resize(size, Image.Resampling.BICUBIC), grain, offset=-128)
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save(output := io.BytesIO(), "JPEG", quality=90, exif=exif)
    return output.getvalue()


def orders() -> bytes:
    rng = random.Random(1)
    records = (
        {
            "id": n,
            "order": f"{rng.randrange(10**8):08}",
            "day": f"2026-12-{rng.randint(1, 28):02}",
            "customer": f"customer-{rng.randrange(9999)}",
            "country": rng.choice(["DE", "FR", "US"]),
            "quantity": rng.randrange(9),
            "price": rng.randrange(99999) / 100,
            "gift": rng.random() < 0.1,
        }
        for n in range(RECORDS)
    )
    return json_lines(records)


def json_lines(records: Any) -> bytes:
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


class InMemory:
    """As much of an `S3Object` as the recipes use, so that no emulator is timed with them."""

    def __init__(self, key: str, data: bytes) -> None:
        self.event = ObjectEvent(bucket="bucket", key=key, kind=Kind.CREATED)
        self.bucket, self.key, self.relative_key, self.size = "bucket", key, key, len(data)
        self._data = data

    def read(self) -> bytes:
        return self._data

    def open(self) -> io.BytesIO:
        return io.BytesIO(self._data)

    def records(self, format: Any, **options: Any) -> Any:
        return read_records(self.open(), format, self.key, **options)

    def write(self, key: str, data: Any, content_type: str) -> None:
        if not isinstance(data, bytes):
            data.seek(0)
            data = data.read()
        self.written = data


def open_and_resize(data: bytes) -> bytes:
    Image.open(io.BytesIO(data)).resize((256, 171)).save(output := io.BytesIO(), "JPEG")
    return output.getvalue()


def row_by_row(data: bytes) -> bytes:
    rows = [json.loads(line) for line in data.decode().splitlines()]
    pq.write_table(pa.Table.from_pylist(rows), output := io.BytesIO())
    return output.getvalue()


def race(
    recipe: Any, key: str, data: bytes, peer: Callable[[bytes], bytes]
) -> tuple[float, float, io.BytesIO, io.BytesIO]:
    """The best time of the recipe and of its peer, and what each wrote."""
    obj, ours, theirs = InMemory(key, data), [], []
    for _ in range(ROUNDS):
        start = time.process_time()
        recipe.function(obj)
        middle = time.process_time()
        written = peer(data)
        ours.append(middle - start)
        theirs.append(time.process_time() - middle)
    return min(ours), min(theirs), io.BytesIO(obj.written), io.BytesIO(written)


def main() -> None:
    data = photograph()
    ours, theirs, thumbnail, _ = race(thumbnails(to="out/"), "a.jpg", data, open_and_resize)
    assert Image.open(thumbnail).size == (171, 256)
    print(
        f"thumbnails, {len(data) / 1e6:.1f} MB JPEG: {ours:.3f} s, open().resize() {theirs:.3f} s: "
        f"{ours / theirs:.2f} of the time (target: at most 0.33)"
    )
    logs = json_lines(islice(log_records(), RECORDS))
    for name, data in [("flat orders", orders()), ("nested logs", logs)]:
        with LocalBucket():  # For the note of the keys written.
            ours, theirs, *files = race(to_parquet(to="out/"), "a.jsonl", data, row_by_row)
        assert pq.read_table(files[0]).to_pylist() == pq.read_table(files[1]).to_pylist()
        print(
            f"to_parquet, {len(data) / 1e6:.0f} MB of {name}: {ours:.3f} s, row by row "
            f"{theirs:.3f} s: {theirs / ours:.1f} times as fast (target: at least 2.5)"
        )


if __name__ == "__main__":
    main()
