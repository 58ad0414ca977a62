"""Lets an AWS service deliver to a queue, topic or function, once it is known that it can."""

from aws_cdk import IResource, Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from constructs import Construct, IConstruct, IDependable

from bucketwire.errors import ConfigError
from bucketwire_cdk.findings import warn
from bucketwire_cdk.queues import resource_of

Destination = sqs.IQueue | sns.ITopic | lambda_.IFunction


def sort_of(thing: object) -> str | None:
    """An imported resource is of no public class, so tell them apart by their ARN's attribute."""
    sorts = ("function", "queue", "topic", "event_bus")
    return next((sort for sort in sorts if hasattr(thing, f"{sort}_arn")), None)


def arn_of(thing: object) -> str:
    return str(getattr(thing, f"{sort_of(thing)}_arn"))


def refuse_fifo(scope: Construct, to: Destination) -> None:
    if getattr(to, "fifo", False):
        raise ConfigError(
            f"{scope.node.path}: {to.node.path} is FIFO, and S3's notifications cannot reach a "
            "FIFO queue or topic. Use event_bridge(...), which can fill a FIFO queue."
        )


def refuse_other_region(scope: Construct, source: str, region: str, to: IResource) -> None:
    there = to.env.region
    if region != there and not (Token.is_unresolved(region) or Token.is_unresolved(there)):
        raise ConfigError(
            f"{scope.node.path}: {source} is in {region} and {to.node.path} in {there}, but events "
            f"are delivered within one region. Wire it in {region}, or forward the events to a "
            f"bus in {there} with event_bridge(Target(bus))."
        )


def allow_sender(
    scope: Construct,
    to: Destination,
    service: str,
    source: IConstruct,
    source_arn: str,
    account: str | None = None,
) -> list[IDependable]:
    """Allow `service`, such as "s3", on behalf of `source` alone. Returns what must exist first."""
    principal = f"{service}.amazonaws.com"
    account = account or Stack.of(scope).account
    if sort_of(to) == "function":
        permission = lambda_.CfnPermission(
            scope,
            f"Allow-{service}",
            action="lambda:InvokeFunction",
            function_name=arn_of(to),
            principal=principal,
            source_arn=source_arn,
            # Only a bucket's ARN lacks an account, and Lambda takes this for few other services.
            source_account=account if service == "s3" else None,
        )
        return [permission]
    assert not isinstance(to, lambda_.Function)
    conditions = {"StringEquals": {"aws:SourceAccount": account}}
    if _would_be_a_cycle(scope, to, source, source_arn):
        warn(
            scope,
            "account-wide-policy",
            f"The policy of {to.node.path} admits {principal} for the whole account: naming "
            f"{source.node.path} would make two stacks depend on each other.",
        )
    else:
        conditions["ArnEquals"] = {"aws:SourceArn": source_arn}
    return allow_service(scope, to, principal, conditions)  # type: ignore[arg-type]


def allow_service(
    scope: Construct,
    to: sqs.IQueue | sns.ITopic,
    principal: str,
    conditions: dict[str, dict[str, str]],
) -> list[IDependable]:
    is_queue = sort_of(to) == "queue"
    action = "sqs:SendMessage" if is_queue else "sns:Publish"
    account = {"StringEquals": conditions["StringEquals"]}
    # SNS and KMS are not told on whose behalf EventBridge publishes, so a condition would deny it.
    anonymous = principal.startswith("events.") and not is_queue
    grants: list[tuple[sqs.IQueue | sns.ITopic | kms.IKey, list[str], str, object]] = [
        (to, [action], arn_of(to), conditions)
    ]
    if key := _customer_key(scope, to, principal):
        # The key may also encrypt the bucket, so naming the bucket in its policy would be a cycle.
        grants.append((key, ["kms:GenerateDataKey", "kms:Decrypt"], "*", account))
    needed: list[IDependable] = []
    for resource, actions, arn, condition in grants:
        result = resource.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal(principal)],
                actions=actions,
                resources=[arn],
                conditions=None if anonymous else condition,  # type: ignore[arg-type]
            )
        )
        if not result.statement_added:
            warn(
                scope,
                "imported-policy",
                f"{resource.node.path} is imported, so its policy could not be changed or checked. "
                f"It must allow {' and '.join(actions)} to {principal}.",
            )
        elif result.policy_dependable and resource is to:
            needed.append(result.policy_dependable)
    return needed


def _would_be_a_cycle(scope: Construct, to: IConstruct, source: IConstruct, arn: str) -> bool:
    here = Stack.of(scope)
    made_here = Stack.of(source) is here and source.node.default_child is not None
    return made_here and Stack.of(to) is not here and Token.is_unresolved(arn)


def _customer_key(scope: Construct, to: sqs.IQueue | sns.ITopic, principal: str) -> kms.IKey | None:
    key: kms.IKey | None = getattr(to, "encryption_master_key", None) or getattr(
        to, "master_key", None
    )
    resource = resource_of(to) or to.node.default_child  # type: ignore[arg-type]
    names = [getattr(resource, "kms_master_key_id", None), key and key.key_id]
    if any("alias/aws/" in str(Stack.of(to).resolve(name)) for name in names if name):
        raise ConfigError(
            f"{scope.node.path}: {to.node.path} is encrypted with an AWS-managed key, which "
            f"{principal} can never be allowed to use. Use a customer-managed key or, for a "
            "queue, SQS-managed encryption."
        )
    return key
