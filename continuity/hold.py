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
FRESH_STARTS = 3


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
        self._calls = background.calls
        self._new_entry = partial(
            _Entry,
            backend,
            background,
            validation.key(identity, "identity"),
            None if holder is None else validation.holder(holder),
            ttl,
            validation.seconds(wait, "wait", 0, math.inf),
        )

    def __enter__(self) -> Agent:
        entry = self._new_entry()
        while (agent := entry.attempt()) is None:
            time.sleep(entry.pause())
        self._agent = agent
        return agent

    def __exit__(self, *exc_info: object) -> None:
        self._agent._end()

    async def __aenter__(self) -> Agent:
        entry = self._new_entry()
        while (agent := await awaiting.take(self._calls, entry.attempt, _abandon)) is None:
            await asyncio.sleep(entry.pause())
        self._agent = agent
        return agent

    async def __aexit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        if self._agent._stop():
            cancelled = kind is asyncio.CancelledError
            await awaiting.clean_up(self._calls, self._agent._release, cancelled=cancelled)


class _Entry:
    """The attempts to get into one block."""

    def __init__(
        self,
        backend: Backend,
        background: Background,
        identity: str,
        label: str | None,
        ttl: Duration | None,
        wait: float,
    ) -> None:
        self._backend = backend
        self._background = background
        self._identity = identity
        self._name = unique_holder(label)
        self._ttl = ttl
        self._give_up_at = time.monotonic() + wait
        self._longest_pause = FIRST_POLL
        self._fresh_starts = FRESH_STARTS
        self._outcome_unknown = False

    def attempt(self) -> Agent | None:
        """None if it is worth trying again."""
        grant = None
        try:
            sent_at = time.monotonic()
            grant = self._acquire()
            return Agent(self._backend, self._background, grant, self._confirm(grant, sent_at))
        except ContinuityError as error:
            # A new token makes it safe to look again, even if the record's creation is in doubt.
            start_afresh = grant and (error.outcome_unknown or isinstance(error, _Superseded))
            error.outcome_unknown = self._outcome_unknown = (
                self._outcome_unknown or error.outcome_unknown
            )
            if start_afresh and self._fresh_starts:
                self._fresh_starts -= 1
            elif (
                not isinstance(error, LeaseHeld | Unavailable)
                or time.monotonic() >= self._give_up_at
            ):
                raise
            return None

    def pause(self) -> float:
        self._longest_pause = min(self._longest_pause * 2, LONGEST_POLL)
        pause = random.uniform(self._longest_pause / 2, self._longest_pause)
        return max(0, min(pause, self._give_up_at - time.monotonic()))

    def _acquire(self) -> LeaseGrant:
        (result,) = self._backend.acquire_leases(
            [self._identity], self._name, ttl=self._ttl
        ).values()
        if isinstance(result, Busy):
            raise LeaseHeld._from_busy(result)
        return result

    def _confirm(self, grant: LeaseGrant, sent_at: float) -> float:
        """A time from which the lease is sure to last its TTL. A slow answer leaves that open."""
        answered_at = time.monotonic()
        if answered_at - sent_at <= grant.ttl_ms / 1000 * RENEW_AFTER:
            return sent_at
        if self._backend.renew_leases([grant])[self._identity] is None:
            raise _Superseded(f"The lease on {self._identity!r} was lost before it could be used.")
        return answered_at


class _Superseded(Unavailable):
    pass


def _abandon(agent: Agent | None) -> None:
    if agent is not None:
        agent._end()


def unique_holder(label: str | None) -> str:
    """Two holds must never share a name: the store lets a holder take over from itself."""
    suffix = f"#{uuid4().hex}"
    label = label or f"{socket.gethostname()}:{os.getpid()}"
    return label[: validation.MAX_TEXT - len(suffix)] + suffix
