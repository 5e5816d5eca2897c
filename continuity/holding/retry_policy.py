"""Whether a hold that was refused tries again, and when."""

import random
import time

from continuity.errors import ContinuityError, LeaseHeld, Unavailable
from continuity.holding.queue_entry import QueueEntry
from continuity.protocol import validation
from continuity.waking.roll_calls import TIME_TO_ANSWER
from continuity.waking.waker import Pause

# In seconds. A first waiter that polls must show a sign of life within TIME_TO_ANSWER.
FIRST_POLL = 0.02
LONGEST_POLL = 0.5
# A hold whose `wait` has run out still waits this long for another's write to end.
SHORTEST_LOCK_WAIT = 0.25
ONE_ROLL_CALL = TIME_TO_ANSWER + 0.6


class Locked(Unavailable):
    """Another transaction has locked the identity."""


class RetryPolicy:
    def __init__(self, place: QueueEntry, wait: float, lock_timeout: float) -> None:
        self.pause = Pause(0)
        """What to wait for before the next attempt."""
        self._place = place
        self._wait = wait
        self._lock_timeout = lock_timeout
        self._give_up_at = time.monotonic() + wait
        self._wait_for_lock_until = 0.0
        self._longest_poll = FIRST_POLL
        self._may_wait_for_roll_call = wait < ONE_ROLL_CALL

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

    def lasts_after(self, error: ContinuityError) -> bool:
        """Whether to try again. If so, this sets `pause`, and joins the line if that helps."""
        if isinstance(error, LeaseHeld) and error.expires_in_ms == 0:
            self._allow_for_dead_waiters()
        self._may_wait_for_roll_call = False
        until = self._wait_for_lock_until if isinstance(error, Locked) else self._give_up_at
        if not isinstance(error, LeaseHeld | Unavailable) or not _left_until(until):
            return False
        joins = isinstance(error, LeaseHeld | Locked) and not self.has_run_out
        ticket = self._place.take(self.lock_wait_ms()) if joins else None
        # No notification is sent when a row lock ends, so a hold has to poll for that.
        if ticket and not isinstance(error, Locked):
            self._longest_poll = FIRST_POLL
            self.pause = Pause(_left_until(until), [ticket])
        else:
            self._longest_poll = min(self._longest_poll * 2, LONGEST_POLL)
            poll = random.uniform(self._longest_poll / 2, self._longest_poll)
            self.pause = Pause(min(poll, _left_until(until)))
        return True

    def _allow_for_dead_waiters(self) -> None:
        """Extends a short `wait` to one roll call, or a dead waiter would block it for ever."""
        if self._may_wait_for_roll_call and self._place.line_seems_deserted():
            self._give_up_at = time.monotonic() + ONE_ROLL_CALL


def _left_until(moment: float) -> float:
    return max(0, moment - time.monotonic())
