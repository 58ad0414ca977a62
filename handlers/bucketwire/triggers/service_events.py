"""Events from EventBridge, typed by the service that sent them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class ServiceEvent:
    """Any event. `id` is EventBridge's, and `raw` the whole event."""

    id: str
    source: str
    detail_type: str
    time: datetime
    resources: tuple[str, ...]
    detail: Mapping[str, Any]
    event_id: str
    raw: Mapping[str, Any] = field(repr=False, compare=False)

    @property
    def summary(self) -> str:
        """One line for a person."""
        return f"{self.detail_type} from {self.source}"

    def _subject(self) -> str:
        """Equal for repeats. Raises if the event lacks a field that its type promises."""
        return f"{self.summary} ({self.id})"


class GlueJobEvent(ServiceEvent):
    @property
    def job(self) -> str:
        return str(self.detail["jobName"])

    @property
    def run_id(self) -> str:
        return str(self.detail["jobRunId"])

    @property
    def state(self) -> str:
        return str(self.detail["state"])

    @property
    def message(self) -> str:
        return str(self.detail.get("message") or "")

    @property
    def summary(self) -> str:
        return f"Glue job {self.job}: {self.state}"

    def _subject(self) -> str:
        return f"{self.summary} ({self.run_id})"


class GlueCrawlerEvent(ServiceEvent):
    @property
    def crawler(self) -> str:
        return str(self.detail["crawlerName"])

    @property
    def state(self) -> str:
        return str(self.detail["state"])

    @property
    def message(self) -> str:
        return str(self.detail.get("errorMessage") or self.detail.get("message") or "")

    @property
    def summary(self) -> str:
        return f"Glue crawler {self.crawler}: {self.state}"


class DmsTaskEvent(ServiceEvent):
    @property
    def task_arn(self) -> str:
        return self.resources[0]

    @property
    def state(self) -> str:
        return str(self.detail["eventType"]).removeprefix("REPLICATION_TASK_")

    @property
    def message(self) -> str:
        return str(self.detail.get("detailMessage") or "")

    @property
    def summary(self) -> str:
        return f"DMS task {self.task_arn.rpartition(':')[2]}: {self.state}"


class ConfigRuleEvent(ServiceEvent):
    @property
    def rule(self) -> str:
        return str(self.detail["configRuleName"])

    @property
    def resource_type(self) -> str:
        return str(self.detail["resourceType"])

    @property
    def resource_id(self) -> str:
        return str(self.detail["resourceId"])

    @property
    def state(self) -> str:
        return str(self.detail["newEvaluationResult"]["complianceType"])

    @property
    def summary(self) -> str:
        return f"Config rule {self.rule}: {self.resource_type} {self.resource_id} is {self.state}"
