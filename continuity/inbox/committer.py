"""Ends a worker's turns. Those that are ready together share a transaction."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from continuity.concurrency import commit_hooks
from continuity.concurrency.latch import Latch
from continuity.concurrency.thread_pool import ThreadPool
from continuity.errors import ContinuityError, Throttled, Unavailable
from continuity.protocol import outbox, validation
from continuity.protocol.backend import Backend
from continuity.protocol.backoff import backoff
from continuity.protocol.claims import MAX_TURNS
from continuity.protocol.turns import LOCKED, MAX_GROUP_BYTES, Done, EndTurn, EndTurns, Postponed

# A turn with more bytes or sends than this would keep its group waiting, so it ends alone.
LARGE_BYTES, MANY_SENDS = 128 * 1024, 16
# Threads for turns that queue for a lock. Further such turns try again without queueing.
LOCK_WAITS_AT_ONCE = 4
# In seconds.
FIRST_BACKOFF, LONGEST_BACKOFF = 0.02, 1


class PendingEnd:
    """A turn's end, from its request until the answer."""

    def __init__(
        self, asked: EndTurn, seconds: float, on_answer: Callable[["PendingEnd"], object]
    ) -> None:
        """An outage or a lock is waited out for `seconds`. `on_answer` runs before waiters wake."""
        self.asked = asked
        self.answered = Latch()
        self.state: str | None = None
        self.error: BaseException | None = None
        self.give_up_at = time.monotonic() + seconds
        self.failures = 0
        self.outcome_unknown = False
        self.hooks: list[commit_hooks.Hook] = []
        """The signals that the end has caused. The project's receivers may be slow."""
        self._on_answer = on_answer
        done = asked.outcome if isinstance(asked.outcome, Done) else Done(None, (), None)
        sent = sum(outbox.data_sizes(done.outbox))
        self.size = len(done.save.data if done.save else b"") + len(done.result or b"") + sent
        self.size += len(asked.last_piece.data) if asked.last_piece else 0
        self.items = 1 + len(done.outbox)

    def answer(self, answer: str | BaseException | None) -> None:
        if isinstance(answer, BaseException):
            self.error = answer
        else:
            self.state = answer
        try:
            self._on_answer(self)
        finally:
            self.answered.set()

    def run_hooks(self) -> None:
        for hook in self.hooks:
            hook()

    def result(self) -> str | None:
        """Waits for the answer of EndTurn, or raises its error."""
        self.answered.wait(math.inf)
        if self.error:
            raise self.error
        return self.state


Group = Sequence[PendingEnd]


