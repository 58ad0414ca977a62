"""Put `pytest_plugins = ["bucketwire.testing.plugin"]` in your conftest.py."""

from collections.abc import Iterator

import pytest

from bucketwire.testing.bucket import LocalBucket


@pytest.fixture
def local_bucket() -> Iterator[LocalBucket]:
    with LocalBucket() as bucket:
        yield bucket
