"""A small listener plays Matillion: it echoes each launch to the success or failure queue."""

import json

import pytest

from tests.deploy.loads import subscribe, upload_samples

pytestmark = pytest.mark.deploy("matillion")


def listen(example, launches):
    sqs = example.client("sqs")

    def url(name):
        return sqs.get_queue_url(QueueName=name)["QueueUrl"]

    for message in sqs.receive_message(QueueUrl=url("ETL_Launchpad")).get("Messages", []):
        launches.append(json.loads(message["Body"]))
        loaded = example.get(launches[-1]["variables"]["file_to_load"]).startswith(b"order_id,")
        queue = "ETL_Success" if loaded else "ETL_Failure"
        sqs.send_message(QueueUrl=url(queue), MessageBody=message["Body"])
        sqs.delete_message(QueueUrl=url("ETL_Launchpad"), ReceiptHandle=message["ReceiptHandle"])


def test_each_upload_is_launched_then_moved_and_announced(example):
    announced, launches = subscribe(example, "matillion-notices"), []
    good = upload_samples(example, "matillion", "incoming/a b+é/")["orders.csv"]
    bad = "incoming/headless.csv"
    example.put(bad, "1,2,3\n")

    def settled():
        listen(example, launches)
        return announced() == {good: "loaded", bad: "failed"}

    example.wait_until(settled, "both notices")
    assert example.keys() == [f"failed/{bad}", f"success/{good}"]
    assert len(launches) == 2
    assert {
        "group": "Finance",
        "project": "Sales",
        "version": "default",
        "environment": "Production",
        "job": "Load orders",
        "variables": {"file_to_load": good, "target_table": "orders"},
    } in launches
