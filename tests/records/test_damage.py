"""Files damaged at random give one result at every chunk size, and no error but DecodeError."""

import io
import random

import pytest

from bucketwire.errors import DecodeError
from bucketwire.records import read_records, source

OBJECTS = [b'{"a":%d,"b":[{"a":"x}{y"}]}' % n for n in range(5)]
FILES = {
    "csv": ("csv", b'a,b\r\n1,"x\ny"\n2,z\n\n3,"q""r"\n4,\n', {}),
    "tiny csv": ("csv", b",\n;\n", {}),
    "csv by columns": ("csv", b"T\nA;b\n1;2\n3;4\n", {"columns": ["a"]}),
    "headerless csv": ("csv", b"1|2\n3|4\n", {"header": False}),
    "lines": ("json-lines", b"\n".join([*OBJECTS, b"12.5", b"[1]"]), {}),
    "concatenated": ("json-lines", b"".join(OBJECTS), {}),
    "array": ("json-array", b"[%s,12]" % b",".join(OBJECTS), {}),
    "field": ("json", b'{"x":1,"r":[%s]}' % b",".join(OBJECTS) * 2, {"records_at": "r"}),
    "xml": ("xml", b'<!DOCTYPE r><r><i a="1"><b>2</b></i><i>3</i></r>', {}),
}
ROUNDS = 200


def outcome(data, format, options):
    bad = []
    try:
        records = read_records(io.BytesIO(data), format, on_error=bad.append, **options)
        return list(records.with_places()), bad
    except DecodeError:
        return "rejected"


@pytest.mark.parametrize(("format", "intact", "options"), FILES.values(), ids=FILES)
def test_damage_gives_the_same_result_at_every_chunk_size(monkeypatch, format, intact, options):
    rng, whole = random.Random(5), source.CHUNK
    for _ in range(ROUNDS):
        data = bytearray(intact)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randint(0, 2)] = rng.choices(b'{}[]",;:\\\r\n\t 1-e<>\xff\0', k=1)
        outcomes = []
        for size in (whole, 1, 50):
            monkeypatch.setattr(source, "CHUNK", size)
            outcomes.append(outcome(bytes(data), format, options))
        assert outcomes == outcomes[:1] * 3, bytes(data)
