"""Records how a run ended, and says what should become of its message."""

from dataclasses import replace

from bucketwire.delivery.letters import Letter
from bucketwire.delivery.run import Run
from bucketwire.delivery.services import Services
from bucketwire.delivery.work import Consumer, Dropped, Result
from bucketwire.errors import BucketwireError, Defer, Reject
from bucketwire.ledger.row import State
from bucketwire.ledger.store import Conflict
from bucketwire.outcome import Outcome

MAX_WAIT = 900.0
_MAX_REASON = 2000


def settle(run: Run, error: Exception | None, handler: Consumer) -> Result:
    """`error` is what the function raised, if anything."""
    task, attempts = run.task, run.row.attempts
    if error is None:
        return _end(run, State.DONE, Result(task, Outcome.PROCESSED), checkpoint=None)
    reason = explain(error)
    if isinstance(error, Defer):
        wait = min(max(error.seconds, 0), MAX_WAIT)
        result = Result(task, Outcome.DEFERRED, reason, wait)
        return _end(run, State.FAILED, result, attempts=attempts - 1)
    if isinstance(error, Dropped):
        result = Result(task, error.outcome, reason)
        return bury(run, result, handler) if error.dead_letter else _end(run, State.DONE, result)
    if isinstance(error, Reject):
        return bury(run, Result(task, Outcome.REJECTED, reason), handler)
    if isinstance(error, Conflict):
        return _lost(run, error)
    result = Result(task, Outcome.FAILED, reason, error=error)
    if attempts >= handler.max_attempts:
        return bury(run, result, handler)
    return _end(run, State.FAILED, replace(result, retry_in=back_off(attempts)))


def bury(run: Run, result: Result, handler: Consumer) -> Result:
    """The letter goes first: a row marked dead lets the message leave its queue."""
    # The run's task, because a look-up may have found which version a redrive must ask for.
    result = dead_letter(replace(result, task=run.task, row=run.row), handler, run.services)
    return _end(run, State.DEAD if result.dead_lettered else State.FAILED, result)


def dead_letter(result: Result, handler: Consumer, services: Services) -> Result:
    """Send the letter. If that cannot be done, the message has to come again."""
    row, reason = result.row, result.reason or ""
    attempts = row.attempts if row else 0
    if services.dead_letters is None:
        return replace(result, retry_in=back_off(attempts))
    letter = Letter(
        handler=handler.name,
        subject=result.task.label,
        outcome=result.outcome,
        reason=reason,
        attempts=attempts,
        time=max(services.clock(), row.redriven_at + 0.001 if row else 0),
        event=result.task.raw,
    )
    try:
        services.dead_letters(letter.to_json())
    except Exception as error:
        reason = f"{reason} (Its dead letter could not be sent: {explain(error)})"
        return replace(result, reason=reason, retry_in=back_off(attempts))
    return replace(result, dead_lettered=True)


def back_off(attempts: int) -> float:
    return min(5.0 * 3.0 ** min(max(attempts - 1, 0), 8), MAX_WAIT)


def explain(error: BaseException) -> str:
    text = str(error)
    if not isinstance(error, BucketwireError | Dropped):
        text = f"{type(error).__name__}: {text}"
    return text[:_MAX_REASON].encode(errors="backslashreplace").decode() or type(error).__name__


def _end(run: Run, state: State, result: Result, **fields: object) -> Result:
    try:
        run.end(state, outcome=result.outcome, error=result.reason, **fields)
    except Conflict as conflict:
        return replace(_lost(run, conflict), dead_lettered=result.dead_lettered)
    except Exception as error:
        reason = f"The outcome {result.outcome} could not be recorded: {explain(error)}"
        return replace(
            result, outcome=Outcome.FAILED, reason=reason, retry_in=back_off(1), error=error
        )
    return result


def _lost(run: Run, conflict: Conflict) -> Result:
    """The row is another run's now. Unless that run has settled this change, come again."""
    reason = "This run lost its lease, and could not record its result."
    row = conflict.row
    if row is not None and row.change != run.row.change:
        return Result(run.task, Outcome.STALE, reason)
    if row is not None and row.state is State.DONE:
        return Result(run.task, Outcome.DUPLICATE, reason)
    return Result(run.task, Outcome.BUSY, reason, back_off(1))
