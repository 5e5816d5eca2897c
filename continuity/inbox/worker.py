"""run(): claims turns while it has room, until it is told to stop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.concurrency.thread_pool import ThreadPool
from continuity.errors import EncryptionKeyMissing, Throttled, Unavailable
from continuity.inbox.claimer import Claimer
from continuity.inbox.execution import Execution
from continuity.inbox.slots import Slots
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.messages import Claimed
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import Pause

# In seconds.
FIRST_BACKOFF, LONGEST_BACKOFF, LONGEST_BACKOFF_IN_OUTAGE = 0.01, 0.5, 2
# An idle worker claims this often anyway, because claims also remove expired messages.
LONGEST_IDLE = 60
# An overdue handler has this long to notice `lost`, before its slot counts as stuck.
STUCK_AFTER = 2
# How long a stopping worker waits for the store to take its unfinished turns back.
LONGEST_HANDING_BACK = 4
# Threads for handing turns back.
HELPERS = 4


class WorkerStuck(RuntimeError):
    pass


class Worker:
    def __init__(self, backend: Backend, claimer: Claimer, concurrency: int, grace: float) -> None:
        self._backend = backend
        self._claimer = claimer
        self._concurrency = concurrency
        self._grace = grace
        self._slots = Slots(backend, concurrency, lambda: self._latch.set())
        self._helpers = ThreadPool(HELPERS, "continuity-worker", backend.threads.keeper)
        self._latch = Latch()
        self._stop_by = math.inf
        self._is_stopping = False
        self._backoff = 0.0
        self._is_in_outage = False
        self._waiting_to_run_alone: Execution | None = None

    def run(self) -> None:
        with self._stopping_on_signals():
            try:
                while not self._is_stopping:
                    # Make a new latch before reading any state, so that no change is missed.
                    self._latch = Latch()
                    if not self._is_stopping:
                        self._backend.waker.wait(self._start_turns())
            finally:
                self.stop()
                self._wind_down()

    def stop(self) -> None:
        """Any thread or signal handler may call this."""
        self._stop_by = min(self._stop_by, time.monotonic() + self._grace)
        self._is_stopping = True
        self._latch.set()

    def _start_turns(self) -> Pause:
        """Starts as many turns as there is room for, and returns what to wait for."""
        now, running = time.monotonic(), self._slots.running
        stuck_at = [each.overdue_at + STUCK_AFTER for each in running]
        if sum(at <= now for at in stuck_at) >= self._concurrency:
            raise WorkerStuck(
                f"All {self._concurrency} of this worker's slots have a handler that is still "
                "running after its max_duration. Only a restart can end them."
            )
        longest = min([LONGEST_IDLE, *(at - now for at in stuck_at if at > now)])
        active = [each for each in running if each.overdue_at + STUCK_AFTER > now]
        if self._waiting_to_run_alone and not active:
            alone, self._waiting_to_run_alone = self._waiting_to_run_alone, None
            self._slots.start(alone)
            return Pause(0)
        is_reserved = self._waiting_to_run_alone or any(each.must_run_alone for each in active)
        if is_reserved or not (room := self._concurrency - len(running)):
            return Pause(longest, latch=self._latch)
        return self._claim(min(room, validation.MAX_INBOX_BATCH), longest)

    def _claim(self, room: int, longest: float) -> Pause:
        try:
            claimed = self._claimer.claim(room)
        # One server that lacks the key must not end every worker that reaches it.
        except (Unavailable, Throttled, EncryptionKeyMissing) as error:
            if not self._is_in_outage:
                logger.warning("The worker cannot claim turns, and keeps trying: %s", error)
            self._is_in_outage = True
            return self._back_off(LONGEST_BACKOFF_IN_OUTAGE)
        if self._is_in_outage:
            logger.warning("The worker can claim turns again.")
        self._is_in_outage = False
        self._start(claimed)
        if claimed.turns or not claimed.skipped_locked:
            self._backoff = 0
        if len(claimed.turns) == room or self._waiting_to_run_alone:
            return Pause(0)
        if claimed.skipped_locked:
            return self._back_off(LONGEST_BACKOFF)
        return Pause(longest, list(map(Subscription.to_work, self._claimer.prefixes)), self._latch)

    def _back_off(self, longest: float) -> Pause:
        self._backoff = min(max(2 * self._backoff, FIRST_BACKOFF), longest)
        return Pause(self._backoff, latch=self._latch)

    def _start(self, claimed: Claimed) -> None:
        for attempt in self._claimer.attempts(claimed):
            if attempt.must_run_alone:
                self._waiting_to_run_alone = attempt
                attempt.keep_lease()
            else:
                self._slots.start(attempt)

    def _wind_down(self) -> None:
        def hand_back_unanswered_claim() -> None:
            for attempt in self._claimer.attempts(self._claimer.claim(1)):
                attempt.keep_lease()
                attempt.hand_back()

        def has_turn_in_time() -> bool:
            return any(each.overdue_at > time.monotonic() for each in self._slots.running)

        jobs = []
        if self._claimer.may_have_unknown_turns:
            jobs.append(self._helpers.submit(hand_back_unanswered_claim))
        if self._waiting_to_run_alone:
            jobs.append(self._helpers.submit(self._waiting_to_run_alone.hand_back))
        try:
            while True:
                self._latch = Latch()
                if not has_turn_in_time() or (left := self._stop_by - time.monotonic()) <= 0:
                    break
                self._latch.wait(min(left, LONGEST_BACKOFF))
        finally:
            jobs += [self._helpers.submit(each.hand_back) for each in self._slots.running]
            give_up_at = time.monotonic() + LONGEST_HANDING_BACK
            for job in jobs:
                job.wait(give_up_at - time.monotonic())
            for each in self._slots.running:
                each.stop_renewing()
            self._slots.close()

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        def on_signal(*_: object) -> None:
            if self._is_stopping:  # A second signal ends the grace period.
                self._stop_by = 0
            self.stop()

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
        before = {number: signal.signal(number, on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
