"""A hold's entry in the queue for its identity."""

from contextlib import suppress

from continuity.concurrency.logs import logger
from continuity.errors import ContinuityError, InvalidRequest
from continuity.protocol.backend import Backend
from continuity.protocol.waiting import IsQueueStalled, JoinQueue, LeaveQueue
from continuity.waking.subscriptions import Subscription

# In seconds. A client soon stops retrying a request about the queue, because a hold can also poll.
GIVE_UP_AFTER = 1


class QueueEntry:
    def __init__(self, backend: Backend, identity: str, holder: str) -> None:
        self.may_be_queued = False
        """Whether the store may have this hold in the queue, so that the hold has to leave."""
        self.backend = backend
        self._identity = identity
        self._holder = holder
        self._ticket: int | None = None
        self._is_given_up = False

    def join(self, lock_wait_ms: int) -> Subscription | None:
        """Joins the queue, or renews the row. None if that failed, so that the hold has to poll."""
        # First, so that a block that ends during this call knows to leave the queue.
        self.may_be_queued = True
        if self._is_given_up:
            return None
        join = JoinQueue(self._identity, self._holder, self._ticket, lock_wait_ms)
        try:
            self._ticket = self.backend.giving_up_after(GIVE_UP_AFTER).run(join)
        except InvalidRequest as mismatch:
            logger.warning("Cannot queue for %r, so the hold polls: %s", self._identity, mismatch)
            self._is_given_up = True
            return None
        except ContinuityError:
            return None
        return Subscription.to_queue(self._identity, self._holder)

    def give_up(self) -> None:
        self._is_given_up = True

    def leave(self) -> None:
        """A failure is only logged, because the row will expire."""
        if self.may_be_queued:
            try:
                self.backend.giving_up_after(GIVE_UP_AFTER).run(
                    LeaveQueue(self._identity, self._holder)
                )
            except ContinuityError as error:
                logger.warning("Could not leave the queue for %r: %s", self._identity, error)
            self.may_be_queued = False

    def is_queue_stalled(self) -> bool:
        with suppress(ContinuityError):
            return self.backend.giving_up_after(GIVE_UP_AFTER).run(IsQueueStalled(self._identity))
        return False
