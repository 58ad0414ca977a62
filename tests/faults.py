"""Watches and interrupts the AWS calls that a handler makes on the embedded AWS."""

import os
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from unittest import mock

from botocore.client import BaseClient
from botocore.exceptions import ClientError

from bucketwire import aws
from bucketwire.ledger.dynamo import from_item, to_item
from bucketwire.ledger.row import State
from bucketwire.testing import LocalBucket


class Crash(BaseException):
    """A timeout or an out-of-memory kill: no handler of exceptions sees it."""


@contextmanager
def intercepting(around):
    """Send each call through `around(operation, parameters, call)`."""
    make_call = BaseClient._make_api_call

    def intercepted(client, operation, parameters):
        return around(operation, parameters, lambda: make_call(client, operation, parameters))

    with mock.patch.object(BaseClient, "_make_api_call", intercepted):
        yield


@contextmanager
def recording():
    """Gives the list of operations called."""
    calls = []

    def record(operation, parameters, call):
        calls.append(operation)
        return call()

    with intercepting(record):
        yield calls


def refusing(refused, code):
    """Answer every call of one operation with an AWS error."""

    def refuse(operation, parameters, call):
        if operation == refused:
            raise ClientError({"Error": {"Code": code, "Message": code}}, operation)
        return call()

    return intercepting(refuse)


def crashes_after(calls, action):
    """Run `action` until AWS has carried out that many calls. False if it ended sooner."""
    made = count(1)

    def crash(operation, parameters, call):
        number = next(made)
        try:
            return call() if number <= calls else None
        finally:
            if number >= calls:
                raise Crash

    try:
        with intercepting(crash):
            action()
    except Crash:
        let_leases_run_out()
        return True
    return False


def ledger_rows():
    pages = aws.client("dynamodb").get_paginator("scan")
    found = pages.paginate(TableName=os.environ["BUCKETWIRE_LEDGER_TABLE"]).search("Items")
    return list(map(from_item, found))


def let_leases_run_out():
    for row in ledger_rows():
        if row.state is State.RUNNING:
            aws.client("dynamodb").put_item(
                TableName=os.environ["BUCKETWIRE_LEDGER_TABLE"],
                Item=to_item(replace(row, lease_until=1)),
            )


def at_each_interruption(prepare, check, **bucket_options):
    """Crash after the first AWS call, then the second, and so on, each time in a new bucket.

    `prepare(bucket)` returns the action. After the crash it is repeated, and `check(bucket)` is
    called. Returns how many crashes there were.
    """
    crashes = 0
    while True:
        with LocalBucket(**bucket_options) as bucket:
            action = prepare(bucket)
            crashed = crashes_after(crashes + 1, action)
            action()
            check(bucket)
        if not crashed:
            return crashes
        crashes += 1
