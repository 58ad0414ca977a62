"""A shop's pipelines, none of which starts with a single upload."""

import json
from datetime import timedelta

from bucketwire import Bucket, Reject, S3Object, on_records
from bucketwire.needs import Queue
from bucketwire.triggers import (
    CompleteSet,
    FeedRecord,
    GlueCrawlerEvent,
    QueueMessage,
    ServiceEvent,
    Tick,
    config_rule,
    dms_task,
    glue_crawler,
    glue_job,
    notify,
    on_change,
    on_complete_set,
    on_event,
    on_message,
    on_schedule,
)


@on_complete_set(
    "extracts/{date}/{region}.csv",
    members={"region": ["amer", "apac", "emea"]},
    deadline=timedelta(minutes=30),
    writes="totals/",
)
def aggregate(extracts: CompleteSet, bucket: Bucket) -> None:
    totals = {
        region: sum(int(row["units"]) for row in obj.records())
        for region, obj in extracts.objects.items()
    }
    bucket.write(f"totals/{extracts.group['date']}.json", json.dumps(totals))


@on_schedule("cron(0 6 * * ? *)", zone="Europe/London", writes="reports/")
def morning_report(tick: Tick, bucket: Bucket) -> None:
    day = tick.yesterday
    status = aggregate.status({"date": day.date})
    report = {"from": str(day.start), "until": str(day.end), "missing": list(status.missing)}
    bucket.write(f"reports/{day.date}.json", json.dumps(report))


@on_event(glue_crawler("sales", states="Succeeded"), writes="catalogued/")
def crawled(event: GlueCrawlerEvent, bucket: Bucket) -> None:
    bucket.write(f"catalogued/{event.crawler}.json", json.dumps(event.detail))


job_failed = notify(glue_job("load-sales", states=["FAILED", "TIMEOUT"]), name="job_failed")
task_ended = notify(dms_task(), name="task_ended")
rule_broken = notify(config_rule("s3-versioning"), name="rule_broken")


@on_event({"source": ["shop"], "detail": {"amount": [{"numeric": [">", 100]}]}}, writes="review/")
def large_refund(event: ServiceEvent, bucket: Bucket) -> None:
    bucket.write(f"review/{event.id}.json", json.dumps(event.detail))


@on_message(Queue("feedback"), writes="feedback/")
def keep_feedback(message: QueueMessage, bucket: Bucket) -> None:
    bucket.write(f"feedback/{message.id}.txt", message.body)


@on_change(prefix="orders/", match={"eventName": ["INSERT", "MODIFY"]})
def price_order(record: FeedRecord, bucket: Bucket) -> dict:
    order = record.data
    if "price" not in order:
        raise Reject(f"Order {order['id']} has no price.")
    return {"change": record.event_id, "id": order["id"], "total": order["units"] * order["price"]}


@on_records(prefix="orders/", suffix=".jsonl.gz", writes="invoices/")
def invoice(orders: list[dict], obj: S3Object) -> None:
    for order in orders:
        obj.write(f"invoices/{order['id']}/{order['change']}.json", json.dumps(order))
