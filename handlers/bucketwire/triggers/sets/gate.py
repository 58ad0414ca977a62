"""Keeps the state of one handler's sets in the ledger."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from bucketwire.delivery.run import Run
from bucketwire.errors import Defer
from bucketwire.ledger.notes import Note, notes_in
from bucketwire.ledger.row import State
from bucketwire.ledger.store import Ledger
from bucketwire.triggers.sets.agenda import Agenda
from bucketwire.triggers.sets.state import Member, SetState


class Gate:
    """A `subject` is the bucket and the label of one set."""

    def __init__(
        self, name: str, ledger: Ledger, *, retention_days: float, deadline: float | None
    ) -> None:
        self._ledger, self._deadline = ledger, deadline
        # No handler's name has a colon, so these stay apart from a user's own notes.
        self._sets = notes_in(ledger, f"{name}:sets", retention_days=retention_days)
        self._agenda = Agenda(notes_in(ledger, f"{name}:due", retention_days=retention_days))

    def get(self, subject: str, group: Mapping[str, str]) -> SetState:
        return SetState.read(self._sets.get(subject), group)

    def update(
        self, subject: str, group: Mapping[str, str], change: Callable[[SetState], SetState]
    ) -> SetState:
        def changed(note: Note | None) -> Note:
            return change(SetState.read(note, group)).note()

        return SetState.read(self._sets.update(subject, changed), group)

    def record(self, subject: str, group: Mapping[str, str], name: str, run: Run) -> SetState:
        """Enter the change that `run` delivers, to the member `name`."""
        row, now = run.row, run.services.clock()
        member = Member(
            change=row.change,
            order=row.order,
            present=not row.removed,
            etag=row.etag,
            version_id=row.version_id,
        )
        if self._deadline is not None:
            state = self.get(subject, group)
            # The agenda is written first, so that no crash leaves a set open and unwatched.
            opens = member.present and not state.opened
            reopens = not member.present and state.opened and not state.done
            if opens or reopens:
                self._agenda.add(subject, now, now + self._deadline)
        return self.update(
            subject, group, lambda state: state.recording(name, member, row.generation, now)
        )

    def taken_by(self, run: Run, state: SetState) -> SetState:
        """The state with `run` in charge. A set is leased for as long as its runner's own row."""
        ours = [run.row.id, run.row.owner]
        if state.runner and state.runner != ours:
            row = self._ledger.get(state.runner[0])
            live = row and row.state is State.RUNNING and row.lease_until > run.services.clock()
            if row and live and row.owner == state.runner[1]:
                raise Defer("The function is running for this set.")
        return replace(state, runner=ours)

    def overdue(self, until: float, now: float) -> Iterator[tuple[str, SetState]]:
        """Sets past their deadline at `until` that have neither run nor been reported."""
        assert self._deadline is not None
        for subject in self._agenda.due(min(until, now + self._deadline), now):
            state = self.get(subject, {})
            late = state.opened and state.opened + self._deadline <= until
            if late and not (state.done or state.alerted):
                yield subject, state
