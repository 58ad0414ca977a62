"""Makes whatever holds data: encrypted, reached over TLS only, and kept unless asked otherwise."""

from dataclasses import dataclass
from typing import Any

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire.needs import KeyType

_TYPES = {
    "S": dynamodb.AttributeType.STRING,
    "N": dynamodb.AttributeType.NUMBER,
    "B": dynamodb.AttributeType.BINARY,
}


@dataclass(frozen=True)
class Storage:
    key: kms.IKey | None
    removal_policy: RemovalPolicy

    def queue(self, scope: Construct, id: str, **props: Any) -> sqs.Queue:
        props.setdefault("retention_period", Duration.days(14))
        return sqs.Queue(
            scope,
            id,
            encryption=sqs.QueueEncryption.KMS if self.key else sqs.QueueEncryption.SQS_MANAGED,
            encryption_master_key=self.key,
            enforce_ssl=True,
            removal_policy=self.removal_policy,
            **props,
        )

    def table(
        self,
        scope: Construct,
        id: str,
        partition_key: tuple[str, KeyType],
        sort_key: tuple[str, KeyType] | None = None,
        **props: Any,
    ) -> dynamodb.Table:
        return dynamodb.Table(
            scope,
            id,
            partition_key=_attribute(*partition_key),
            sort_key=_attribute(*sort_key) if sort_key else None,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            encryption_key=self.key,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            removal_policy=self.removal_policy,
            **props,
        )


def _attribute(name: str, key_type: KeyType) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=_TYPES[key_type])
