"""Everything that an app wires, gathered from all its stacks and put to the proofs at synth."""

from itertools import pairwise

import jsii
from aws_cdk import AspectPriority, Aspects, IAspect, Stack, Stage
from aws_cdk import aws_s3 as s3
from constructs import Construct, IConstruct

from bucketwire_cdk import notifications
from bucketwire_cdk.declaration import Declaration
from bucketwire_cdk.findings import at_synth, warn
from bucketwire_cdk.proofs import loops, rules
from bucketwire_cdk.survey import Survey


@jsii.implements(IAspect)
class Plan(Construct):
    """One per stage, since CDK synthesises each stage by itself. Its proofs span the whole app."""

    @classmethod
    def of(cls, scope: Construct) -> "Plan":
        stage = Stage.of(scope) or Stack.of(scope)
        found = stage.node.try_find_child("BucketWirePlan")
        return found if isinstance(found, Plan) else cls(stage, "BucketWirePlan")

    def __init__(self, scope: Construct, id: str) -> None:
        super().__init__(scope, id)
        self.declarations: list[Declaration] = []
        self.notifiers: dict[tuple[str, str], notifications.Notifier] = {}
        self.taken: dict[str, str] = {}
        Aspects.of(self).add(self, priority=AspectPriority.MUTATING)
        at_synth(self, self._prove)

    def notifier(self, scope: Construct, bucket: s3.IBucket) -> notifications.Notifier:
        stack = Stack.of(scope)
        key = (stack.node.path, bucket.bucket_name)
        if key not in self.notifiers:
            self.notifiers[key] = notifications.Notifier(stack, bucket)
        return self.notifiers[key]

    def visit(self, node: IConstruct) -> None:
        """Make every resource that configures a wired bucket, ours or not, keep the others'."""
        for resources in self._survey().configurers.values():
            for resource in resources:
                notifications.share(resource)
            for first, second in pairwise(resources):
                if Stack.of(first) is Stack.of(second):
                    second.node.add_dependency(first)
                    warn(
                        second,
                        "imported-twice",
                        f"{first.node.path} sets notifications on the same bucket. Removing "
                        "either from the stack would remove those of both: import the bucket once.",
                    )

    def _prove(self) -> list[str]:
        survey = self._survey()
        actors = [survey.actor(each) for each in survey.declarations]
        if self.declarations:
            for doubt in loops.doubts(actors, survey.names.maybe_same):
                warn(self.declarations[0].scope, "unchecked", doubt)
        quota = self.node.try_get_context("bucketwire:rules-per-bus") or rules.USUAL_MAX_RULES
        return [
            *loops.refusals(actors),
            *survey.overlap_refusals(),
            *survey.ledger_refusals(),
            *rules.refusals(list(survey.rules()), rules_per_bus=int(quota)),
        ]

    def _survey(self) -> Survey:
        constructs = self.node.root.node.find_all()
        plans = [each for each in constructs if isinstance(each, Plan)]
        return Survey(
            constructs,
            [each for plan in plans for each in plan.declarations],
            [each for plan in plans for each in plan.notifiers.values()],
        )
