"""The emulator fires uploads, rules, queues, schedules and Firehose. It fires no pipe, sends no
service's own events and leaves Scheduler's placeholders unfilled, so the tests supply those.
"""

import json
from datetime import UTC, datetime, timedelta

import pytest

from bucketwire.triggers.schedules import tick_message
from examples.deployment import ROOT
from tests.deploy.loads import inbox, send_as_service

pytestmark = pytest.mark.deploy("triggers")


def sample(name):
    return json.loads((ROOT / "events" / f"{name}.json").read_text())


def wiring(example, name):
    outputs = [text for text in example.outputs.values() if text.startswith('{"bucketwire":')]
    return next(each for each in map(json.loads, outputs) if each["name"] == name)


def send(example, handler, message):
    url = wiring(example, handler)["queue_url"]
    example.client("sqs").send_message(QueueUrl=url, MessageBody=json.dumps(message))


def read(example, key):
    return json.loads(example.wait_until(lambda: example.get(key), key))


@pytest.fixture
def alert(example, request):
    """Waits for an alert with the given subject."""
    published = inbox(example, request.node.name[:80], example.outputs["AlertsTopic"])
    return lambda subject: example.wait_until(
        lambda: subject in [each["Subject"] for each in published()], subject
    )


def test_complete_set_runs_and_an_incomplete_one_is_reported(example, alert):
    for name in ("late/apac", "whole/emea", "whole/amer", "whole/apac"):
        example.put(f"extracts/{name}.csv", "units\n3\n4\n")
    assert read(example, "totals/whole.json") == {"amer": 7, "apac": 7, "emea": 7}

    table, key = example.outputs["LedgerTable"], "extracts/late/{region}.csv"
    scan = example.client("dynamodb").scan
    example.wait_until(
        lambda: any(item["id"]["S"].endswith(key) for item in scan(TableName=table)["Items"]), key
    )
    after_the_deadline = datetime.now(UTC) + timedelta(minutes=31)
    send(example, "aggregate-deadline", tick_message(after_the_deadline.isoformat()))
    alert("aggregate is still waiting for amer, emea")
    assert example.keys("totals/") == ["totals/whole.json"]


def test_schedule_reaches_its_function_which_runs_once_the_time_is_filled_in(example):
    scheduler, wired = example.client("scheduler"), wiring(example, "morning_report")
    deployed = scheduler.get_schedule(Name=wired["schedule"])
    scheduler.create_schedule(
        Name="morning-report-now",
        ScheduleExpression=f"at({datetime.now(UTC):%Y-%m-%dT%H:%M:%S})",
        FlexibleTimeWindow=deployed["FlexibleTimeWindow"],
        Target=deployed["Target"],
    )
    url = wired["dead_letter_queue_url"]
    letters = example.wait_until(lambda: example.messages(url), "a tick")
    fired = json.loads(letters[0])["event"]
    filled = fired.replace("<aws.scheduler.scheduled-time>", "2026-03-30T05:00:00Z")
    send(example, "morning_report", json.loads(filled))
    assert read(example, "reports/2026-03-29.json")["until"] == "2026-03-29 23:00:00+00:00"


def test_rule_brings_the_events_that_fit_a_pattern_of_ones_own(example):
    entries = [
        {"Source": "shop", "DetailType": "Refund", "Detail": json.dumps({"amount": amount})}
        for amount in (100, 101)
    ]
    _, large = example.client("events").put_events(Entries=entries)["Entries"]
    key = f"review/{large['EventId']}.json"
    assert read(example, key) == {"amount": 101}
    assert example.keys("review/") == [key]


def test_each_services_event_fits_one_rule_whose_handler_takes_it(example, alert):
    for name in ("glue-crawler-succeeded", "glue-job-failed", "dms-task-stopped"):
        send_as_service(example, sample(name))
    send_as_service(example, sample("config-rule-non-compliant"))
    assert read(example, "catalogued/sales.json")["tablesUpdated"] == "1"
    alert("Glue job load-sales: FAILED")
    alert("DMS task SALESFULLLOAD: STOPPED")
    alert("Config rule s3-versioning: AWS::S3::Bucket sales is NON_COMPLIANT")


def test_message_on_the_queue_is_handled(example):
    url = example.outputs["FeedbackQueue"]
    sent = example.client("sqs").send_message(QueueUrl=url, MessageBody='"Thanks"')
    assert read(example, f"feedback/{sent['MessageId']}.txt") == "Thanks"


def test_enriched_records_reach_on_records_by_firehose_or_by_the_queue(example):
    (plain,), (precise,) = sample("pipe-dynamodb"), sample("pipe-dynamodb")
    precise["eventID"] = "another"
    precise["dynamodb"]["NewImage"] |= {"id": {"S": "B"}, "price": {"N": "0." + "1" * 25}}
    reply = example.client("lambda").invoke(
        FunctionName=wiring(example, "price_order")["function"],
        Payload=json.dumps([plain, precise]),
    )
    (line,) = json.load(reply["Payload"])
    (stream,) = example.resources("AWS::KinesisFirehose::DeliveryStream").values()
    example.client("firehose").put_record_batch(
        DeliveryStreamName=stream, Records=[{"Data": json.dumps(line)}]
    )
    assert read(example, f"invoices/A-17/{line['change']}.json")["total"] == 59.97
    assert example.wait_until(lambda: example.keys("invoices/B/"), "the record set aside")
