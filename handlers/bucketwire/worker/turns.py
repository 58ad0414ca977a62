"""The engine for threads that take messages one by one, and so cannot plan their order."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bucketwire.delivery.engine import Engine
from bucketwire.delivery.work import Result, Task


class TurnTakingEngine(Engine):
    """Events for one key wait for each other, and a last attempt has the process to itself."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._turn = threading.Condition()
        self._active: set[str] = set()
        self._wanted_alone = 0

    def deliver(
        self, tasks: Sequence[Task], *, alone: bool, receives: int = 1
    ) -> list[Result | None]:
        with self._holding({task.label for task in tasks}, alone=False):
            return super().deliver(tasks, alone=False, receives=receives)

    def deliver_alone(self, task: Task, receives: int = 1) -> Result:
        with self._holding({task.label}, alone=True):
            (result,) = super().deliver([task], alone=True, receives=receives)
        assert result is not None
        return result

    @contextmanager
    def _holding(self, labels: set[str], *, alone: bool) -> Iterator[None]:
        def is_our_turn() -> bool:
            if alone:
                return not self._active
            return not self._wanted_alone and self._active.isdisjoint(labels)

        with self._turn:
            self._wanted_alone += alone
            self._turn.wait_for(is_our_turn)
            self._active |= labels
        try:
            yield
        finally:
            with self._turn:
                self._wanted_alone -= alone
                self._active -= labels
                self._turn.notify_all()
