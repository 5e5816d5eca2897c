"""run(): claims turns while it has room, until it is told to stop."""

import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from continuity.concurrency import signals
from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.concurrency.thread_pool import Job
from continuity.errors import EncryptionKeyMissing, Throttled, Unavailable
from continuity.inbox.claimer import Claimer
from continuity.inbox.committer import Committer
from continuity.inbox.slots import Slots
from continuity.protocol.backend import Backend
from continuity.protocol.backoff import backoff
from continuity.protocol.claims import MAX_TURNS
from continuity.waking.waker import Pause

# In seconds.
FIRST_BACKOFF, LONGEST_BACKOFF, LONGEST_BACKOFF_IN_OUTAGE = 0.01, 0.25, 2
# An idle worker wakes this often anyway, to remove expired messages.
LONGEST_IDLE = 60
# An overdue handler has this long to notice `lost`, before its slot counts as stuck.
STUCK_AFTER = 2
# How often a worker without a free slot checks for that.
CHECK_STUCK_EVERY = 0.5
# How long a stopping worker waits for the store to take the next of its unfinished turns back.
LONGEST_HANDING_BACK = 4


class WorkerStuck(RuntimeError):
    pass


class Worker:
    """One thread alternately commits and claims, so one claim refills all that a commit frees."""

    def __init__(self, backend: Backend, claimer: Claimer, concurrency: int, grace: float) -> None:
        self._backend = backend
        self._claimer = claimer
        self._concurrency = concurrency
        self._grace = grace
        self._slots = Slots(backend, concurrency, self._on_end)
        self._committer = Committer(backend, self._wake)
        self._latch = Latch()
        self._stop_by = math.inf
        self._is_stopping = False
        self._failed_claims = 0
        self._is_in_outage = False
        self._claim_at = 0.0
        """After a claim that failed, when to try again."""
        self._sweep: Job[None] | None = None

    def run(self) -> None:
        with signals.handling((signal.SIGTERM, signal.SIGINT), self._on_signal):
            try:
                self._backend.threads.keeper.add_worker(self)
                while not self._is_stopping:
                    self._serve(self._start_turns)
            finally:
                self._backend.threads.keeper.remove_worker(self)
                self.stop()
                self._wind_down()

    def stop(self) -> None:
        """Any thread or signal handler may call this."""
        self._stop_by = min(self._stop_by, time.monotonic() + self._grace)
        self._is_stopping = True
        self._wake()

    def _on_signal(self, *_: object) -> None:
        if self._is_stopping:  # A second signal ends the grace period.
            self._stop_by = 0
        self.stop()

    def _wake(self) -> None:
        self._latch.set()

    def _on_end(self, has_freed_a_slot: bool) -> None:
        if has_freed_a_slot or self._is_stopping:
            self._wake()

    def _serve(self, act: Callable[[], Pause]) -> None:
        """Commits the turns that have ended, acts, and waits until there is more to do."""
        self._committer.commit()
        # Make a new latch before reading any state, so that no change is missed.
        self._latch = Latch()
        pause = act()
        pause.seconds = min(pause.seconds, self._committer.due_at - time.monotonic())
        if pause.seconds > 0 and not self._latch.is_set:
            self._backend.waker.wait(pause)

    def _start_turns(self) -> Pause:
        """Starts as many turns as there is room for, and returns what to wait for."""
        if self._is_stopping:
            return Pause(0)
        if blocked := self._slots.blocked_loop:
            raise WorkerStuck(f"{blocked} Only a restart can end it.")
        now = time.monotonic()
        if (room := self._concurrency - self._slots.occupied) <= 0:
            if self._slots.has_turn_not_overdue(now - STUCK_AFTER):
                return Pause(CHECK_STUCK_EVERY, latch=self._latch)
            # A turn may have ended since its slot was counted.
            if self._slots.occupied < self._concurrency:
                return Pause(0)
            raise WorkerStuck(
                f"All {self._concurrency} of this worker's slots have a handler that is still "
                "running after its max_duration. Only a restart can end them."
            )
        if now < self._claim_at:
            return Pause(self._claim_at - now, latch=self._latch)
        self._start_sweep_if_due()
        return self._claim(min(room, MAX_TURNS))

    def _claim(self, room: int) -> Pause:
        try:
            claimed = self._claimer.claim(room, self._slots.suspicion)
        # One server that lacks the key must not end every worker that reaches it.
        except (Unavailable, Throttled, EncryptionKeyMissing) as error:
            if not self._is_in_outage:
                logger.warning("The worker cannot claim turns, and keeps trying: %s", error)
            self._is_in_outage = True
            pause = self._back_off(LONGEST_BACKOFF_IN_OUTAGE)
            self._claim_at = pause.ends_at
            return pause
        if self._is_in_outage:
            logger.warning("The worker can claim turns again.")
        self._is_in_outage = False
        self._slots.start_all(self._claimer.executions(claimed, self._committer))
        if claimed.turns or not claimed.skipped_locked:
            self._failed_claims = 0
        if claimed.retry_now:
            return Pause(0)
        if claimed.skipped_locked:
            return self._back_off(LONGEST_BACKOFF)
        return Pause(LONGEST_IDLE, self._claimer.subscriptions, self._latch)

    def _back_off(self, longest: float) -> Pause:
        self._failed_claims += 1
        return Pause(backoff(self._failed_claims, FIRST_BACKOFF, longest), latch=self._latch)

    def _start_sweep_if_due(self) -> None:
        def sweep() -> None:
            # The claims meet the same errors, and report them.
            with suppress(Unavailable, Throttled):
                while self._claimer.is_sweep_due and not self._is_stopping:
                    self._claimer.sweep()

        if self._claimer.is_sweep_due and (self._sweep is None or self._sweep.is_done):
            if self._sweep:
                self._sweep.result()
            self._sweep = self._backend.threads.calls.submit(sweep)

    def _wind_down(self) -> None:
        def hand_back_unanswered_claim() -> None:
            for execution in self._claimer.executions(self._claimer.claim(1)):
                execution.keep_lease()
                execution.hand_back()

        def wait_for_turns() -> Pause:
            left = min(self._stop_by - time.monotonic(), LONGEST_BACKOFF)
            return Pause(left if has_turn_not_overdue() else 0, latch=self._latch)

        def has_turn_not_overdue() -> bool:
            now = time.monotonic()
            return now < self._stop_by and self._slots.has_turn_not_overdue(now)

        calls, ends = self._backend.threads.calls, []
        if self._claimer.may_have_unknown_turns:
            ends.append(calls.submit(hand_back_unanswered_claim).ended)
        try:
            while has_turn_not_overdue():
                self._serve(wait_for_turns)
        finally:
            try:
                self._hand_back([*ends, *(each.hand_back() for each in self._slots.running)])
            finally:
                self._committer.close()
                self._slots.close()

    def _hand_back(self, ends: list[Latch]) -> None:
        """Waits while turns keep ending. Another thread commits them, because a call may hang."""

        def commit() -> None:
            while not is_over:
                self._serve(lambda: Pause(0 if is_over else LONGEST_BACKOFF, latch=self._latch))

        if ends:
            is_over = False
            self._backend.threads.calls.submit(commit, urgent=True)
            all(each.wait(LONGEST_HANDING_BACK) for each in ends)
            is_over = True
            self._wake()
