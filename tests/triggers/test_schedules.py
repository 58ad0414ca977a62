import json
from datetime import datetime, timedelta

import pytest

from bucketwire import ConfigError, Reject
from bucketwire.delivery.services import Services
from bucketwire.testing import queue_batch
from bucketwire.triggers import on_schedule
from bucketwire.triggers.schedules import tick_message
from examples.triggers.handlers import morning_report

utc = datetime.fromisoformat

# Each tick is at 23:30 local time, the day after the clocks changed.
CLOCK_CHANGES = [
    ("Europe/London", "2026-03-30T22:30Z", "2026-03-29", "2026-03-29T00:00Z", 23),
    ("Europe/London", "2026-10-26T23:30Z", "2026-10-25", "2026-10-24T23:00Z", 25),
    ("America/New_York", "2026-03-10T03:30Z", "2026-03-08", "2026-03-08T05:00Z", 23),
    ("America/New_York", "2026-11-03T04:30Z", "2026-11-01", "2026-11-01T04:00Z", 25),
    # Here it is midnight itself that is skipped.
    ("America/Havana", "2026-03-10T03:30Z", "2026-03-08", "2026-03-08T05:00Z", 23),
]


def collecting(zone="UTC", error=None):
    ticks = []

    @on_schedule("cron(30 23 * * ? *)", zone=zone)
    def nightly(tick, bucket):
        ticks.append(tick)
        if error and len(ticks) == 1:
            raise error

    return nightly, ticks


@pytest.mark.parametrize(("zone", "time", "date", "start", "hours"), CLOCK_CHANGES)
def test_retry_after_midnight_gets_the_same_short_or_long_yesterday(
    local_bucket, monkeypatch, zone, time, date, start, hours
):
    nightly, ticks = collecting(zone, OSError("the warehouse is down"))
    real, now = Services.from_environment(), utc(time)
    services = Services(ledger=real.ledger, s3=real.s3, clock=lambda: now.timestamp())
    monkeypatch.setattr(Services, "from_environment", lambda: services)
    message = queue_batch([tick_message(time)])

    assert local_bucket.invoke(nightly, message) == ["failed"]
    now += timedelta(minutes=45)
    assert now.astimezone(nightly.zone).strftime("%H:%M") == "00:15"
    assert local_bucket.invoke(nightly, message) == ["processed"]

    first, retry = ticks
    assert first == retry
    day = retry.yesterday
    assert (str(day.date), day.start) == (date, utc(start))
    assert (day.end - day.start, day.end) == (timedelta(hours=hours), retry.today.start)
    assert day.start.utcoffset() == timedelta(0)


@pytest.mark.parametrize(
    ("zone", "time", "yesterday"),
    [
        # Just after the midnight that ends a 23-hour day, and just before that of a 25-hour one:
        # taking off 24 hours gives the wrong date for each.
        ("Europe/London", "2026-03-29T23:30Z", "2026-03-29"),
        ("Europe/London", "2026-10-25T23:30Z", "2026-10-24"),
        ("America/New_York", "2026-03-09T04:30Z", "2026-03-08"),
        ("America/New_York", "2026-11-02T04:30Z", "2026-10-31"),
    ],
)
def test_yesterday_is_a_calendar_day_back(local_bucket, zone, time, yesterday):
    nightly, ticks = collecting(zone)
    nightly(tick_message(time))
    assert str(ticks[0].yesterday.date) == yesterday


def test_tick_is_told_by_its_instant_and_not_its_local_time_or_spelling(local_bucket):
    nightly, ticks = collecting("Europe/London")
    times = ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z", "2026-10-25T01:30:00+01:00"]
    outcomes = local_bucket.invoke(nightly, queue_batch(map(tick_message, times)))
    assert outcomes == ["processed", "processed", "duplicate"]
    assert [f"{tick.local_time:%H:%M %Z}" for tick in ticks] == ["01:30 BST", "01:30 GMT"]


def test_redriven_tick_keeps_its_time(local_bucket):
    nightly, ticks = collecting(error=Reject("not yet"))
    assert local_bucket.invoke(nightly, tick_message("2026-01-01T23:30:00Z")) == ["rejected"]
    assert local_bucket.invoke(nightly, queue_batch(local_bucket.dead_letters())) == ["processed"]
    assert ticks[0] == ticks[1]


def test_request_that_scheduler_gave_up_on_can_be_redriven(local_bucket):
    nightly, ticks = collecting()
    request = {"QueueUrl": "queue", "MessageBody": json.dumps(tick_message("2026-01-01T23:30Z"))}
    nightly(queue_batch([request]))
    assert [tick.time for tick in ticks] == [utc("2026-01-01T23:30Z")]


@pytest.mark.parametrize(
    ("payload", "says"),
    [
        ({}, "takes its schedule's events"),
        (tick_message("2026-01-01T06:00:00"), "not a time such as"),
        (tick_message(None), "not a time such as"),
        (tick_message("2026-01-01T06:00:00Z") | {"format": 2}, "Upgrade"),
    ],
)
def test_tick_without_a_clear_time_is_not_run_as_now(local_bucket, payload, says):
    nightly, ticks = collecting()
    assert local_bucket.invoke(nightly, payload) == ["rejected"]
    assert says in local_bucket.dead_letters()[0]["reason"]
    assert ticks == []


@pytest.mark.parametrize("zone", ["London", "BST", "+01:00", "", "Europe", None])
def test_unknown_zone_is_refused(zone):
    with pytest.raises(ConfigError, match="IANA"):
        collecting(zone)


def test_example_reports_what_yesterday_lacks(local_bucket, sample):
    morning_report(sample("schedule"))
    assert json.loads(local_bucket.read("reports/2026-10-25.json")) == {
        "from": "2026-10-24 23:00:00+00:00",
        "until": "2026-10-26 00:00:00+00:00",
        "missing": ["amer", "apac", "emea"],
    }
