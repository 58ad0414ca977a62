"""Finds functions whose roles let them start themselves, alone or by way of each other."""

from collections.abc import Iterable, Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from bucketwire.keys import Keys
from bucketwire.operate.account import every
from bucketwire.operate.diagnosis import globs
from bucketwire.operate.diagnosis.destinations import is_ours
from bucketwire.operate.diagnosis.examination import Examination, Listener, Trigger, if_set
from bucketwire.operate.diagnosis.policies import Statement, allows, covers, several, statements
from bucketwire.operate.wiring import Wiring, wirings_in


def find_loops(exam: Examination) -> None:
    if not exam.listeners:
        return
    bucket_policy: list[Statement] = []
    with exam.reading(exam.bucket_arn), if_set("NoSuchBucketPolicy"):
        reply = exam.client(exam.bucket_arn).get_bucket_policy(Bucket=exam.bucket)
        bucket_policy = statements(reply["Policy"])
    triggers = dict(_true_triggers(exam))

    # For each function, the functions that it can start, each with a key that does so.
    starts: dict[str, dict[str, str]] = {arn: {} for arn in triggers}
    for arn, started in starts.items():
        role = exam.listeners[arn].configuration["Role"]
        with exam.reading(role):
            policy = [*_role_policy(exam, role), *bucket_policy]
            for other, theirs in triggers.items():
                if key := next(_writable(exam, role, policy, theirs), None):
                    started[other] = key

    while cycle := _cycle(starts):
        names = {arn: exam.listeners[arn].configuration["FunctionName"] for arn in cycle}
        steps = [
            f"{names[one]} may write {starts[one].pop(other)!r}, which starts {names[other]}"
            for one, other in pairwise(cycle)
        ]
        fix = "Limit the role to keys that the filter leaves out, or narrow the filter."
        exam.find("loop", cycle[0], f"{'; '.join(steps)}. That can go on for ever.", fix)


def _cycle(starts: dict[str, dict[str, str]]) -> list[str] | None:
    if own := next((arn for arn in starts if arn in starts[arn]), None):
        return [own, own]
    try:
        TopologicalSorter(starts).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


def _true_triggers(exam: Examination) -> Iterator[tuple[str, set[Trigger]]]:
    """A route may carry more than a bucketwire handler takes, and the handler ignores the rest."""

    @cache
    def wirings() -> dict[str | None, Wiring]:
        found: dict[str | None, Wiring] = {}
        with exam.reading("The stacks that hold handlers' filters"):
            cloudformation = exam.account.client("cloudformation", exam.region)
            for stack in every(cloudformation, "describe_stacks", "Stacks"):
                found |= {wiring.function: wiring for wiring in wirings_in(stack)}
        return found

    for arn, listener in exam.listeners.items():
        function = listener.configuration
        wiring = wirings().get(function["FunctionName"]) if is_ours(function) else None
        if wiring and wiring.filters:
            yield arn, set(_within(listener, wiring.filters, wiring.kinds))
        else:
            yield arn, listener.triggers


def _within(listener: Listener, filters: Iterable[Keys], kinds: Iterable[str]) -> Iterator[Trigger]:
    for keys in filters:
        for trigger in listener.triggers:
            if ("created" if trigger.action == "s3:PutObject" else "tagged") in kinds:
                yield trigger.narrowed(globs.starting(keys.prefix), globs.ending(keys.suffix))


def _role_policy(exam: Examination, role: str) -> Iterator[Statement]:
    iam, named = exam.client(role), {"RoleName": role.rpartition("/")[2]}
    for name in every(iam, "list_role_policies", "PolicyNames", **named):
        yield from statements(iam.get_role_policy(PolicyName=name, **named)["PolicyDocument"])
    for attached in every(iam, "list_attached_role_policies", "AttachedPolicies", **named):
        arn = attached["PolicyArn"]
        with exam.reading(arn):
            current = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
            version = iam.get_policy_version(PolicyArn=arn, VersionId=current)["PolicyVersion"]
            yield from statements(version["Document"])


def _writable(
    exam: Examination, role: str, policy: list[Statement], triggers: set[Trigger]
) -> Iterator[str]:
    """Keys that start one of `triggers`, and that the whole policy lets the role write."""
    root = f"{exam.bucket_arn}/"
    for trigger in sorted(triggers, key=repr):
        for statement in policy:
            if statement["Effect"] != "Allow" or not covers(statement, "Action", trigger.action):
                continue
            for resource in several(statement.get("Resource", "*")):
                wanted = [globs.of_policy(resource), *((*root, *glob) for glob in trigger.keys)]
                readable = (*root, globs.Wild.ANY, *"example", globs.Wild.ANY)
                arn = globs.witness([*wanted, readable]) or globs.witness(wanted)
                if arn and allows(policy, role, trigger.action, arn):
                    yield arn.removeprefix(root)
