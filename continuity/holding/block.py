"""Getting into a hold's block, and out of it from wherever an exception strikes."""

import asyncio
import math
import os
import random
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from continuity.concurrency import awaiting
from continuity.concurrency.blocks import Block
from continuity.concurrency.thread_pool import Job
from continuity.errors import ContinuityError, LeaseHeld, Unavailable
from continuity.holding.agent import Agent, give_back
from continuity.holding.renewal import RENEW_AFTER
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.types import Busy, Duration, Key, LeaseGrant

FIRST_POLL = 0.02
LONGEST_POLL = 0.5
FRESH_STARTS = 3
# Enough for another's write to end, for a hold whose `wait` has run out.
SHORTEST_LOCK_WAIT = 0.25


@dataclass(frozen=True)
class HoldOptions:
    """What a hold asks for. Durations are in seconds."""

    identity: str
    label: str | None
    ttl_ms: int | None
    wait: float
    max_duration: float

    @classmethod
    def checked(
        cls,
        identity: Key,
        holder: str | None,
        ttl: Duration | None,
        wait: Duration,
        max_duration: Duration | None = None,
    ) -> "HoldOptions":
        longest = math.inf if max_duration is None else max_duration
        return cls(
            validation.key(identity, "identity"),
            None if holder is None else validation.holder(holder),
            None if ttl is None else validation.ttl_ms(ttl),
            validation.seconds(wait, "wait", 0, math.inf),
            validation.seconds(longest, "max_duration", 0.001, math.inf),
        )


