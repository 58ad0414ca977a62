"""Handlers that something other than one upload starts."""

from bucketwire.triggers.messages import QueueMessage, on_message
from bucketwire.triggers.patterns import Pattern, config_rule, dms_task, glue_crawler, glue_job
from bucketwire.triggers.rules import notify, on_event
from bucketwire.triggers.schedules import Day, Tick, on_schedule
from bucketwire.triggers.service_events import (
    ConfigRuleEvent,
    DmsTaskEvent,
    GlueCrawlerEvent,
    GlueJobEvent,
    ServiceEvent,
)

__all__ = [
    "ConfigRuleEvent",
    "Day",
    "DmsTaskEvent",
    "GlueCrawlerEvent",
    "GlueJobEvent",
    "Pattern",
    "QueueMessage",
    "ServiceEvent",
    "Tick",
    "config_rule",
    "dms_task",
    "glue_crawler",
    "glue_job",
    "notify",
    "on_event",
    "on_message",
    "on_schedule",
]
