"""Passing over dead waiters, without heartbeats and without trusting a shared clock.

While a line moves, its waiters write nothing. When it stalls, each process with waiters further
back answers a roll call: it marks the foremost of them as alive. One second later by its own clock,
it removes the first in line, and every waiter ahead of the first that has answered. So any number
of dead waiters cost one roll call.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from continuity.concurrency.logs import logger
from continuity.concurrency.thread_pool import ThreadPool
from continuity.waking.polls import PollRequest, PollResult, QueueHead
from continuity.waking.subscriptions import Subscription, Ticket

# In seconds. Longer than the longest pause between two looks, so every live process can answer.
TIME_TO_ANSWER = 1.0
# A stall that no look has reported for this long is forgotten.
FORGET_AFTER = 3


@dataclass
class _Stall:
    front: QueueHead
    began_at: float = field(default_factory=time.monotonic)
    seen_at: float = field(default_factory=time.monotonic)
    answered_for: str | None = None
    answered_at: float = math.inf
    is_calling: bool = False


class RollCalls:
    def __init__(self, pool: ThreadPool, wake: Callable[[Subscription], None]) -> None:
        self._pool = pool
        self._wake = wake
        self._stalls: dict[str, _Stall] = {}

    @property
    def any_lease_is_free(self) -> bool:
        return bool(self._stalls)

    def follow(
        self, wanted: PollRequest, sight: PollResult, waiting: Iterable[Subscription]
    ) -> None:
        now = time.monotonic()
        free = {key: line for key, line in sight.lines.items() if line.free_ms is not None}
        self._stalls = {
            key: stall
            for key, stall in self._stalls.items()
            if (key in free or key not in wanted.tickets) and now < stall.seen_at + FORGET_AFTER
        }
        tickets: defaultdict[str, list[Ticket]] = defaultdict(list)
        for each in waiting:
            if isinstance(each, Ticket) and each.identity in free:
                tickets[each.identity].append(each)
        for identity, behind in tickets.items():
            self._follow_line(identity, free[identity], behind)

    def _follow_line(self, identity: str, line: QueueHead, behind: list[Ticket]) -> None:
        front, now = replace(line, free_ms=None), time.monotonic()
        if (stall := self._stalls.get(identity)) is None or stall.front != front:
            stall = self._stalls[identity] = _Stall(front)
        stall.seen_at = now
        line = replace(line, free_ms=max(line.free_ms or 0, round((now - stall.began_at) * 1000)))
        if not line.is_stalled:
            return
        for each in behind:
            if each.answer_roll_call is None:
                each.found = line
                self._wake(each)
        if (own := [each for each in behind if each.answer_roll_call]) and not stall.is_calling:
            first = min(own, key=lambda each: each.ticket)
            has_answered = stall.answered_for == first.holder
            if not has_answered or now >= stall.answered_at + TIME_TO_ANSWER:
                stall.is_calling = True
                call = partial(self._call, stall, first, line, pass_over=has_answered)
                self._pool.submit(call, urgent=True)

    def _call(self, stall: _Stall, ticket: Ticket, line: QueueHead, pass_over: bool) -> None:
        assert ticket.answer_roll_call
        try:
            is_in_line = ticket.answer_roll_call(line, pass_over)
        except Exception as error:
            # The same failure may be delaying the first waiter, so the roll call starts again.
            logger.info("Could not answer a roll call for %r: %s", ticket.identity, error)
            is_in_line = False
        stall.answered_for = ticket.holder if is_in_line else None
        stall.answered_at, stall.is_calling = time.monotonic(), False
        if not is_in_line:
            self._wake(ticket)
