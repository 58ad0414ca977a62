import json
from datetime import timedelta

import pytest

from bucketwire import ConfigError
from bucketwire.triggers import on_complete_set, on_schedule
from tests.cdk.scene import Scene, handler

pytestmark = pytest.mark.cdk


def scheduled(name, expression="rate(1 hour)", **options):
    return on_schedule(expression, name=name, **options)(lambda tick, bucket: None)


def gate(**options):
    members = {"part": ["a", "b"]}
    declare = on_complete_set("in/{day}/{part}.csv", members=members, name="gate", **options)
    return declare(lambda extracts, bucket: None)


@pytest.fixture(scope="module")
def scene():
    scene = Scene()
    window = timedelta(minutes=15)
    scene.wire.on(scheduled("night", "cron(30 1 * * ? *)", zone="Europe/London", window=window))
    scene.wire.on(scheduled("once", "at(2040-01-01T09:00:00)"), enabled=False, fifo=True)
    scene.wire.queue(gate(deadline=timedelta(hours=1)))
    return scene


def test_schedule_sends_its_own_time_to_the_queue_with_retries_and_dead_letters(scene):
    schedule = scene.template()["WirenightSchedule"]
    target = schedule.pop("Target")
    assert schedule == {
        "ScheduleExpression": "cron(30 1 * * ? *)",
        "ScheduleExpressionTimezone": "Europe/London",
        "FlexibleTimeWindow": {"Mode": "FLEXIBLE", "MaximumWindowInMinutes": 15},
        "State": "ENABLED",
    }
    assert json.loads(target.pop("Input"))["time"] == "<aws.scheduler.scheduled-time>"
    assert target == {
        "Arn": "<WirenightQueue.Arn>",
        "RoleArn": "<WirenightSchedulerRole.Arn>",
        "DeadLetterConfig": {"Arn": "<WirenightDeadLetters.Arn>"},
        "RetryPolicy": {"MaximumEventAgeInSeconds": 86400, "MaximumRetryAttempts": 185},
    }


def test_scheduler_may_only_send_to_those_queues_and_only_for_this_account(scene):
    template = scene.template()
    assert template.allowed("WirenightSchedulerAccess") == {
        "sqs:SendMessage": {"<WirenightQueue.Arn>", "<WirenightDeadLetters.Arn>"}
    }
    assert "WirenightSchedulerAccess" in template.depends_on("WirenightSchedule")
    (trust,) = template["WirenightSchedulerRole"]["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "scheduler.amazonaws.com"}
    assert trust["Condition"] == {"StringEquals": {"aws:SourceAccount": "<AccountId>"}}


def test_schedule_can_be_off_and_can_feed_a_fifo_queue(scene):
    once = scene.template()["WireonceSchedule"]
    assert (once["State"], once["FlexibleTimeWindow"]) == ("DISABLED", {"Mode": "OFF"})
    assert once["Target"]["SqsParameters"] == {"MessageGroupId": "bucketwire"}


def test_skipped_local_time_is_warned_of(scene):
    (warning,) = scene.warnings().splitlines()
    assert "night will not run on" in warning
    assert "01:30" in warning


def test_gate_hears_of_removals_and_its_deadline_has_a_schedule_and_a_topic(scene):
    template = scene.template()
    assert {entry[:3] for entry in template.notifications()} == {
        (f"s3:{name}:*", "in/", ".csv")
        for name in ("ObjectCreated", "ObjectRemoved", "LifecycleExpiration")
    }
    assert template["WiregatedeadlineSchedule"]["ScheduleExpression"] == "rate(5 minutes)"
    assert template.allowed("WiregatedeadlineAccess")["sns:Publish"] == {"<WireNeedsalerts>"}


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (scheduled("a", "cron(0 6 * * * *)"), r"cannot schedule a: exactly one"),
        (scheduled("a", window=timedelta(seconds=90)), "whole minutes"),
        (scheduled("a", window=timedelta(days=2)), "1,440"),
        (scheduled("a", window=15), "timedelta"),
        (handler("a", "in/"), "queue"),
        (gate(), "complete sets, to a route"),
    ],
)
def test_what_cannot_be_scheduled_is_refused(bad, says):
    with pytest.raises(ConfigError, match=says):
        Scene().wire.on(bad)


def test_fifo_queue_that_scheduler_cannot_send_to_is_refused():
    scene = Scene()
    with pytest.raises(ConfigError, match="content_based_deduplication=True"):
        scene.wire.on(scheduled("a"), queue=scene.queue(fifo=True))


def test_writes_of_a_gate_are_in_the_loop_proof():
    scene = Scene()
    scene.wire.queue(gate(writes="out/"))
    scene.wire.queue(handler("back", "out/", writes="in/"))
    with pytest.raises(RuntimeError, match=r"Loop: gate .* writes 'out/"):
        scene.template()
