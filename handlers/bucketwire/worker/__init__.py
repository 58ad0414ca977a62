"""Runs a handler on a queue from a long-lived process, in a container or on a server."""

from bucketwire.worker.sinks import to_json_lines
from bucketwire.worker.worker import Worker

__all__ = ["Worker", "to_json_lines"]