class Committer:
    """Any thread may submit a turn's end. The worker's thread calls commit() to send them.

    That thread waits for no lock. Whatever could keep the others waiting goes to another thread.
    """

    def __init__(self, backend: Backend, wake: Callable[[], object]) -> None:
        """`wake` is called when commit() has work to do, or will have sooner."""
        self._backend = backend
        self._wake = wake
        self._fresh: deque[PendingEnd] = deque()
        self._retries: deque[tuple[float, Group]] = deque()
        self._lock_waits = ThreadPool(
            LOCK_WAITS_AT_ONCE, "continuity-commit", backend.threads.keeper
        )
        self._free_lock_waits = threading.Semaphore(LOCK_WAITS_AT_ONCE)
        self._is_closed = False

    @property
    def due_at(self) -> float:
        """When commit() next has work to do."""
        return 0 if self._fresh else min((at for at, _ in self._retries.copy()), default=math.inf)

    def submit(self, pending: PendingEnd) -> None:
        if _is_heavy(pending):
            self._backend.threads.calls.submit(partial(self._end_alone, pending))
        else:
            self._fresh.append(pending)
            self._notify()

    def commit(self) -> None:
        """Sends the turns that have been submitted, and one retry that is due."""
        # Turns that end during the first commit follow at once, so that one claim replaces all.
        for _ in range(2):
            if group := self._next_group():
                self._end_together(group)
        for _ in range(len(self._retries)):
            at, group = self._retries.popleft()
            if at <= time.monotonic():
                self._end_together(group)
                break
            self._retries.append((at, group))

    def close(self) -> None:
        """From now on, what commit() would have sent is answered with an error."""
        self._is_closed = True
        self._notify()

    def _notify(self) -> None:
        if not self._is_closed:
            self._wake()
            return
        with suppress(IndexError):
            while True:
                group = [self._fresh.popleft()] if self._fresh else self._retries.popleft()[1]
                for each in group:
                    _give_up(each, Unavailable("The worker has stopped."))

    def _next_group(self) -> Group:
        group: list[PendingEnd] = []
        size = items = 0
        while self._fresh and len(group) < MAX_TURNS:
            size, items = size + self._fresh[0].size, items + self._fresh[0].items
            if size > MAX_GROUP_BYTES or items > validation.MAX_INBOX_BATCH:
                break
            group.append(self._fresh.popleft())
        return group

    def _end_together(self, group: Group) -> None:
        if _is_heavy(group[0]):
            self.submit(group[0])
            return
        try:
            answers = self._send(group)
        except Exception as error:
            # One turn may be the cause, which halving finds in a few transactions.
            halves = [half for half in (group[: len(group) // 2], group[len(group) // 2 :]) if half]
            if isinstance(error, Unavailable | Throttled):
                for half in halves:
                    self._retry(half, error)
            elif len(group) == 1:
                _give_up(group[0], error)
            else:
                for half in halves:
                    self._end_together(half)
            return
        except BaseException:
            # An interrupt. The turns may have ended, and a repeat finds that out.
            self._retry(group, Unavailable("The commit was interrupted.", outcome_unknown=True))
            raise
        for each, answer in zip(group, answers, strict=True):
            if answer != LOCKED:
                each.answer(answer)
        locked = [each for each, answer in zip(group, answers, strict=True) if answer == LOCKED]
        if left := [each for each in locked if not self._queue_for_lock(each)]:
            self._retry(left, Unavailable("A lock could not be taken in time."))

    def _send(self, group: Group) -> list[str | None]:
        with commit_hooks.collecting() as hooks:
            try:
                return self._backend.run(EndTurns([each.asked for each in group]))
            finally:
                # A refusal has an event too.
                for each in group:
                    each.hooks += hooks.pop(each.asked.identity, [])

    def _queue_for_lock(self, pending: PendingEnd) -> bool:
        """A row that is always locked can be had only by waiting. False if no thread is free."""

        def end() -> None:
            try:
                self._end_alone(pending)
            finally:
                self._free_lock_waits.release()

        if is_free := self._free_lock_waits.acquire(blocking=False):
            self._lock_waits.submit(end)
        return is_free

    def _end_alone(self, pending: PendingEnd) -> None:
        try:
            state = self._backend.run(pending.asked)
        except (Unavailable, Throttled) as error:
            self._retry([pending], error)
        except BaseException as error:
            _give_up(pending, error)
        else:
            pending.answer(state)

    def _retry(self, group: Group, error: Unavailable | Throttled) -> None:
        failures = 1 + max(each.failures for each in group)
        at, left = time.monotonic() + backoff(failures, FIRST_BACKOFF, LONGEST_BACKOFF), []
        for each in group:
            each.failures = failures
            each.outcome_unknown |= error.outcome_unknown
            if at > each.give_up_at:
                _give_up(each, replace(error))
            else:
                left.append(each)
        if left:
            self._retries.append((at, left))
            self._notify()


def _is_heavy(pending: PendingEnd) -> bool:
    outcome = pending.asked.outcome
    locks_a_pause = isinstance(outcome, Postponed) and outcome.pause
    return pending.size > LARGE_BYTES or pending.items > MANY_SENDS or locks_a_pause


def _give_up(pending: PendingEnd, error: BaseException) -> None:
    if isinstance(error, ContinuityError):
        error.outcome_unknown |= pending.outcome_unknown
    pending.answer(error)
