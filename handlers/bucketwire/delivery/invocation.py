"""The Lambda driver: splits an invocation into messages, and replies as its route expects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from math import ceil
from typing import Any

from bucketwire import aws
from bucketwire.delivery.engine import Engine
from bucketwire.delivery.messages import Receipt, deliver_messages
from bucketwire.delivery.run import Deadline
from bucketwire.delivery.services import Services
from bucketwire.delivery.telemetry import Telemetry, logger
from bucketwire.delivery.work import Consumer, Message
from bucketwire.errors import DeliveryError, EventError
from bucketwire.outcome import Outcome

Json = Mapping[str, Any]


def invoke(handler: Consumer, event: Any, context: Any) -> dict[str, Any] | None:
    event = getattr(event, "raw_event", event)
    messages = messages_of(event, getattr(context, "aws_request_id", "without an id"))
    with engine_for(handler, context) as engine:
        receipts = deliver_messages(engine, messages)
    if _is_queue_batch(event):
        return _queue_reply(event["Records"], receipts, engine.deadline)
    if _is_batch_operation(event):
        return _batch_operations_reply(event, receipts)
    _raise_unless_settled(receipts[0])
    return None


@contextmanager
def engine_for(handler: Consumer, context: Any, *, quiet: bool = False) -> Iterator[Engine]:
    telemetry = Telemetry(handler.name, getattr(context, "aws_request_id", None))
    millis_left = getattr(context, "get_remaining_time_in_millis", None)
    deadline = Deadline(lambda: millis_left() / 1000) if millis_left else Deadline()
    report = (lambda result: None) if quiet else telemetry.record
    try:
        yield Engine(handler, Services.from_environment(), report, deadline)
    finally:
        telemetry.flush()


def messages_of(event: Any, request_id: str) -> list[Message]:
    if _is_queue_batch(event):
        return list(map(_message, event["Records"]))
    if _is_batch_operation(event):
        return [Message(task["taskId"], {**event, "tasks": [task]}) for task in event["tasks"]]
    return [Message(request_id, event)]


def _is_batch_operation(event: Any) -> bool:
    return isinstance(event, Mapping) and "invocationSchemaVersion" in event and "tasks" in event


def _is_queue_batch(event: Any) -> bool:
    records = event.get("Records") if isinstance(event, Mapping) else None
    return isinstance(records, list) and all(
        isinstance(record, Mapping) and "messageId" in record for record in records
    )


def _queue_reply(
    records: Sequence[Json], receipts: Sequence[Receipt], deadline: Deadline
) -> dict[str, Any]:
    waits = [
        (record, wait)
        for record, receipt in zip(records, receipts, strict=True)
        if (wait := receipt.retry_in) is not None
    ]
    try:
        _hand_back(waits, deadline)
    except Exception as error:
        logger().warning("Messages will wait out the queue's visibility timeout: %s", error)
    return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record, _ in waits]}


def _message(record: Json) -> Message:
    attributes = record.get("attributes") or {}
    # Standard queues take a group too, but for fairness between tenants and not for order.
    fifo = record.get("eventSourceARN", "").endswith(".fifo") or "SequenceNumber" in attributes
    return Message(
        record["messageId"],
        record.get("body"),
        group=attributes.get("MessageGroupId", "") if fifo else None,
        receives=int(attributes.get("ApproximateReceiveCount", 1)),
    )


def _hand_back(waits: Sequence[tuple[Json, float]], deadline: Deadline) -> None:
    """Set when each comes back. Sending it anew would trip Lambda's loop detection."""
    by_queue: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for index, (record, wait) in enumerate(waits):
        by_queue[record["eventSourceARN"]].append(
            {
                "Id": str(index),
                "ReceiptHandle": record["receiptHandle"],
                "VisibilityTimeout": ceil(wait),
            }
        )
    for arn, entries in by_queue.items():
        sqs = aws.client("sqs")
        for start in range(0, len(entries), 10):
            if deadline.seconds_left() < 0.25:
                raise TimeoutError("the invocation is about to end")
            batch = entries[start : start + 10]
            sqs.change_message_visibility_batch(QueueUrl=_queue_url(sqs, arn), Entries=batch)


@lru_cache(maxsize=16)
def _queue_url(sqs: Any, arn: str) -> str:
    account, name = arn.split(":")[-2:]
    return str(sqs.get_queue_url(QueueName=name, QueueOwnerAWSAccountId=account)["QueueUrl"])


def _batch_operations_reply(event: Json, receipts: Sequence[Receipt]) -> dict[str, Any]:
    return {
        "invocationSchemaVersion": event["invocationSchemaVersion"],
        "invocationId": event["invocationId"],
        "treatMissingKeysAs": "PermanentFailure",
        "results": list(map(_task_result, receipts)),
    }


def _task_result(receipt: Receipt) -> dict[str, str]:
    (result,) = receipt.results
    if result.dead_lettered or result.outcome is Outcome.REJECTED:
        code = "PermanentFailure"
    else:
        code = "Succeeded" if result.retry_in is None else "TemporaryFailure"
    text = f"{result.outcome}: {result.reason}" if result.reason else str(result.outcome)
    return {"taskId": receipt.message.id, "resultCode": code, "resultString": text[:1000]}


def _raise_unless_settled(receipt: Receipt) -> None:
    """Raising is the only way to make Lambda retry, or pass the event to its destination."""
    unsettled = [result for result in receipt.results if result.retry_in is not None]
    if not unsettled:
        return
    cause = unsettled[0].error
    if isinstance(cause, EventError):
        raise cause
    lines = (
        f"{result.task.label} is {result.outcome}" + (f": {result.reason}" if result.reason else "")
        for result in unsettled[:10]
    )
    raise DeliveryError("; ".join(lines)) from cause
