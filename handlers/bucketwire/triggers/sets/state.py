"""What the ledger knows of one set, and how that changes. Nothing here does I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from bucketwire.errors import ConfigError
from bucketwire.ledger.notes import Note
from bucketwire.ledger.row import digest

FORMAT = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Member:
    """The newest change to a member's key. A removal is kept, to outrank a late arrival."""

    change: str
    order: str
    present: bool
    etag: str | None = None
    version_id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SetState:
    """Field names are stored."""

    group: Mapping[str, str]
    members: Mapping[str, Member] = field(default_factory=dict)
    generation: int = 0
    opened: float | None = None  # When the first member was recorded.
    alerted: bool = False
    runner: Sequence[str] = ()  # The row and owner of the run that last called the function.
    done: str | None = None  # The event id for which the function last returned.

    @classmethod
    def read(cls, note: Note | None, group: Mapping[str, str]) -> "SetState":
        if note is None:
            return cls(group=group)
        fields = dict(note)
        if (found := fields.pop("format", None)) != FORMAT:
            raise ConfigError(
                f"The set {dict(group)} is stored in format {found}, and this release reads "
                f"format {FORMAT}. Upgrade bucketwire."
            )
        fields["members"] = {name: Member(**values) for name, values in note["members"].items()}
        return cls(**fields)

    def note(self) -> Note:
        return {"format": FORMAT, **asdict(self), "runner": list(self.runner)}

    def recording(self, name: str, member: Member, generation: int, now: float) -> "SetState":
        held = self.members.get(name)
        if held and held.order > member.order:
            return self  # From a run that outlived its lease.
        return replace(
            self,
            members={**self.members, name: member},
            generation=max(self.generation, generation),
            opened=self.opened or (now if member.present else None),
        )

    def missing(self, required: Sequence[str]) -> list[str]:
        return [
            name for name in required if not (name in self.members and self.members[name].present)
        ]

    def event_id(self, subject: str, *, per_change: bool) -> str:
        changes = sorted(member.change for member in self.members.values()) if per_change else ()
        return digest(subject, self.generation, *changes)
