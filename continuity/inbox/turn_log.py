"""The one log line of each attempt."""

import asyncio
import logging
import time

from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.errors import StaleFencingToken
from continuity.inbox import outcomes
from continuity.inbox.committer import PendingEnd
from continuity.protocol.turns import Errored, Postponed
from continuity.types import (
    CANCELLED,
    DONE,
    ERROR,
    FAILED,
    HANDED_BACK,
    POSTPONED,
    WAITING,
    Message,
)

# By the message's state, or for a message that waits by the attempt's outcome.
LINES = {
    DONE: (logging.INFO, "done"),
    FAILED: (logging.ERROR, "failed for good"),
    CANCELLED: (logging.INFO, "stopped"),
    ERROR: (logging.WARNING, "to be tried again"),
    POSTPONED: (logging.INFO, "postponed"),
    HANDED_BACK: (logging.INFO, "handed back"),
}
SUPERSEDED = logging.WARNING, "superseded"
UNKNOWN = logging.WARNING, "left to the next claim"
# How a stop makes a handler end, which is not worth a traceback.
STOP_ERRORS = StaleFencingToken, asyncio.CancelledError


class TurnLog:
    def __init__(self, message: Message) -> None:
        self.began_at = time.monotonic()
        self.is_written = Latch()
        self._message = message

    def write_commit(self, error: BaseException | None) -> None:
        """`error` is what the handler raised after its commit."""
        self._write(LINES[DONE], outcomes.describe(error) if error else None, error)

    def write_answer(self, error: BaseException | None, pending: PendingEnd) -> None:
        """For an attempt that has ended without a commit, once the store has answered."""
        outcome, state = pending.asked.outcome, pending.state
        why = outcome.error if isinstance(outcome, Errored) else None
        if pending.error:
            self._write(UNKNOWN, f"{why or ''} {pending.error}".strip(), error)
        elif state == CANCELLED and isinstance(error, STOP_ERRORS):
            self._write(LINES[CANCELLED], None, None)
        elif state == WAITING and isinstance(outcome, Postponed):
            self._write(LINES[POSTPONED], f"for {outcome.after_ms / 1000:g} s", None)
        else:
            line = LINES.get(outcome.kind if state == WAITING else str(state), SUPERSEDED)
            self._write(line, why if error or state != DONE else None, error)

    def _write(self, line: tuple[int, str], why: str | None, error: BaseException | None) -> None:
        (level, what), message = line, self._message
        try:
            logger.log(
                max(level, logging.WARNING) if error else level,
                "Turn of %r on message %r, attempt %d: %s after %.3f s%s",
                *(message.identity, message.message_id, message.attempts, what),
                time.monotonic() - self.began_at,
                f": {why!r}" if why else "",
                exc_info=error,
            )
        finally:
            self.is_written.set()
