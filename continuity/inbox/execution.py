"""One attempt at a claimed message: runs the handler, and ends the attempt in every case."""

import asyncio
import logging
import math
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from continuity.concurrency.logs import logger
from continuity.errors import ContinuityError, Corruption
from continuity.holding.lease import HeldLease
from continuity.holding.renewal import lasts_from
from continuity.holding.turn_context import lending
from continuity.inbox.effects import Effects, Offload
from continuity.inbox.handlers import Handler
from continuity.inbox.turn import Turn, running
from continuity.protocol import tracing, validation
from continuity.protocol.backend import Backend
from continuity.protocol.messages import ClaimedTurn, EndAttempt
from continuity.types import DONE, FAILED, WAITING, Bytes

OUTCOMES = {
    DONE: (logging.INFO, "done"),
    WAITING: (logging.WARNING, "to be tried again"),
    FAILED: (logging.ERROR, "failed for good"),
    None: (logging.WARNING, "superseded"),
}
HANDED_BACK = logging.INFO, "handed back"
UNKNOWN = logging.WARNING, "left to the next claim"
ROLLED_BACK = "The transaction that the turn's commit had joined was rolled back."


class Execution:
    _effects: Effects

    def __init__(
        self, backend: Backend, handler: Handler, claimed: ClaimedTurn, sent_at: float
    ) -> None:
        self.handler = handler
        self.must_run_alone = claimed.must_run_alone
        self.overdue_at = math.inf
        self.threads = backend.threads
        self._backend = backend
        self._claimed = claimed
        self._sent_at = sent_at
        self._began_at = time.monotonic()
        self._lease: HeldLease | None = None
        self._not_ended = [True]
        """The thread that empties this list ends the attempt."""
        key = claimed.grant.identity, claimed.message.message_id, claimed.grant.fencing_token
        self._end_handed_back = EndAttempt(*key, None, handler.options.attempts)
        overdue = f"The turn took longer than its max_duration of {handler.max_duration:g} s."
        self._end_overdue = replace(self._end_handed_back, error=overdue)

    def keep_lease(self, max_duration: float = math.inf) -> None:
        """Renews the lease for up to max_duration from now. Another call restarts that time."""
        backend, grant, since = self._backend, self._claimed.grant, self._sent_at
        # If this renewal fails, the TTL counts from the claim, so `lost` is still set in time.
        with suppress(ContinuityError):
            since = lasts_from(backend, grant, since) or -math.inf
        self.stop_renewing()
        self._lease = HeldLease(backend, grant, since, max_duration, self._end_overdue)
        self._effects = Effects(self._claimed, self._lease)
        self._began_at = time.monotonic()
        self.overdue_at = self._began_at + max_duration
        self._lease.start_renewing()

    def stop_renewing(self) -> None:
        if self._lease:
            self._lease.stop()

    def run(self, offload: Offload) -> BaseException | None:
        """Runs the handler and commits. Returns what was raised, for end()."""
        try:
            try:
                if self._may_begin():
                    with self._span():
                        with self._turn(offload) as turn:
                            result = self.handler.function(turn)
                        self._commit(result)
            finally:
                if self._effects.is_closed and self._effects.follow_ups:
                    asyncio.run(self._follow_up())
        except BaseException as error:
            return error
        return None

    async def arun(self, offload: Offload) -> BaseException | None:
        """As run(). The handler is cancelled when it is overdue."""
        longest = None if self.overdue_at == math.inf else self.overdue_at - time.monotonic()
        try:
            try:
                if self._may_begin():
                    with self._span():
                        with self._turn(offload) as turn:
                            async with asyncio.timeout(longest):
                                result = await self.handler.function(turn)
                        await offload(partial(self._commit, result))
            finally:
                if self._effects.is_closed:
                    await self._follow_up()
        except BaseException as error:
            return error
        return None

    @property
    def is_stored(self) -> bool:
        return self._effects.is_stored

    def end(self, error: BaseException | None) -> None:
        """Fails the attempt unless it has committed. If the handler never ran, hands it back."""
        if error:
            self._end("".join(traceback.format_exception_only(error)).strip(), error)
        else:
            self._end(ROLLED_BACK if self._effects.is_closed else None, None)

    def hand_back(self) -> None:
        """Ends the attempt without counting it. Any thread may call this, at any time."""
        self._end(None, None)

    @contextmanager
    def _turn(self, offload: Offload) -> Iterator[Turn]:
        effects = self._effects
        with lending(effects.lease, effects.agent), running(turn := Turn(effects, offload)):
            yield turn

    def _span(self) -> tracing.Span:
        message = self._claimed.message
        return tracing.turn(
            self._claimed.trace,
            identity=message.identity,
            message_id=message.message_id,
            fencing_token=self._claimed.grant.fencing_token,
            attempt=message.attempts,
        )

    def _may_begin(self) -> bool:
        if self._claimed.unreadable:
            raise Corruption(self._claimed.unreadable)
        return not self._effects.lease.lost.is_set()

    def _commit(self, result: Bytes | None) -> None:
        if self._effects.is_closed:
            return
        if self._backend.open_transaction():
            raise RuntimeError("The handler returned with a transaction still open.")
        self._effects.commit(result)

    async def _follow_up(self) -> None:
        for call in self._effects.follow_ups:
            try:
                await call()
            except Exception as error:
                identity = self._claimed.message.identity
                logger.warning("A follow-up to the turn of %r failed.", identity, exc_info=error)

    def _end(self, error_text: str | None, error: BaseException | None) -> None:
        try:
            self._not_ended.pop()
        except IndexError:
            return
        self.stop_renewing()
        if self.is_stored:
            self._log(OUTCOMES[DONE], error_text if error else None, error)
            return
        ending = self._end_handed_back
        if time.monotonic() >= self.overdue_at:
            ending = self._end_overdue
        elif error_text is not None:
            text = validation.error_text(error_text)
            ending = replace(ending, error=text, handed=self._effects.handed)
        self._effects.lease.lost.set()
        try:
            state = self._effects.persist(ending)
        except Exception as failure:
            self._log(UNKNOWN, f"{ending.error or ''} {failure}".strip(), error)
        else:
            outcome = HANDED_BACK if state == WAITING and ending.error is None else OUTCOMES[state]
            self._log(outcome, ending.error if error or state != DONE else None, error)

    def _log(self, outcome: tuple[int, str], why: str | None, error: BaseException | None) -> None:
        (level, what), message = outcome, self._claimed.message
        logger.log(
            max(level, logging.WARNING) if error else level,
            "Turn of %r on message %r, attempt %d: %s after %.3f s%s",
            *(message.identity, message.message_id, message.attempts, what),
            time.monotonic() - self._began_at,
            f": {why!r}" if why else "",
            exc_info=error,
        )
