"""What the proofs need to know about each thing that is wired."""

from collections.abc import Sequence
from dataclasses import dataclass

from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_s3 as s3
from constructs import Construct

from bucketwire.events.model import Kind
from bucketwire.keys import Keys


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What starts one handler or target, and what it changes.

    `subject` is the handler or target itself, by which another's `follows` refers to it.
    """

    scope: Construct
    subject: object
    name: str
    label: str
    bucket: s3.IBucket
    filters: Sequence[Keys] = ()
    kinds: frozenset[Kind] = frozenset()
    writes: Sequence[tuple[s3.IBucket, Keys]] = ()
    deletes: Sequence[tuple[s3.IBucket, Keys]] = ()
    follows: Sequence[object] = ()
    ledger: dynamodb.ITable | None = None
