"""A hold's place in the line for its identity."""

from contextlib import suppress

from continuity.concurrency.logs import logger
from continuity.errors import ContinuityError, InvalidRequest
from continuity.protocol.backend import Backend
from continuity.protocol.waiting import JoinLine, LeaveLine, Poll, RollCall
from continuity.waking.polls import DESERTED_AFTER_MS, PollRequest, QueueHead
from continuity.waking.subscriptions import Ticket

# In seconds. A client soon stops repeating a request about the line, because a hold can also poll.
GIVE_UP_AFTER = 1


class QueueEntry:
    def __init__(self, backend: Backend, identity: str, holder: str) -> None:
        self.may_be_taken = False
        """Whether the store may have this hold in line, so that it has to leave."""
        self._backend = backend
        self._identity = identity
        self._holder = holder
        self._ticket: int | None = None
        self._is_given_up = False

    def take(self, lock_wait_ms: int) -> Ticket | None:
        """Joins the line, or stays in it. None if the hold cannot be woken, and has to poll."""
        # First, so that a block that ends during this call knows to leave the line.
        self.may_be_taken = True
        if self._is_given_up:
            return None
        join = JoinLine(self._identity, self._holder, self._ticket, lock_wait_ms)
        try:
            self._ticket = self._backend.giving_up_after(GIVE_UP_AFTER).run(join)
        except InvalidRequest as mismatch:
            logger.warning("Cannot wait in line for %r, so it polls: %s", self._identity, mismatch)
            self._is_given_up = True
            return None
        except ContinuityError:
            return None
        # In a TestCase: the waker's connection cannot see the test's uncommitted rows.
        if self._backend.joins_a_transaction():
            return None
        return Ticket(self._identity, self._ticket, self._holder, self._answer_roll_call)

    def give_up(self) -> None:
        self._is_given_up = True

    def leave(self) -> None:
        """A failure is only logged, because a roll call will remove the waiter as if dead."""
        if self.may_be_taken:
            try:
                self._backend.giving_up_after(GIVE_UP_AFTER).run(
                    LeaveLine(self._identity, self._holder)
                )
            except ContinuityError as error:
                logger.warning("Could not leave the line for %r: %s", self._identity, error)
            self.may_be_taken = False

    def line_seems_deserted(self) -> bool:
        with suppress(ContinuityError):
            look = Poll(PollRequest(tickets={self._identity: 0}))
            line = self._backend.giving_up_after(GIVE_UP_AFTER).run(look).lines.get(self._identity)
            return line is not None and (line.free_ms or 0) >= DESERTED_AFTER_MS
        return False

    def _answer_roll_call(self, line: QueueHead, pass_over: bool) -> bool:
        silent = (line.first_ticket, line.first_beats) if pass_over else ()
        answer = RollCall(self._identity, self._holder, line.fence, *silent)
        return self._backend.giving_up_after(GIVE_UP_AFTER).run(answer)
