"""Creates and grants the resources that handlers state they need."""

from typing import Any

from aws_cdk import ArnFormat, Stack
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sns as sns
from constructs import Construct

from bucketwire import needs
from bucketwire.errors import ConfigError
from bucketwire_cdk.access import Access
from bucketwire_cdk.findings import acknowledge, at_synth
from bucketwire_cdk.storage import Storage

_ADDRESSES = {
    needs.Table: "table_name",
    needs.Queue: "queue_url",
    needs.Topic: "topic_arn",
    needs.GlueJob: "job_name",
}
_TABLE_ACTIONS = (
    "GetItem",
    "BatchGetItem",
    "Query",
    "Scan",
    "PutItem",
    "UpdateItem",
    "DeleteItem",
    "BatchWriteItem",
    "ConditionCheckItem",
    "DescribeTable",
)


class Needs(Construct):
    """One wire's resources, by the id of the need."""

    def __init__(self, scope: Construct, storage: Storage) -> None:
        super().__init__(scope, "Needs")
        self._storage = storage
        self._stated: dict[str, needs.Need] = {}
        self.resources: dict[str, Any] = {}
        self.offered: set[str] = set()
        at_synth(self, self._unwanted)

    def _unwanted(self) -> list[str]:
        """After a slip in an id, the handler would get a new, empty resource instead."""
        return [
            f"resources= gives {id!r}, which no handler of this wire needs. "
            f"They need: {', '.join(map(repr, self.resources)) or 'nothing'}."
            for id in sorted(self.offered - self.resources.keys())
        ]

    def locate(self, need: needs.Need, given: Any) -> str:
        """The address of the resource, which is `given` or else made on first use."""
        first = self._stated.setdefault(need.variable, need)
        resource: Any = self.resources.get(need.id, given)
        if first != need or given not in (None, resource):
            raise ConfigError(
                f"{self.node.path}: handlers of one wire share the need {need.id!r}, but "
                f"{first!r} and {need!r}, or the resources given for them, differ. "
                "Make them agree, or give one another id."
            )
        resource = self.resources[need.id] = resource or self._create(need)
        return self._address(need, resource)

    def provide(self, need: needs.Need, given: Any, access: Access) -> str:
        """Locate the resource, and grant its use."""
        address, resource = self.locate(need, given), self.resources[need.id]
        match need:
            case needs.Table():
                access.use_table(resource, *_TABLE_ACTIONS)
            case needs.Queue():
                access.send(resource)
            case needs.Topic():
                access.publish(resource)
            case _:
                job = Stack.of(self).format_arn(
                    service="glue",
                    resource="job",
                    resource_name=address,
                    arn_format=ArnFormat.SLASH_RESOURCE_NAME,
                )
                access.allow(["glue:StartJobRun", "glue:GetJobRun", "glue:GetJobRuns"], [job])
        return address

    def _address(self, need: needs.Need, resource: Any) -> str:
        attribute = next(name for sort, name in _ADDRESSES.items() if isinstance(need, sort))
        address = getattr(resource, attribute, None)
        if isinstance(need, needs.GlueJob):
            address = (
                resource if isinstance(resource, str) else address or getattr(resource, "ref", None)
            )
        if not address:
            raise ConfigError(
                f"{self.node.path}: resources[{need.id!r}] is a {type(resource).__name__}, which "
                f"has no {attribute}. The handler needs a {type(need).__name__}."
            )
        return str(address)

    def _create(self, need: needs.Need) -> Any:
        match need:
            case needs.Table():
                return self._storage.table(self, need.id, need.partition_key, need.sort_key)
            case needs.Queue():
                queue = self._storage.queue(self, need.id, queue_name=need.name)
                acknowledge(queue, "SQS3", "Its reader is not wired here, and owns its failures.")
                return queue
            case needs.Topic():
                key = self._storage.key or kms.Alias.from_alias_name(
                    self, f"{need.id}:key", "alias/aws/sns"
                )
                return sns.Topic(self, need.id, master_key=key, enforce_ssl=True)
        raise ConfigError(
            f"{self.node.path}: a handler needs the {type(need).__name__} {need.id!r}, which "
            f"wiring cannot create. Pass it in resources={{{need.id!r}: ...}}."
        )
