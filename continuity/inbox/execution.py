"""One attempt at a claimed message: runs the handler, and ends the attempt in every case."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from continuity.concurrency import awaiting
from continuity.concurrency.event_loop import EventLoop
from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.concurrency.timed_task import LoopStuck, TimedTask
from continuity.errors import ContinuityError, Corruption
from continuity.holding.lease import HeldLease
from continuity.holding.renewal import lasts_from
from continuity.holding.turn_context import lending
from continuity.inbox import outcomes
from continuity.inbox.committer import Committer, PendingEnd
from continuity.inbox.effects import Effects, Offload
from continuity.inbox.handlers import Handler
from continuity.inbox.output import Output
from continuity.inbox.stop_listener import StopListener
from continuity.inbox.turn import Turn, running
from continuity.inbox.turn_log import TurnLog
from continuity.protocol import tracing
from continuity.protocol.backend import Backend
from continuity.protocol.claims import ClaimedTurn
from continuity.protocol.turns import EndTurn, Errored, HandedBack, Outcome

ROLLED_BACK = Errored("The transaction that the turn's commit had joined was rolled back.")


class Execution:
    _effects: Effects

    def __init__(
        self,
        backend: Backend,
        handler: Handler,
        claimed: ClaimedTurn,
        sent_at: float,
        committer: Committer | None,
        on_chunks: Callable[[Output], object],
        stops: StopListener,
    ) -> None:
        self.handler = handler
        self.suspicion = claimed.suspicion
        self.overdue_at = math.inf
        self.threads = backend.threads
        self.finished = Latch()
        """Set once the handler is over and the store has its outcome, which frees its slot."""
        self._backend = backend
        self._claimed = claimed
        self._sent_at = sent_at
        self._committer = committer
        self._on_chunks = on_chunks
        self._stops = stops
        self._stop_listening: Callable[[], object] = lambda: None
        self._task: TimedTask | None = None
        self._lease: HeldLease | None = None
        self._log = TurnLog(claimed.message)
        self._not_ended = [True]
        """The thread that empties this list ends the attempt."""
        self._overdue = Errored(
            f"The turn took longer than its max_duration of {handler.max_duration:g} s."
        )

    def keep_lease(self, max_duration: float = math.inf) -> None:
        """Renews the lease for up to max_duration from now."""
        backend, claimed, since = self._backend, self._claimed, self._sent_at
        # If this renewal fails, the TTL counts from the claim, so `lost` is still set in time.
        with suppress(ContinuityError):
            since = lasts_from(backend, claimed.grant, since) or -math.inf
        key = claimed.grant.identity, claimed.message.message_id, claimed.grant.fencing_token
        ending = partial(EndTurn, *key, self.handler.options)
        self._lease = HeldLease(
            backend, claimed.grant, since, max_duration, ending(self._overdue), claimed.is_empty
        )
        self._effects = Effects(claimed, self._lease, ending, self._committer, self._on_chunks)
        self._log.began_at = time.monotonic()
        self.overdue_at = self._log.began_at + max_duration
        self._lease.start_renewing()
        self._stop_listening = self._stops.add(key[0], key[2], self._on_stop)

    def timed_task(
        self, loop: EventLoop, on_stuck: Callable[[LoopStuck, bool], object]
    ) -> TimedTask:
        """Renews the lease, and counts max_duration only from when the async handler begins."""
        self.keep_lease()
        name = f"The turn of {self._claimed.message.identity!r}"
        self._task = TimedTask(name, loop, self.handler.max_duration, self._expire, on_stuck)
        return self._task

    def stop_renewing(self) -> None:
        self._stop_listening()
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
            except Exception:
                if self._effects.sync_steps.close():
                    self._effects.sync_steps.wait()
                self._effects.send_step_notes()
                raise
            finally:
                if self._effects.is_closed and self._effects.follow_ups:
                    asyncio.run(self._follow_up())
        except BaseException as error:
            return error
        return None

    async def arun(self, offload: Offload, task: TimedTask) -> BaseException | None:
        """As run(). The handler is cancelled when it is overdue."""
        try:
            try:
                if self._may_begin():
                    with self._span():
                        with self._turn(offload) as turn, task.running():
                            result = await self.handler.function(turn)
                        await self._acommit(result, offload)
            except Exception:
                if self._effects.sync_steps.close():
                    await awaiting.run(self.threads.calls, self._effects.sync_steps.wait)
                await self._effects.asend_step_notes(offload)
                raise
            finally:
                if self._effects.is_closed:
                    await self._follow_up()
        except BaseException as error:
            return error
        return None

    @property
    def is_stored(self) -> bool:
        return self._effects.is_stored

    def end(self, error: BaseException | None) -> Latch:
        """Fails the attempt unless it has committed. If the handler never ran, hands it back.

        With a committer this does not wait. The latch is set once the end has been logged.
        """
        if error:
            return self._end(outcomes.outcome_of(error, self._effects.handed), error)
        return self._end(ROLLED_BACK if self._effects.is_closed else HandedBack(), None)

    async def aend(self, error: BaseException | None) -> None:
        if not (logged := self.end(error)).is_set:
            await awaiting.wait_for_latch(logged, math.inf)

    def hand_back(self) -> Latch:
        """As end(), without counting the attempt. Any thread may call this, at any time."""
        return self._end(HandedBack(), None)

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

    def _on_stop(self, is_grace_over: bool) -> None:
        effects = self._effects
        # Once a commit has been tried, its answer decides.
        if not is_grace_over or effects.is_closed:
            effects.interrupted.set()
            return
        effects.stop()
        if self._task:
            self._task.cancel("The message was interrupted, and its grace is over.")
        # After an interrupt, the store cancels the message of a turn that is handed back.
        if self._committer or effects.is_in_test_case:
            self.hand_back()
        else:
            self.threads.calls.submit(self.hand_back, urgent=True)

    def _expire(self) -> None:
        self.overdue_at = time.monotonic()
        self._effects.lease.expire()

    def _may_begin(self) -> bool:
        if self._claimed.unreadable:
            raise Corruption(self._claimed.unreadable)
        return not self._effects.lease.lost.is_set()

    def _commit(self, result: object) -> None:
        if self._effects.is_closed:
            return
        if self._backend.open_transaction():
            raise RuntimeError("The handler returned with a transaction still open.")
        self._effects.commit(result, self._finish)

    async def _acommit(self, result: object, offload: Offload) -> None:
        if not self._committer:
            await offload(partial(self._commit, result))
        elif not self._effects.is_closed:
            await self._effects.acommit(result, offload, self._finish)

    def _finish(self, pending: PendingEnd) -> None:
        """Runs in the thread that has committed, so that its next claim can fill the slot."""
        # Slow receivers delay the next sync turn's thread. That matters only under a max_duration.
        may_wait = not self.handler.is_async and self.overdue_at == math.inf
        if not self._effects.follow_ups and (may_wait or not pending.hooks):
            self.finished.set()

    async def _follow_up(self) -> None:
        for call in self._effects.follow_ups:
            try:
                await call()
            except Exception as error:
                identity = self._claimed.message.identity
                logger.warning("A follow-up to the turn of %r failed.", identity, exc_info=error)

    def _end(self, outcome: Outcome, error: BaseException | None) -> Latch:
        try:
            self._not_ended.pop()
        except IndexError:
            return self._log.is_written
        self.stop_renewing()
        if self.is_stored:
            self._log.write_commit(error)
        else:
            outcome = self._overdue if time.monotonic() >= self.overdue_at else outcome
            self._effects.lease.lost.set()
            self._effects.submit(outcome, partial(self._log.write_answer, error))
        return self._log.is_written
