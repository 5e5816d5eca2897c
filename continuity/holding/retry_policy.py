"""Whether a hold that was refused tries again, and when."""

import random
import time

from continuity.errors import ContinuityError, LeaseHeld, Unavailable
from continuity.holding.queue_entry import QueueEntry
from continuity.protocol import validation
from continuity.protocol.wait_loop import pause_for
from continuity.waking.subscriptions import WAITER_TTL_MS
from continuity.waking.waker import Pause

# In seconds. Each retry renews the waiter's row, so the pauses stay well below WAITER_TTL_MS.
FIRST_BACKOFF = 0.02
LONGEST_BACKOFF = 0.5
# A hold whose `wait` has run out still waits this long for another transaction to end.
SHORTEST_LOCK_WAIT = 0.25
WAIT_FOR_DEAD_WAITERS = WAITER_TTL_MS / 1000 + 0.5


class Locked(Unavailable):
    """Another transaction has locked the identity."""


class RetryPolicy:
    def __init__(self, entry: QueueEntry, wait: float, lock_timeout: float) -> None:
        self.pause = Pause(0)
        """What to wait for before the next attempt."""
        self._entry = entry
        self._wait = wait
        self._lock_timeout = lock_timeout
        self._give_up_at = time.monotonic() + wait
        self._wait_for_lock_until = 0.0
        self._backoff = FIRST_BACKOFF
        self._may_extend_wait = wait < WAIT_FOR_DEAD_WAITERS

    @property
    def has_run_out(self) -> bool:
        return not _left_until(self._give_up_at)

    def lock_wait_ms(self) -> int:
        if not self._wait_for_lock_until:
            # A hold that does not wait for a lease still waits for a lock, as every write does.
            at_least = SHORTEST_LOCK_WAIT if self._wait else self._lock_timeout
            self._wait_for_lock_until = max(self._give_up_at, time.monotonic() + at_least)
        seconds = max(_left_until(self._wait_for_lock_until), SHORTEST_LOCK_WAIT)
        return round(min(seconds * 1000, validation.MAX_TTL_MS))

    def should_retry(self, error: ContinuityError) -> bool:
        """Whether to retry. If so, this sets `pause`, and joins the queue if that helps."""
        if isinstance(error, LeaseHeld) and error.expires_in_ms == 0:
            self._allow_for_dead_waiters()
        self._may_extend_wait = False
        until = self._wait_for_lock_until if isinstance(error, Locked) else self._give_up_at
        if not isinstance(error, LeaseHeld | Unavailable) or not _left_until(until):
            return False
        joins = isinstance(error, LeaseHeld | Locked) and not self.has_run_out
        subscription = self._entry.join(self.lock_wait_ms()) if joins else None
        # No notification is sent when a row lock ends, so a hold has to poll for that.
        if subscription and not isinstance(error, Locked):
            self._backoff = FIRST_BACKOFF
            self.pause = pause_for(self._entry.backend, subscription, _left_until(until))
        else:
            self._backoff = min(self._backoff * 2, LONGEST_BACKOFF)
            poll = random.uniform(self._backoff / 2, self._backoff)
            self.pause = Pause(min(poll, _left_until(until)))
        return True

    def _allow_for_dead_waiters(self) -> None:
        """Extends a short `wait` until rows can expire, or dead waiters would block it."""
        if self._may_extend_wait and self._entry.is_queue_stalled():
            self._give_up_at = time.monotonic() + WAIT_FOR_DEAD_WAITERS


def _left_until(moment: float) -> float:
    return max(0, moment - time.monotonic())
