"""Looks out for all of a client's waiters and watchers, with a few long polls."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from continuity.concurrency.thread_pool import Job, ThreadPool
from continuity.concurrency.wakeup import Wakeup
from continuity.protocol.validation import MAX_LOOK_IDENTITIES
from continuity.protocol.waiting import Poll
from continuity.waking.polls import PollRequest, PollResult
from continuity.waking.subscriptions import wanted_by
from continuity.waking.waker import Poller, Waker

# A poll cannot be taken back, so what comes up meanwhile needs another. Beyond these, one more
# request at a time asks for an answer at once.
LONG_POLLS = 2
# In seconds. Short, because a poll that nobody needs any more still has a thread of the server's.
LONGEST_POLL = 5
# When the server answers at once, the pause grows with its load. It stays below TIME_TO_ANSWER.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 0.8
PAUSE_PER_LATENCY = 20


@dataclass(eq=False)
class _Request:
    wanted: PollRequest
    wait: float
    sent_at: float
    job: Job[list[tuple[PollRequest, PollResult]]]


class HttpPoller(Poller):
    def __init__(self, send: Callable[[Poll], PollResult], waker: Waker) -> None:
        self._send = send
        self._waker = waker
        self._pool = ThreadPool(LONG_POLLS + 1, "continuity-long-poll")
        self._wakeup = Wakeup()
        self._open: list[_Request] = []
        self._is_poked = False
        self._pause_until = 0.0

    def poll_soon(self, identity: str) -> None:
        self._is_poked = True
        self._wakeup.notify()

    def look_out(self) -> None:
        for request in [each for each in self._open if each.job.is_done]:
            self._open.remove(request)
            self._report(request)
        has_room = len(self._open) <= LONG_POLLS
        if has_room and (self._is_poked or time.monotonic() >= self._pause_until):
            self._is_poked = False
            self._ask_about_the_uncovered()
        left = self._pause_until - time.monotonic()
        self._wakeup.wait_for(self._has_work, left if left > 0 else SHORTEST_PAUSE)

    def _has_work(self) -> bool:
        can_ask = self._is_poked and len(self._open) <= LONG_POLLS
        return can_ask or any(each.job.is_done for each in self._open)

    def _ask_about_the_uncovered(self) -> None:
        uncovered = {
            interest: pause
            for interest, pause in self._waker.waiting().items()
            if not any(interest.is_covered_by(each.wanted) for each in self._open)
        }
        if not uncovered:
            return
        wanted, now = wanted_by(uncovered), time.monotonic()
        needed_for = max(pause.ends_at for pause in uncovered.values()) - now
        long_polls = sum(bool(each.wait) for each in self._open)
        may_wait = long_polls < LONG_POLLS and len(wanted.identities) <= MAX_LOOK_IDENTITIES
        wait = min(max(needed_for, 0), LONGEST_POLL) if may_wait else 0
        job = self._pool.submit(partial(self._look, wanted, wait))
        job.ended.when_set(self._wakeup.notify)
        self._open.append(_Request(wanted, wait, now, job))

    def _look(self, wanted: PollRequest, wait: float) -> list[tuple[PollRequest, PollResult]]:
        keys = sorted(wanted.identities)
        parts = (
            wanted.only(set(keys[start : start + MAX_LOOK_IDENTITIES]))
            for start in range(0, len(keys), MAX_LOOK_IDENTITIES)
        )
        return [(part, self._send(Poll(part, round(wait * 1000)))) for part in parts]

    def _report(self, request: _Request) -> None:
        before = self._waker.waiting().keys()
        was_kept_open = False
        for wanted, sight in request.job.result():
            self._waker.report(wanted, sight)
            was_kept_open |= sight.waited
        took = time.monotonic() - request.sent_at
        nobody_was_woken = before <= self._waker.waiting().keys()
        if nobody_was_woken and not was_kept_open:
            pause = min(max(took * PAUSE_PER_LATENCY, SHORTEST_PAUSE), LONGEST_PAUSE)
            self._pause_until = time.monotonic() + pause * random.uniform(0.8, 1)
