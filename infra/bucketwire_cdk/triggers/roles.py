"""Roles for the services that deliver on a trigger's behalf."""

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from bucketwire_cdk.access import Access


def service_role(scope: Construct, id: str, service: str) -> tuple[iam.Role, Access]:
    """A role that `service` assumes, and the policy to grant it by."""
    holder = Construct(scope, id)
    account = {"StringEquals": {"aws:SourceAccount": Stack.of(scope).account}}
    # Firehose's guide gives its trust no such condition, and a key that it did not send would fail.
    conditions = None if service == "firehose" else account
    principal = iam.ServicePrincipal(f"{service}.amazonaws.com", conditions=conditions)
    role = iam.Role(holder, "Role", assumed_by=principal)
    return role, Access(holder, role)
