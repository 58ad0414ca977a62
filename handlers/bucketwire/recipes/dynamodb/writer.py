"""Puts items into a table, however many tries that takes."""

import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from botocore.exceptions import ClientError

from bucketwire import Defer, Reject
from bucketwire.needs import Table
from bucketwire.recipes.dynamodb.items import Item

_PER_REQUEST = 25
_REQUESTS_AT_ONCE = 4
_THROTTLED = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
}


def put_all(table: Table, items: Sequence[Item]) -> None:
    """No two of `items` may share a key: they are written in no order."""
    requests = [items[n : n + _PER_REQUEST] for n in range(0, len(items), _PER_REQUEST)]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(partial(_put, table), requests))


def _put(table: Table, items: Sequence[Item]) -> None:
    pending = {table.address: [{"PutRequest": {"Item": item}} for item in items]}
    # A reply that is no error has written one item at least.
    for attempt in range(len(items)):
        if attempt:
            time.sleep(random.uniform(0, min(0.025 * 2**attempt, 1)))
        try:
            pending = table.client.batch_write_item(RequestItems=pending).get("UnprocessedItems")
        except ClientError as error:
            code = error.response["Error"]["Code"]
            if code in _THROTTLED:
                break
            if code == "ValidationException":
                raise Reject(
                    f"Table {table.address} refused the rows: {error.response['Error']['Message']} "
                    "Give its keys and its indexes' keys the types that they have there."
                ) from error
            raise
        if not pending:
            return
    raise Defer(f"Table {table.address} is throttling writes.", seconds=10)
