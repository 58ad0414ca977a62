"""What a deployed stack says about its handlers, in one output for each."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import unquote_plus

from bucketwire.aws import error_code
from bucketwire.keys import Keys, any_match
from bucketwire.operate.account import Account, OperateError

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Wiring:
    name: str
    route: str
    bucket: str
    table: str
    queue_url: str
    dead_letter_queue_url: str
    backstop_queue_url: str | None = None
    filters: tuple[Keys, ...] = ()
    kinds: tuple[str, ...] = ()
    versions: str | None = None
    retention_days: float = 30
    function: str | None = None
    rule: str | None = None
    bus: str | None = None
    archive: str | None = None
    match: Mapping[str, Any] = field(default_factory=dict)
    batch_operations: Mapping[str, str] | None = None

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Wiring":
        if facts["bucketwire"] != FORMAT:
            raise OperateError(
                f"Handler {facts.get('name')!r} is described in format {facts['bucketwire']}, and "
                f"this release reads format {FORMAT}. Upgrade bucketwire."
            )
        known = {each.name: facts[each.name] for each in fields(cls) if each.name in facts}
        known["filters"] = tuple(Keys(**keys) for keys in facts["filters"])
        known["kinds"] = tuple(facts["kinds"])
        return cls(**known)

    @property
    def dead_ends(self) -> list[str]:
        return [url for url in (self.dead_letter_queue_url, self.backstop_queue_url) if url]

    def why_not(self, key: str, size: int | None) -> str | None:
        """Why this handler is not called for an object, or None if it is."""
        if not any_match(self.filters, key):
            return self._mismatch(key)
        if key.endswith("/") and not size:
            return "It is a folder marker."
        patterns = self.match.get("key") or []
        patterns = [patterns] if isinstance(patterns, str) else patterns
        if patterns and not any(_fits(key, pattern) for pattern in patterns):
            return f"The rule takes only keys like {' or '.join(map(repr, patterns))}."
        if size is not None and size < self.match.get("min_size", 0):
            return f"It is {size:,} bytes, and the rule's min_size is {self.match['min_size']:,}."
        if size is not None and size > self.match.get("max_size", size):
            return f"It is {size:,} bytes, and the rule's max_size is {self.match['max_size']:,}."
        return None

    def _mismatch(self, key: str) -> str:
        prefix = self.filters[0].prefix
        if key.startswith(prefix):
            wanted = " or ".join(repr(keys.suffix) for keys in self.filters)
            reason = f"The key does not end with {wanted}."
        else:
            reason = f"The key does not start with {prefix!r}."
        lowered = [Keys(keys.prefix.lower(), keys.suffix.lower()) for keys in self.filters]
        if any_match(lowered, key.lower()):
            return f"{reason} Letter case counts."
        if any_match(self.filters, key.lstrip("/")):
            return f"{reason} Its leading slash counts."
        if any_match(self.filters, unquote_plus(key)):
            return f"{reason} It would match if it were not URL-encoded."
        return reason


def unlisted(match: Mapping[str, Any]) -> list[str]:
    """What a rule matches on that no listing of the bucket tells."""
    return sorted(match.keys() & {"reason", "requester"})


def _fits(key: str, pattern: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), key, re.DOTALL))


def wirings_in(description: Mapping[str, Any]) -> Iterator[Wiring]:
    for output in description.get("Outputs", ()):
        if re.match(r'\{\s*"bucketwire"\s*:', output["OutputValue"]):
            yield Wiring.of(json.loads(output["OutputValue"]))


def wirings_of(account: Account, stack: str) -> list[Wiring]:
    cloudformation = account.client("cloudformation")
    try:
        (description,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
    except Exception as error:
        if error_code(error) != "ValidationError":
            raise
        raise OperateError(
            f"There is no stack {stack!r} in {cloudformation.meta.region_name}. "
            "Check --stack, --region and --profile."
        ) from None
    wirings = sorted(wirings_in(description), key=lambda wiring: (wiring.name, wiring.bucket))
    if not wirings:
        raise OperateError(
            f"Stack {stack!r} wires no handler. Name the stack that holds the BucketWire, which "
            "may be a nested one."
        )
    return wirings


def chosen(wirings: list[Wiring], names: str | Iterable[str]) -> list[Wiring]:
    """Those named, as `name` or `name@bucket`. No names choose all."""
    wanted = [names] if isinstance(names, str) else list(names)
    for name in wanted:
        if not any(name in _names(wiring) for wiring in wirings):
            known = ", ".join(dict.fromkeys(wiring.name for wiring in wirings))
            raise OperateError(f"The stack has no handler {name!r}. Its handlers are: {known}.")
    return [wiring for wiring in wirings if not wanted or _names(wiring) & set(wanted)]


def the_one(wirings: list[Wiring], name: str) -> Wiring:
    first, *others = chosen(wirings, name)
    if others:
        spellings = " or ".join(f"{name}@{wiring.bucket}" for wiring in (first, *others))
        raise OperateError(f"{name!r} is wired to several buckets. Say {spellings}.")
    return first


def _names(wiring: Wiring) -> set[str]:
    return {wiring.name, f"{wiring.name}@{wiring.bucket}"}
