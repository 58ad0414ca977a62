"""A schedule of EventBridge Scheduler, which sends to the handler's queue."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Unpack
from zoneinfo import available_timezones

from aws_cdk.aws_scheduler import CfnSchedule

from bucketwire.errors import ConfigError
from bucketwire.triggers.schedules import ScheduleHandler, tick_message
from bucketwire_cdk.findings import warn
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.options import Options
from bucketwire_cdk.queues import resource_of
from bucketwire_cdk.triggers.expressions import skipped_time
from bucketwire_cdk.triggers.roles import service_role

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

# The most that Scheduler allows. A late tick still has its own time, so none is worth dropping.
_RETRIES = CfnSchedule.RetryPolicyProperty(
    maximum_event_age_in_seconds=86_400, maximum_retry_attempts=185
)
_zones = cache(available_timezones)


def connect(
    wire: "BucketWire",
    handler: ScheduleHandler,
    *,
    enabled: bool = True,
    **options: Unpack[Options],
) -> WiredHandler:
    skipped, window = _checked(handler), _window(handler)
    wired = WiredHandler(wire, handler, **options)
    resource = resource_of(wired.queue)
    if wired.queue.fifo and resource and not resource.content_based_deduplication:
        raise ConfigError(
            f"Scheduler gives no deduplication ID, which {wired.queue.node.path} needs. Use a "
            "FIFO queue with content_based_deduplication=True."
        )
    if skipped:
        warn(
            wired,
            "skipped-time",
            f"{handler.name} will not run on {skipped:%Y-%m-%d at %H:%M}, a time that the clocks "
            f"of {handler.zone} jump over. Choose another hour, or zone='UTC'.",
        )
    role, access = service_role(wired, "Scheduler", "scheduler")
    access.send(wired.queue)
    access.send(wired.dead_letter_queue)
    group = CfnSchedule.SqsParametersProperty(message_group_id="bucketwire")
    schedule = CfnSchedule(
        wired,
        "Schedule",
        schedule_expression=handler.expression,
        schedule_expression_timezone=str(handler.zone),
        flexible_time_window=window,
        state="ENABLED" if enabled else "DISABLED",
        target=CfnSchedule.TargetProperty(
            arn=wired.queue.queue_arn,
            role_arn=role.role_arn,
            input=json.dumps(tick_message("<aws.scheduler.scheduled-time>")),
            retry_policy=_RETRIES,
            dead_letter_config=CfnSchedule.DeadLetterConfigProperty(
                arn=wired.dead_letter_queue.queue_arn
            ),
            sqs_parameters=group if wired.queue.fifo else None,
        ),
    )
    schedule.node.add_dependency(access)
    wired.describe(route="schedule", schedule=schedule.ref)
    return wired


def _checked(handler: ScheduleHandler) -> datetime | None:
    # A machine's zone files also answer to names that only it knows.
    if str(handler.zone) not in _zones() - {"localtime", "Factory"}:
        raise ConfigError(
            f"Scheduler does not know the zone '{handler.zone}' of {handler.name}. Give an IANA "
            "name in its own letter case, such as 'Europe/London'."
        )
    try:
        return skipped_time(handler.expression, handler.zone, datetime.now(UTC))
    except ValueError as error:
        raise ConfigError(
            f"{handler.expression!r} cannot schedule {handler.name}: {error}."
        ) from None


def _window(handler: ScheduleHandler) -> CfnSchedule.FlexibleTimeWindowProperty:
    window = handler.window
    if window is None:
        return CfnSchedule.FlexibleTimeWindowProperty(mode="OFF")
    minutes = window / timedelta(minutes=1) if isinstance(window, timedelta) else 0
    if minutes not in range(1, 1441):
        raise ConfigError(
            f"The window of {handler.name} is a timedelta of 1 to 1,440 whole minutes, "
            f"not {window!r}."
        )
    return CfnSchedule.FlexibleTimeWindowProperty(
        mode="FLEXIBLE", maximum_window_in_minutes=int(minutes)
    )
