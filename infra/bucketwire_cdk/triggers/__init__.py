"""Wires the handlers of `bucketwire.triggers`."""

from typing import TYPE_CHECKING, Any

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire.triggers.feeds import FeedHandler
from bucketwire.triggers.messages import MessageHandler
from bucketwire.triggers.rules import EventHandler
from bucketwire.triggers.schedules import ScheduleHandler
from bucketwire_cdk.function import WiredHandler
from bucketwire_cdk.triggers import feeds, messages, rules, schedules

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire


def attach(wire: "BucketWire", handler: BaseHandler, **options: Any) -> WiredHandler:
    match handler:
        case ScheduleHandler():
            return schedules.connect(wire, handler, **options)
        case EventHandler():
            return rules.connect(wire, handler, **options)
        case MessageHandler():
            return messages.connect(wire, handler, **options)
        case FeedHandler():
            return feeds.connect(wire, handler, **options)
    raise ConfigError(
        f"on(...) takes a handler from bucketwire.triggers that no object starts, not {handler!r}. "
        "Give a handler of objects, or of complete sets, to a route such as queue(...)."
    )
