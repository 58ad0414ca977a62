"""The worker: a driver of the delivery engine that polls a queue."""

import math
import signal
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from bucketwire import aws
from bucketwire.delivery.engine import Engine
from bucketwire.delivery.messages import deliver_messages
from bucketwire.delivery.queues import queue_message
from bucketwire.delivery.run import Deadline
from bucketwire.delivery.telemetry import Telemetry, logger
from bucketwire.delivery.work import Consumer
from bucketwire.errors import ConfigError
from bucketwire.handlers.base import BaseHandler
from bucketwire.handlers.objects import Handler
from bucketwire.outcome import Outcome
from bucketwire.worker.access import worker_services
from bucketwire.worker.held import Held
from bucketwire.worker.intake import Intake, Received
from bucketwire.worker.raw import RawConsumer
from bucketwire.worker.tally import Tally
from bucketwire.worker.turns import TurnTakingEngine

_METRICS_EVERY = 60


class Worker:
    """Delivers a queue's messages to a handler, on as many threads as the handler has.

    The ledger and the dead-letter queue come from the same variables as in Lambda.
    """

    def __init__(
        self,
        handler: BaseHandler,
        queue_url: str,
        *,
        max_messages: int = 10,
        wait: int = 20,
        visibility: int = 300,
        raw: bool = False,
        drain: bool = False,
        s3_profile: str | None = None,
        s3_role_arn: str | None = None,
        s3_endpoint_url: str | None = None,
    ) -> None:
        _require_between("max_messages", max_messages, 1, 10)
        _require_between("wait", wait, 1, 20)
        _require_between("visibility", visibility, 1, 43_200)
        self._queue_url, self._drain, self._visibility = queue_url, drain, visibility
        self._stopping = False
        self._fatal: BaseException | None = None

        services = worker_services(s3_profile, s3_role_arn, s3_endpoint_url, _warn)
        consumer: Consumer = handler
        if raw:
            if not isinstance(handler, Handler):
                raise ConfigError(f"raw needs a handler of objects, and {handler.name} is none.")
            consumer = RawConsumer(handler, services.bucket or queue_url.rpartition("/")[2])
        self._telemetry = Telemetry(handler.name, stream="stderr")
        self._tally = Tally(self._telemetry, handler.max_attempts)
        # Stopping is a deadline: nothing more is claimed, and records pause at a checkpoint.
        deadline = Deadline(lambda: 0 if self._stopping else math.inf, lease_seconds=visibility)
        engine = Engine if handler.threads == 1 else TurnTakingEngine
        self._engine = engine(consumer, services, self._tally.record, deadline)

        sqs = aws.client("sqs")
        self._held = Held(sqs, queue_url, visibility=visibility, warn=_warn)
        self._intake = Intake(
            sqs,
            queue_url,
            slots=handler.threads * min(handler.batch_size, max_messages),
            max_messages=max_messages,
            wait=1 if drain else wait,
            visibility=visibility,
            warn=_warn,
        )
        self._pool = ThreadPoolExecutor(handler.threads, thread_name_prefix="bucketwire")

    def run(self) -> Counter[Outcome]:
        """Work until stopped, or drained, and give the count of each outcome. Call it once.

        On the main thread, SIGTERM and SIGINT stop it.
        """
        self._intake.check_queue()
        ended = threading.Event()
        keepers = [self._start(self._held.keep), self._start(lambda: self._renew(ended))]
        with _stopping_on_signals(self.stop):
            pollers = [
                self._start(lambda: self._intake.poll(self._take))
                for _ in range(self._intake.pollers)
            ]
            flush_at = time.monotonic() + _METRICS_EVERY
            while not self._stopping:
                time.sleep(0.02)
                if time.monotonic() > flush_at:
                    flush_at += _METRICS_EVERY
                    self._telemetry.flush()
            self._intake.close()
            # A poll may have 20 s to go. What it gets after this, it hands back by itself.
            give_up = time.monotonic() + 1.5
            self._pool.shutdown(cancel_futures=True)
            self._held.close()
            ended.set()
            for poller in pollers:
                poller.join(max(give_up - time.monotonic(), 0))
            for keeper in keepers:
                keeper.join()
        self._telemetry.flush()
        if self._fatal:
            raise self._fatal
        return self._tally.outcomes

    @property
    def given_up(self) -> int:
        """Dead letters sent and, when draining without a queue for them, bad messages left."""
        return self._tally.dead_letters + len(self._tally.stuck)

    def stop(self) -> None:
        """Finish what is running, hand the rest back, and let `run` return."""
        self._stopping = True  # No lock, as a signal handler calls this.

    def _take(self, received: Sequence[Received]) -> None:
        if not received:
            if self._drain and not self._held:
                with suppress(Exception):  # In an outage, the next empty poll asks again.
                    if self._intake.count() <= len(self._tally.stuck):
                        self.stop()
            return
        handles = [message["ReceiptHandle"] for message in received]
        if not self._held.add(handles):
            self._held.hand_back(handles)
            return
        # A FIFO group, and a batch for `on_batch`, stay together on one thread.
        together = self._engine.handler.batch_size > 1
        fifo = self._queue_url.endswith(".fifo")
        units: defaultdict[str, list[Received]] = defaultdict(list)
        for message in received:
            unit = message["Attributes"]["MessageGroupId"] if fifo else message["ReceiptHandle"]
            units["" if together else unit].append(message)
        with suppress(RuntimeError):  # The pool has shut down, and closing hands these back.
            for messages in units.values():
                job = self._pool.submit(self._guarded, partial(self._deliver, messages))
                job.add_done_callback(partial(self._hand_back_if_cancelled, messages))

    def _hand_back_if_cancelled(self, received: Sequence[Received], job: Future[None]) -> None:
        if job.cancelled():
            self._hand_back(received)

    def _hand_back(self, received: Sequence[Received]) -> None:
        for each in received:
            self._held.end(each["ReceiptHandle"], 0)

    def _deliver(self, received: Sequence[Received]) -> None:
        if self._stopping:
            self._hand_back(received)
            return
        messages = [
            queue_message(each["MessageId"], each["Body"], each["Attributes"], self._queue_url)
            for each in received
        ]
        receipts = deliver_messages(self._engine, messages, threads=1)
        for each, receipt in zip(received, receipts, strict=True):
            if self._drain and self._engine.services.dead_letters is None:
                self._tally.note_if_stuck(receipt)
            self._held.end(each["ReceiptHandle"], receipt.retry_in)
        self._intake.release(len(received))

    def _renew(self, ended: threading.Event) -> None:
        while not ended.wait(self._visibility / 3):
            self._engine.renew_leases()

    def _start(self, job: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._guarded, args=[job], daemon=True)
        thread.start()
        return thread

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            self._fatal = self._fatal or error
            self.stop()


@contextmanager
def _stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if on_main_thread else ()
    before = {number: signal.signal(number, lambda *_: stop()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _require_between(option: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise ConfigError(f"{option} is from {least} to {most:,}, not {value}.")


def _warn(message: str) -> None:
    logger("stderr").warning(message)
