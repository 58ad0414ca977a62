"""Lists dead letters, and sends them back to their handlers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from bucketwire.operate import queues
from bucketwire.operate.account import Account, plain_errors
from bucketwire.operate.browsing import Browser, Received
from bucketwire.operate.letters import DeadLetter, Opened, opened
from bucketwire.operate.wiring import Wiring, chosen, wirings_of


@dataclass(kw_only=True)
class DeadLetters:
    """`unread` is about how many more the queues hold that could not be looked at."""

    letters: list[DeadLetter] = field(default_factory=list)
    unread: int = 0


@dataclass(kw_only=True)
class Redrive:
    """`stuck` says, by subject, why a selected letter is still in its dead-letter queue."""

    sent: int = 0
    stuck: dict[str, str] = field(default_factory=dict)
    unread: int = 0


@dataclass(frozen=True)
class _Selection:
    wirings: list[Wiring]
    handlers: list[Wiring]
    key: str | None
    prefix: str
    reason: str

    def queues(self) -> Iterator[tuple[str, list[Wiring]]]:
        """Each dead-letter queue to read, with all the handlers that share it."""
        for url in dict.fromkeys(url for wiring in self.handlers for url in wiring.dead_ends):
            yield url, [wiring for wiring in self.wirings if url in wiring.dead_ends]

    def takes(self, found: Opened) -> bool:
        letter, reason = found.letter, self.reason.casefold()
        return (
            (found.wiring in self.handlers or self.handlers == self.wirings)
            and (self.key is None or self.key in (letter.key, letter.subject, letter.id))
            and (letter.key or "").startswith(self.prefix)
            and (reason in letter.reason.casefold() or reason in letter.cause.casefold())
        )


@plain_errors()
def dead_letters(
    stack: str,
    *,
    handlers: str | Iterable[str] = (),
    key: str | None = None,
    prefix: str = "",
    reason: str = "",
    progress: Callable[[int], object] = lambda read: None,
    session: Any = None,
) -> DeadLetters:
    """The selected letters, oldest first. All stay in their queues.

    `key` is a key, an `s3://` address or a letter's id, and `reason` any part of the reason.
    """
    account = Account(session)
    wirings = wirings_of(account, stack)
    selection = _Selection(wirings, chosen(wirings, handlers), key, prefix, reason)
    found, read = DeadLetters(), 0
    for url, sharing in selection.queues():
        with Browser(account, url) as browser:
            for messages in browser:
                letters = (opened(message, sharing) for message in messages)
                found.letters += [each.letter for each in letters if selection.takes(each)]
                progress(read := read + len(messages))
            found.unread += browser.unread
    found.letters.sort(key=lambda letter: letter.time)
    return found


@plain_errors()
def redrive(
    stack: str,
    *,
    handlers: str | Iterable[str] = (),
    key: str | None = None,
    prefix: str = "",
    reason: str = "",
    rate: float = 100,
    progress: Callable[[int], object] = lambda read: None,
    session: Any = None,
) -> Redrive:
    """Send on what `dead_letters` would list, with fresh attempts, and only then remove it."""
    pace, account = queues.Pace(rate), Account(session)
    wirings = wirings_of(account, stack)
    selection = _Selection(wirings, chosen(wirings, handlers), key, prefix, reason)
    report, read = Redrive(), 0
    for url, sharing in selection.queues():
        with Browser(account, url, seconds_each=1 / rate) as browser:
            for messages in browser:
                by_queue = defaultdict(list)
                for message in messages:
                    if not selection.takes(found := opened(message, sharing)):
                        continue
                    if found.wiring:
                        by_queue[found.wiring.queue_url].append((message, found))
                    else:
                        report.stuck[found.letter.subject] = "No handler of this stack can take it."
                for queue_url, batch in by_queue.items():
                    pace.wait_for(len(batch))
                    _move(account, browser, queue_url, batch, report)
                progress(read := read + len(messages))
            report.unread += browser.unread
    return report


def _move(
    account: Account,
    browser: Browser,
    queue_url: str,
    batch: Sequence[tuple[Received, Opened]],
    report: Redrive,
) -> None:
    refused = queues.send(account.client("sqs"), queue_url, [found.body for _, found in batch])
    for index, error in refused.items():
        report.stuck[batch[index][1].letter.subject] = f"It could not be sent: {error}"
    sent = [pair for index, pair in enumerate(batch) if index not in refused]
    report.sent += len(sent)
    for index, error in browser.delete([message for message, _ in sent]).items():
        report.stuck[sent[index][1].letter.subject] = f"It was sent, but not removed: {error}"
