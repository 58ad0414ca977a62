import json

import pytest

from bucketwire import parse_event
from tests.deploy.loads import upload_samples

pytestmark = pytest.mark.deploy("sales")


def test_one_file_reaches_the_warehouse_the_fraud_check_and_the_retraining_queue(example):
    (key,) = upload_samples(example, "sales", "sales/").values()

    def amounts():
        items = example.client("dynamodb").scan(TableName=example.outputs["TableName"])["Items"]
        return len(items) == 4 and {i["sale_id"]["S"]: float(i["amount"]["N"]) for i in items}

    def queued():
        bodies = example.messages(example.outputs["RetrainingQueueUrl"])
        return [event.key for body in bodies for event in parse_event(body)]

    loaded = example.wait_until(amounts, "the rows")
    assert loaded == {"0001": 19.9, "0002": 640, "0003": 480.5, "0004": 999.99}
    suspects = example.wait_until(lambda: example.get("fraud/2026-12-01.csv.json"), "the check")
    assert json.loads(suspects) == {"card-42": "1120.50"}
    assert example.wait_until(queued, "the event for retraining") == [key]
