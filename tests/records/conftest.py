import io

import pytest

from bucketwire.records import read_records, source


@pytest.fixture(params=[1, 7, 100, source.CHUNK], ids="chunks of {}".format)
def chunked(request, monkeypatch):
    """Moves the cuts between chunks, on which no result may depend."""
    monkeypatch.setattr(source, "CHUNK", request.param)


@pytest.fixture
def read(chunked):
    def read(data, format="auto", filename="f", **options):
        data = data.encode() if isinstance(data, str) else data
        return list(read_records(io.BytesIO(data), format, filename, **options))

    return read


@pytest.fixture
def sift(read):
    """The good records, and the line and bytes of each bad one."""

    def sift(*args, **options):
        bad = []
        good = read(*args, on_error=bad.append, **options)
        return good, [(record.place.line, record.raw) for record in bad]

    return sift
