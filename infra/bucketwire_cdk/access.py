"""What a handler's role may do, statement by statement."""

import re
from collections.abc import Iterable, Sequence

from aws_cdk import Names, Token
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from bucketwire.keys import Keys
from bucketwire_cdk.findings import acknowledge_wildcards, at_synth
from bucketwire_cdk.proofs.keysets import globs

_READ = ("s3:GetObject", "s3:GetObjectVersion")
# CopyObject takes tags and annotations along, and needs leave to read and to write each.
_COPY_FROM = (
    "s3:GetObjectTagging",
    "s3:GetObjectVersionTagging",
    "s3:GetObjectAnnotation",
    "s3:GetObjectVersionAnnotation",
)
_WRITE = (
    "s3:PutObject",
    "s3:PutObjectTagging",
    "s3:PutObjectVersionTagging",  # A copy in parts is tagged afterwards, by its version.
    "s3:PutObjectAnnotation",
    "s3:AbortMultipartUpload",
)
_CONSUME = (
    "sqs:ReceiveMessage",
    "sqs:DeleteMessage",
    "sqs:ChangeMessageVisibility",
    "sqs:GetQueueAttributes",
    "sqs:GetQueueUrl",
)


def _literal(text: str) -> str:
    """IAM reads `*`, `?` and `$` in a resource as syntax, and these variables as the characters."""
    return text if Token.is_unresolved(text) else re.sub(r"[*?$]", r"${\g<0>}", text)


class Access(iam.Policy):
    """A policy that lives beside the wiring, so the role may be in any stack without a cycle."""

    def __init__(self, scope: Construct, role: iam.IRole) -> None:
        # CDK's default name lacks the stack's, so two stacks would overwrite it on a shared role.
        name = Names.unique_resource_name(scope, max_length=128)
        super().__init__(scope, "Access", policy_name=name, roles=[role])
        self._wildcards: dict[str, str] = {}
        self._granted: set[tuple[tuple[str, ...], tuple[str, ...]]] = set()
        at_synth(self, lambda: acknowledge_wildcards(self, self._wildcards))

    def allow(self, actions: Sequence[str], resources: Sequence[str], *, why: str = "") -> None:
        """`why` gives the reason for a wildcard in `resources`."""
        grant = (tuple(actions), tuple(resources))
        if resources and grant not in self._granted:
            self._granted.add(grant)
            self.add_statements(iam.PolicyStatement(actions=[*actions], resources=[*resources]))
            if why:
                self._wildcards.update((arn, why) for arn in resources if "*" in arn)

    def use_key(self, key: kms.IKey | None, *, to_write: bool = False) -> None:
        actions = ["kms:Decrypt", "kms:GenerateDataKey"] if to_write else ["kms:Decrypt"]
        # An AWS-managed key admits the account's roles by itself.
        if key is None or key.key_id.startswith("alias/aws/"):
            return
        if not key.key_id.startswith("alias/"):
            self.allow(actions, [key.key_arn])
            return
        # IAM does not take an alias as a resource.
        by_alias = {"ForAnyValue:StringEquals": {"kms:ResourceAliases": key.key_id}}
        self.add_statements(
            iam.PolicyStatement(actions=actions, resources=["*"], conditions=by_alias)
        )
        self._wildcards["*"] = "A condition limits this to the key that has the given alias."

    def read(self, bucket: s3.IBucket, sets: Sequence[Keys], *, to_copy: bool = False) -> None:
        if sets:
            self._on_keys(_READ + _COPY_FROM if to_copy else _READ, bucket, sets, "reads")
            # With a condition on the prefix, a missing key would answer 403 rather than 404.
            self.allow(["s3:ListBucket"], [bucket.bucket_arn])
            self.use_key(bucket.encryption_key)

    def write(self, bucket: s3.IBucket, sets: Sequence[Keys]) -> None:
        if sets:
            self._on_keys(_WRITE, bucket, sets, "writes")
            self.use_key(bucket.encryption_key, to_write=True)

    def delete(self, bucket: s3.IBucket, sets: Sequence[Keys]) -> None:
        self._on_keys(["s3:DeleteObject"], bucket, sets, "deletes")

    def use_table(self, table: dynamodb.ITable, *actions: str) -> None:
        self.allow([f"dynamodb:{action}" for action in actions], [table.table_arn])
        self.use_key(table.encryption_key)

    def send(self, queue: sqs.IQueue) -> None:
        self.allow(["sqs:SendMessage"], [queue.queue_arn])
        self.use_key(queue.encryption_master_key, to_write=True)

    def publish(self, topic: sns.ITopic) -> None:
        self.allow(["sns:Publish"], [topic.topic_arn])
        self.use_key(topic.master_key, to_write=True)

    def consume(self, queue: sqs.IQueue) -> None:
        self.allow(_CONSUME, [queue.queue_arn])
        self.use_key(queue.encryption_master_key)

    def _on_keys(
        self, actions: Sequence[str], bucket: s3.IBucket, sets: Iterable[Keys], verb: str
    ) -> None:
        patterns = dict.fromkeys(pattern for keys in sets for pattern in globs(keys, _literal))
        self.allow(
            actions,
            [f"{bucket.bucket_arn}/{pattern}" for pattern in patterns],
            why=f"These are exactly the keys that the handler declares it {verb}.",
        )
