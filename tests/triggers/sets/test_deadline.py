import time
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from bucketwire import ConfigError
from bucketwire.delivery.services import Services
from bucketwire.triggers import on_complete_set
from bucketwire.triggers.schedules import tick_message
from tests.faults import crashes_after, recording, refusing


def gate(deadline):
    members = {"part": ["a", "b", "c"]}
    declare = on_complete_set("in/{day}/{part}", members=members, deadline=deadline, name="gate")
    return declare(lambda extracts, bucket: None)


class Story:
    def __init__(self, bucket, subscribe):
        self.bucket, self.now = bucket, time.time()
        self.handler = gate(timedelta(minutes=10))
        self.published = subscribe(self.handler.companions[0])

    def put(self, *names):
        self.bucket.deliver(self.handler, *(self.bucket.upload(f"in/{name}") for name in names))

    def remove(self, name):
        self.bucket.deliver(self.handler, self.bucket.remove(f"in/{name}"))

    def alerts_after(self, minutes):
        self.now += 60 * minutes
        tick = tick_message(datetime.fromtimestamp(self.now, UTC).isoformat())
        self.bucket.invoke(self.handler.companions[0], tick)
        return self.published()


@pytest.fixture
def story(local_bucket, subscribe, monkeypatch):
    story = Story(local_bucket, subscribe)
    real = Services.from_environment()
    services = Services(ledger=real.ledger, s3=real.s3, clock=lambda: story.now)
    monkeypatch.setattr(Services, "from_environment", lambda: services)
    return story


def test_late_set_is_reported_once_with_what_is_missing(story):
    story.put("late/b", "whole/a", "whole/b", "whole/c")
    assert story.alerts_after(9) == []
    (alert,) = story.alerts_after(1.1)
    assert alert["Subject"] == "gate is still waiting for a, c"
    assert alert["Message"].endswith("in/late/a\nin/late/c")
    assert story.alerts_after(1) == story.alerts_after(5) == []


def test_later_member_does_not_move_the_deadline_and_a_reported_set_still_runs(story):
    story.put("1/a")
    story.alerts_after(8)
    story.put("1/b")
    assert [alert["Subject"] for alert in story.alerts_after(3)] == ["gate is still waiting for c"]
    story.put("1/c")
    assert story.handler.status({"day": 1}).done


def test_missed_ticks_and_a_failed_publish_lose_no_alert(story):
    story.put("1/a")
    with refusing("Publish", "Throttled"):
        assert story.alerts_after(30) == []
    assert len(story.alerts_after(1)) == 1


def test_check_reads_only_what_is_due(story):
    story.put(*(f"{day}/a" for day in range(3)))
    story.alerts_after(16)
    with recording() as calls:
        story.alerts_after(5)
    assert "Scan" not in calls
    assert calls.count("GetItem") <= 2 * 16 + 2


def test_expiry_of_old_members_raises_no_alert(story):
    story.put("1/a", "1/b", "1/c")
    story.remove("1/a")
    story.remove("forgotten/a")
    assert story.alerts_after(11) == []


def test_failing_set_that_loses_a_member_after_its_deadline_is_reported(story):
    story.handler.function = lambda extracts, bucket: 1 / 0
    story.put("1/a", "1/b", "1/c")
    assert story.alerts_after(16) == []
    story.remove("1/b")
    assert [alert["Subject"] for alert in story.alerts_after(11)] == ["gate is still waiting for b"]


def test_no_crash_leaves_a_set_open_and_unwatched(story):
    for calls in range(1, 10):
        deliver = partial(story.bucket.deliver, story.handler, story.bucket.upload(f"in/{calls}/a"))
        crashes_after(calls, deliver)
        deliver()
    assert len(story.alerts_after(11)) == 9


@pytest.mark.parametrize("deadline", [3600, timedelta(seconds=5), timedelta(days=16)])
def test_deadline_must_be_a_time_that_the_ledger_remembers(deadline):
    with pytest.raises(ConfigError, match="timedelta from one minute"):
        gate(deadline)
