"""Polls for all of a client's waiters and watchers, with a few long polls."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from continuity.concurrency.thread_pool import Job, ThreadPool
from continuity.concurrency.wakeup import Wakeup
from continuity.protocol.waiting import MAX_SUBSCRIPTIONS, Poll
from continuity.waking.subscriptions import STOPS, PollResult, Subscription
from continuity.waking.waker import Poller, Waker

# A long poll cannot be changed once sent, so a new subscription needs another request. Beyond this
# many long polls, one more request at a time asks for an answer at once.
LONG_POLLS = 2
# In seconds. Short, because a poll that nobody needs any more still takes a thread of the server.
LONGEST_POLL = 5
# When the server answers at once, the pause grows with the server's load. Polls renew the waiters'
# rows, so the pause stays well below WAITER_TTL_MS.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 0.8
PAUSE_PER_LATENCY = 20
# A worker's subscription to its stops goes with every request, so that a worker takes only one of
# the server's long polls. It waits this long for the next request before it gets one of its own.
STOPS_WAIT = 0.03


@dataclass(eq=False)
class _Request:
    subscriptions: set[Subscription]
    wait: float
    sent_at: float
    job: Job[list[tuple[Poll, PollResult]]]


class HttpPoller(Poller):
    def __init__(self, send: Callable[[Poll], PollResult], waker: Waker) -> None:
        self._send = send
        self._waker = waker
        self._pool = ThreadPool(LONG_POLLS + 1, "continuity-long-poll")
        self._wakeup = Wakeup()
        self._open: list[_Request] = []
        self._has_new_pause = False
        self._pause_until = 0.0
        self._send_stops_at = math.inf

    def poll_soon(self) -> None:
        self._has_new_pause = True
        self._wakeup.notify()

    def poll(self) -> None:
        for request in [each for each in self._open if each.job.is_done]:
            self._open.remove(request)
            self._report(request)
        has_room = len(self._open) <= LONG_POLLS
        send_at = min(self._pause_until, self._send_stops_at)
        if has_room and (self._has_new_pause or time.monotonic() >= send_at):
            self._has_new_pause = False
            self._send_request()
        now = time.monotonic()
        ahead = (at - now for at in (self._pause_until, self._send_stops_at) if now < at < math.inf)
        self._wakeup.wait_for(self._has_work, min(ahead, default=SHORTEST_PAUSE))

    def _has_work(self) -> bool:
        can_ask = self._has_new_pause and len(self._open) <= LONG_POLLS
        return can_ask or any(each.job.is_done for each in self._open)

    def _send_request(self) -> None:
        """For the subscriptions that no open request covers."""
        covered = {each for request in self._open for each in request.subscriptions}
        waiting, now = self._waker.waiting(), time.monotonic()
        pauses = [each for each in waiting if not covered >= {*each.subscriptions}]
        uncovered = {each for pause in pauses for each in pause.subscriptions} - covered
        stops = {each for pause in waiting for each in pause.subscriptions if each.kind == STOPS}
        if uncovered and uncovered <= stops:
            self._send_stops_at = min(self._send_stops_at, now + STOPS_WAIT)
            if now < self._send_stops_at:
                return
        self._send_stops_at = math.inf
        if not uncovered:
            return
        uncovered |= stops
        needed_for = max(pause.ends_at for pause in pauses) - now
        long_polls = sum(bool(each.wait) for each in self._open)
        may_wait = long_polls < LONG_POLLS and len(uncovered) <= MAX_SUBSCRIPTIONS
        wait = min(max(needed_for, 0), LONGEST_POLL) if may_wait else 0
        job = self._pool.submit(partial(self._send_in_parts, list(uncovered), wait))
        job.ended.when_set(self._wakeup.notify)
        self._open.append(_Request(uncovered, wait, now, job))

    def _send_in_parts(
        self, subscriptions: list[Subscription], wait: float
    ) -> list[tuple[Poll, PollResult]]:
        polls = (
            Poll(subscriptions[start : start + MAX_SUBSCRIPTIONS], round(wait * 1000))
            for start in range(0, len(subscriptions), MAX_SUBSCRIPTIONS)
        )
        return [(poll, self._send(poll)) for poll in polls]

    def _report(self, request: _Request) -> None:
        before, longest_pause, has_waited = self._waker.waiting(), LONGEST_PAUSE, False
        for poll, result in request.job.result():
            self._waker.report(dict(zip(poll.subscriptions, result.states, strict=True)))
            has_waited |= result.waited
            if result.poll_again_ms:
                longest_pause = min(longest_pause, result.poll_again_ms / 1000)
        took = time.monotonic() - request.sent_at
        nobody_was_woken = before <= self._waker.waiting()
        if nobody_was_woken and not has_waited:
            pause = max(min(took * PAUSE_PER_LATENCY, longest_pause), SHORTEST_PAUSE)
            self._pause_until = time.monotonic() + pause * random.uniform(0.8, 1)
