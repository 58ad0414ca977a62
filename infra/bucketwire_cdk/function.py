"""A handler in a Lambda function, reading from its queue."""

from typing import TYPE_CHECKING, Unpack

from aws_cdk import Duration, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire_cdk.bundled import bundled_function
from bucketwire_cdk.consumer import Consumer
from bucketwire_cdk.findings import acknowledge, acknowledge_managed_policy
from bucketwire_cdk.options import Options, merged, refuse_unknown
from bucketwire_cdk.polling import Polling, timeout_of

if TYPE_CHECKING:
    from bucketwire_cdk.wire import BucketWire

_DEFAULT_TIMEOUT_SECONDS = 60
_DEFAULT_MEMORY_SIZE = 512
_VPC_POLICY = "service-role/AWSLambdaVPCAccessExecutionRole"
_ABOUT_THE_FUNCTION = (
    "memory_size",
    "timeout",
    "ephemeral_storage_size",
    "runtime",
    "architecture",
    "requirements",
    "layers",
    "vpc",
    "vpc_subnets",
    "security_groups",
    "tracing",
    "log_retention",
)


class WiredHandler(Consumer):
    """What a route returns for a handler: `function`, `role`, `queue` and `dead_letter_queue`.

    Make one yourself to give one subscriber of `fan_out` its own options.
    """

    def __init__(
        self, wire: "BucketWire", handler: BaseHandler, **options: Unpack[Options]
    ) -> None:
        name = getattr(handler, "name", repr(handler))
        refuse_unknown(options, Options.__optional_keys__, f"The route of {name}")
        own = options.get("function")
        if own is not None:
            _check_own_function(wire, name, own, options)
        settings = merged(wire.defaults, options)
        given = settings.get("timeout")
        timeout = given.to_seconds() if given else _DEFAULT_TIMEOUT_SECONDS
        polling = Polling(
            name,
            settings,
            timeout_of(own) if own else timeout,
            objects=getattr(handler, "batch_size", 1),
        )
        super().__init__(
            wire, handler, settings, timeout=polling.timeout, visibility=polling.visibility
        )
        self.function = own or self._make_function(timeout)
        assert self.function.role is not None
        self.role = self.function.role
        self.access = self._serve(self.role, self.function)
        if own:
            self._take(own.function_arn, f"the function {own.node.path}")
        else:
            self._finish_role()
        for variable, value in {**settings.get("environment", {}), **self.environment}.items():
            self.function.add_environment(variable, value)
        polling.connect(self, self.queue, self.function, self.access)
        self.describe(function=self.function.function_name)

    def _make_function(self, timeout: float) -> lambda_.Function:
        options = self.options
        function, self._logs = bundled_function(
            self,
            self.parent or self.handler,
            options,
            self.wire.storage.removal_policy,
            requirements=options.get("requirements", ()),
            description=f"{self.name}, wired by bucketwire"[:256],
            timeout=Duration.seconds(timeout),
            memory_size=options.get("memory_size", _DEFAULT_MEMORY_SIZE),
            ephemeral_storage_size=options.get("ephemeral_storage_size"),
            layers=[*options.get("layers", ())] or None,
            vpc=options.get("vpc"),
            vpc_subnets=options.get("vpc_subnets"),
            security_groups=[*options.get("security_groups", ())] or None,
            tracing=lambda_.Tracing.ACTIVE if options.get("tracing") else None,
        )
        return function

    def _finish_role(self) -> None:
        self.access.allow(["logs:CreateLogStream", "logs:PutLogEvents"], [self._logs.log_group_arn])
        if "vpc" in self.options:
            self.role.add_managed_policy(
                iam.ManagedPolicy.from_aws_managed_policy_name(_VPC_POLICY)
            )
            acknowledge_managed_policy(self.role, _VPC_POLICY, "Lambda needs it to join a VPC.")
        if self.options.get("tracing"):
            acknowledge(self.role, "IAM5[Resource::*]", "X-Ray's actions take no resource.")


def _check_own_function(
    wire: "BucketWire", name: str, function: lambda_.IFunction, options: Options
) -> None:
    if not isinstance(function, lambda_.Function) or Stack.of(function) is not Stack.of(wire):
        raise ConfigError(
            f"function= of {name} is not defined in the wire's stack, so it cannot be told where "
            "its ledger is. Define it there, or wire it as Target(function, prefix=...)."
        )
    if idle := [option for option in _ABOUT_THE_FUNCTION if option in options]:
        raise ConfigError(
            f"{idle[0]}= has no effect on {name}, which brings its own function. Set it there."
        )
