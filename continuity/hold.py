"""hold(): own an identity for the length of a `with` or `async with` block."""

import asyncio
import math
import os
import random
import socket
import time
from functools import partial
from uuid import uuid4

from continuity import awaiting, validation
from continuity.agent import Agent, Background
from continuity.errors import ContinuityError, LeaseHeld, Unavailable
from continuity.protocols import Backend
from continuity.renewal import RENEW_AFTER
from continuity.types import Busy, Duration, Key, LeaseGrant

FIRST_POLL = 0.02
LONGEST_POLL = 0.5
FRESH_STARTS = 4


class _Polling:
    def __init__(self, wait: float) -> None:
        self._give_up_at = time.monotonic() + wait
        self._pause = FIRST_POLL

    def pause_after(self, refusal: ContinuityError) -> float:
        """Raises the refusal once the wait is over."""
        if (remaining := self._give_up_at - time.monotonic()) <= 0:
            raise refusal
        self._pause = min(self._pause * 2, LONGEST_POLL)
        return min(random.uniform(self._pause / 2, self._pause), remaining)


class Hold:
    def __init__(
        self,
        backend: Backend,
        background: Background,
        identity: Key,
        *,
        holder: str | None,
        ttl: Duration | None,
        wait: Duration,
    ) -> None:
        self._backend = backend
        self._background = background
        self._identity = validation.key(identity, "identity")
        self._label = None if holder is None else validation.holder(holder)
        self._ttl = ttl
        self._wait = validation.seconds(wait, "wait", 0, math.inf)

    def __enter__(self) -> Agent:
        name, polling = _unique_name(self._label), _Polling(self._wait)
        while True:
            try:
                self._agent = self._take(name)
                return self._agent
            except (LeaseHeld, Unavailable) as refusal:
                pause = polling.pause_after(refusal)
            time.sleep(pause)

    def __exit__(self, *exc_info: object) -> None:
        self._agent._end()

    async def __aenter__(self) -> Agent:
        take, polling = partial(self._take, _unique_name(self._label)), _Polling(self._wait)
        while True:
            try:
                self._agent = await awaiting.take(self._background.calls, take, Agent._end)
                return self._agent
            except (LeaseHeld, Unavailable) as refusal:
                pause = polling.pause_after(refusal)
            await asyncio.sleep(pause)

    async def __aexit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        if self._agent._stop():
            cancelled = kind is asyncio.CancelledError
            await awaiting.clean_up(
                self._background.calls, self._agent._release, cancelled=cancelled
            )

    def _take(self, name: str) -> Agent:
        """If creating the record goes unanswered, a new token makes it safe to look again."""
        starts_left = FRESH_STARTS
        while True:
            grant, sent_at = self._acquire(name)
            try:
                return Agent(self._backend, self._background, grant, sent_at)
            except ContinuityError as error:
                starts_left -= 1
                if not (error.outcome_unknown and starts_left):
                    raise

    def _acquire(self, name: str) -> tuple[LeaseGrant, float]:
        """The grant, and a time from which it is sure to last its whole TTL."""
        sent_at = time.monotonic()
        result = self._backend.acquire_leases([self._identity], name, ttl=self._ttl)[self._identity]
        if isinstance(result, Busy):
            raise LeaseHeld._from_busy(result)
        answered_at = time.monotonic()
        # After a slow answer, the lease would count as lost although it may be brand new.
        slow = answered_at - sent_at > result.ttl_ms / 1000 * RENEW_AFTER
        if slow and self._backend.renew_leases([result])[self._identity]:
            return result, answered_at
        return result, sent_at


def _unique_name(label: str | None) -> str:
    """Two holds must never share a name: the store lets a holder take over from itself."""
    suffix = f"#{uuid4().hex}"
    label = label or f"{socket.gethostname()}:{os.getpid()}"
    return label[: validation.MAX_TEXT - len(suffix)] + suffix
