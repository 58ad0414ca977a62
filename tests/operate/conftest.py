import pytest

from tests.operate.deployed import Deployed


@pytest.fixture
def stack(local_bucket, monkeypatch):
    return Deployed(local_bucket, monkeypatch)