class HoldBlock(Block):
    """One block of a hold: the attempts to get in, and giving the lease back."""

    def __init__(self, backend: Backend, options: HoldOptions) -> None:
        super().__init__()
        self.backend = backend._pinned()
        self.on_end: Callable[[], object] = lambda: None
        """An adapter's own cleaning up. It may be called more than once."""
        self._options = options
        self._name = unique_holder(options.label)
        self._give_up_at = time.monotonic() + options.wait
        self._wait_for_lock_until = 0.0
        self._longest_pause = FIRST_POLL
        self._fresh_starts = FRESH_STARTS
        self._outcome_unknown = False
        self._is_async = False
        self._ended = False
        self._agent: Agent | None = None
        self._may_hold_unawares = False
        self._release: Job[Any] | None = None

    def enter(self) -> Agent:
        while (agent := self._attempt()) is None:
            time.sleep(self._pause())
        return agent

    def leave(self) -> None:
        self._stop()
        self._give_back()

    async def aenter(self) -> Agent:
        self._is_async = True
        calls = self.backend._background.calls
        try:
            while (agent := await awaiting.run(calls, self._attempt, lane=self)) is None:
                await asyncio.sleep(self._pause())
        except asyncio.CancelledError as cancelled:
            await self.aleave(cancelled)
            raise
        return agent

    def aleave(self, error: BaseException | None) -> Awaitable[None]:
        """No coroutine, so that the release is under way even if nobody gets to await it."""
        self._leave_in_background()
        cancelled = isinstance(error, asyncio.CancelledError)
        return awaiting.finish_cleanup(self._release, cancelled=cancelled)

    def abandon(self) -> None:
        if self._is_async:
            self._leave_in_background()
        else:
            self.leave()

    def _leave_in_background(self) -> None:
        self._stop()
        has_lease = self._may_hold_unawares or (self._agent and self._agent._has_lease)
        if has_lease and not self._release:
            # In this lane, it comes after an attempt that is still running.
            calls = self.backend._background.calls
            self._release = awaiting.start_cleanup(calls, self._give_back, lane=self)

    def _stop(self) -> None:
        """Never waits for the store."""
        self._ended = True
        if self._agent:
            self._agent._stop()
        self.on_end()

    def _give_back(self) -> None:
        if self._agent:
            self._agent._end()
        if self._may_hold_unawares:
            self._may_hold_unawares = False
            identity, name = self._options.identity, self._name
            # Whatever cut the attempt short is on its way up, and says more.
            with suppress(Exception):
                leases = self.backend._impatient(1).list_leases(prefix=identity, holder=name)
                grants = [LeaseGrant(identity, each.fence, name, 1000) for each in leases]
                give_back(self.backend, grants)

    def _attempt(self) -> Agent | None:
        """None if it is worth trying again."""
        grant = None
        try:
            # First, so that a block that ends during this attempt knows to clean up after it.
            self._may_hold_unawares = True
            if self._ended:
                return None
            sent_at = time.monotonic()
            grant = self._acquire()
            lasts_from = self._confirm(grant, sent_at)
            self._agent = Agent(self.backend, grant, lasts_from, self._options.max_duration)
            self._may_hold_unawares = False
            self._agent._begin()
            return self._agent
        except ContinuityError as error:
            self._may_hold_unawares = False
            self._give_back()
            if not self._is_worth_repeating(error, was_granted=grant is not None):
                raise
            return None

    def _is_worth_repeating(self, error: ContinuityError, was_granted: bool) -> bool:
        # A new token makes it safe to look again, even if the record's creation is in doubt.
        start_afresh = was_granted and (error.outcome_unknown or isinstance(error, _Superseded))
        error.outcome_unknown = self._outcome_unknown = (
            self._outcome_unknown or error.outcome_unknown
        )
        if start_afresh and self._fresh_starts:
            self._fresh_starts -= 1
            return True
        if isinstance(error, _Locked):
            return _left_until(self._wait_for_lock_until) > 0
        return isinstance(error, LeaseHeld | Unavailable) and _left_until(self._give_up_at) > 0

    def _pause(self) -> float:
        self._longest_pause = min(self._longest_pause * 2, LONGEST_POLL)
        pause = random.uniform(self._longest_pause / 2, self._longest_pause)
        return min(pause, _left_until(self._give_up_at) or _left_until(self._wait_for_lock_until))

    def _lock_wait_ms(self) -> int:
        if not self._wait_for_lock_until:
            # A hold that does not wait for a lease still waits for a lock, as every write does.
            at_least = SHORTEST_LOCK_WAIT if self._options.wait else self.backend._lock_timeout
            self._wait_for_lock_until = max(self._give_up_at, time.monotonic() + at_least)
        seconds = max(_left_until(self._wait_for_lock_until), SHORTEST_LOCK_WAIT)
        return round(min(seconds * 1000, validation.MAX_TTL_MS))

    def _acquire(self) -> LeaseGrant:
        identity, lock_wait_ms = self._options.identity, self._lock_wait_ms()
        results = self.backend._acquire([identity], self._name, self._options.ttl_ms, lock_wait_ms)
        if (result := results.get(identity)) is None:
            raise _Locked(f"{identity!r} stayed locked by another transaction.")
        if isinstance(result, Busy):
            raise LeaseHeld._from_busy(result)
        return result

    def _confirm(self, grant: LeaseGrant, sent_at: float) -> float:
        """A time from which the lease is sure to last its TTL. A slow answer leaves that open."""
        answered_at = time.monotonic()
        if answered_at - sent_at <= grant.ttl_ms / 1000 * RENEW_AFTER:
            return sent_at
        if self.backend.renew_leases([grant])[grant.identity] is None:
            raise _Superseded(f"The lease on {grant.identity!r} was lost before it could be used.")
        return answered_at


class _Superseded(Unavailable):
    pass


class _Locked(Unavailable):
    pass


def _left_until(moment: float) -> float:
    return max(0, moment - time.monotonic())


def unique_holder(label: str | None) -> str:
    """Two holds must never share a name: the store lets a holder take over from itself."""
    suffix = f"#{uuid4().hex}"
    label = label or f"{socket.gethostname()}:{os.getpid()}"
    return label[: validation.MAX_TEXT - len(suffix)] + suffix
