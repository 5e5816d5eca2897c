"""Entering a hold's block, and leaving it wherever an exception interrupts."""

import _thread
import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from continuity.concurrency import awaiting
from continuity.concurrency.blocks import Block
from continuity.concurrency.thread_pool import Job
from continuity.errors import ContinuityError, Unavailable, lease_held
from continuity.holding.agent import Agent
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions, unique_holder
from continuity.holding.queue_entry import QueueEntry
from continuity.holding.renewal import lasts_from
from continuity.holding.retry_policy import Locked, RetryPolicy
from continuity.protocol import tracing
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls, release_quietly
from continuity.protocol.operations import Acquire, BoundGrant
from continuity.types import Busy, LeaseGrant
from continuity.waking.waker import Pause

MAX_REACQUIRES = 3


class HoldBlock(Block):
    """One block of a hold: the attempts to acquire the lease, and its release."""

    def __init__(self, backend: Backend, options: HoldOptions) -> None:
        super().__init__()
        self.backend = backend.pinned()
        self.on_end: Callable[[], object] = lambda: None
        """An adapter's own cleanup, which must be idempotent."""
        self._options = options
        self._name = unique_holder(options.label)
        self._queue_entry = QueueEntry(self.backend, options.identity, self._name)
        self._retry_policy = RetryPolicy(self._queue_entry, options.wait, backend.lock_timeout)
        self._lane: object = self
        self._reacquires_left = MAX_REACQUIRES
        self._outcome_unknown = False
        self._is_async = False
        self._ended = False
        self._lease: HeldLease | None = None
        self._may_have_unknown_grant = False
        self._release: Job[Any] | None = None

    @property
    def lease(self) -> HeldLease:
        """Once the block has been entered."""
        assert self._lease
        return self._lease

    def enter(self) -> Agent:
        if (agent := self._attempt()) is None:
            with tracing.wait("lease", identity=self._options.identity):
                while agent is None:
                    self.backend.waker.wait(self._retry_policy.pause)
                    agent = self._attempt()
        return agent

    def leave(self) -> None:
        self._stop()
        self._give_back()

    async def aenter(self) -> Agent:
        self._is_async = True
        calls = self.backend.threads.calls
        try:
            agent = await (
                self._arrive() if self._options.wait else awaiting.run(calls, self._attempt, self)
            )
            if agent is None:
                with tracing.wait("lease", identity=self._options.identity):
                    while agent is None:
                        agent = await self._attempt_after_pause()
        except asyncio.CancelledError as cancelled:
            await self.aleave(cancelled)
            raise
        return agent

    async def _attempt_after_pause(self) -> Agent | None:
        await self.backend.waker.await_(pause := self._retry_policy.pause)
        # A waiter whose turn has come is skipped if it takes too long.
        calls, urgent = self.backend.threads.calls, pause.latch.is_set
        return await awaiting.run(calls, self._attempt, self, urgent=urgent)

    async def _arrive(self) -> Agent | None:
        """First attempts run one at a time, so that tasks join the queue in the order they came."""

        def attempt_unless_late() -> Agent | None:
            return None if self._retry_policy.has_run_out else self._attempt()

        self._lane = ("arrivals", self._options.identity)
        agent = await awaiting.run(self.backend.threads.calls, attempt_unless_late, self._lane)
        self._lane = self
        return agent

    def aleave(self, error: BaseException | None) -> Awaitable[None]:
        """Not `async def`, so that the release starts even if nobody gets to await it."""
        self._leave_in_background()
        cancelled = isinstance(error, asyncio.CancelledError)
        return awaiting.finish_cleanup(self._release, cancelled=cancelled)

    def abandon(self) -> None:
        if self._is_async:
            self._leave_in_background()
        else:
            self.leave()

    def abandon_dropped(self) -> None:
        self._stop()
        # A pool or a Thread would take locks. If no thread can start, the lease expires.
        with suppress(RuntimeError):
            _thread.start_new_thread(self._leave_in_background, ())

    def _leave_in_background(self) -> None:
        self._stop()
        has_lease = self._may_have_unknown_grant or (self._lease and self._lease.must_be_given_back)
        if (has_lease or self._queue_entry.may_be_queued) and not self._release:
            # In this lane, the release runs after any attempt that is still running.
            calls = self.backend.threads.calls
            self._release = awaiting.start_cleanup(calls, self._give_back, self._lane)

    def _stop(self) -> None:
        """Never waits for the store."""
        self._ended = True
        self._queue_entry.give_up()
        if self._retry_policy.pause.subscriptions:
            self.backend.waker.forget(self._retry_policy.pause)
        if self._lease:
            self._lease.stop()
        self.on_end()

    def _give_back(self) -> None:
        self._queue_entry.leave()
        self._give_lease_back()

    def _give_lease_back(self) -> None:
        if self._lease:
            self._lease.give_back()
        if self._may_have_unknown_grant:
            self._may_have_unknown_grant = False
            identity, name = self._options.identity, self._name
            # The exception that cut the attempt short matters more than a failure here.
            with suppress(Exception):
                calls = Calls(self.backend.giving_up_after(1))
                leases = calls.list_leases(prefix=identity, holder=name)
                grants = [LeaseGrant(identity, each.fence, name, 1000) for each in leases]
                release_quietly(self.backend, grants)

    def _attempt(self) -> Agent | None:
        """Returns None if the caller should retry."""
        grant = None
        try:
            # Set first, so that a block that ends during this attempt knows to clean up after it.
            self._may_have_unknown_grant = True
            if self._ended:
                return None
            sent_at = time.monotonic()
            grant = self._acquire()
            # The grant has removed this hold from the queue.
            self._queue_entry.may_be_queued = False
            if (since := lasts_from(self.backend, grant, sent_at)) is None:
                raise _Superseded(f"The lease on {grant.identity!r} was lost before it was used.")
            self._lease = HeldLease(self.backend, grant, since, self._options.max_duration)
            self._may_have_unknown_grant = False
            self._lease.start_renewing()
            agent = Agent(self._lease, grant.record if isinstance(grant, BoundGrant) else None)
            self._lease.wait_until_renewal_has_connected()
            return agent
        except ContinuityError as error:
            self._may_have_unknown_grant = False
            self._give_lease_back()
            if not self._should_retry(error, was_granted=grant is not None):
                self._queue_entry.leave()
                raise
            return None

    def _should_retry(self, error: ContinuityError, was_granted: bool) -> bool:
        # If creating the record has an unknown outcome, a new token makes it safe to retry.
        needs_new_token = was_granted and (error.outcome_unknown or isinstance(error, _Superseded))
        error.outcome_unknown = self._outcome_unknown = (
            self._outcome_unknown or error.outcome_unknown
        )
        if needs_new_token and self._reacquires_left:
            self._reacquires_left -= 1
            self._retry_policy.pause = Pause(0)
            return True
        return self._retry_policy.should_retry(error)

    def _acquire(self) -> LeaseGrant:
        identity, lock_wait_ms = self._options.identity, self._retry_policy.lock_wait_ms()
        acquire = Acquire(
            [identity],
            self._name,
            self._options.ttl_ms,
            lock_wait_ms,
            fair=True,
            with_records=True,
            with_snapshot=True,
        )
        if (result := self.backend.run(acquire).get(identity)) is None:
            raise Locked(f"{identity!r} stayed locked by another transaction.")
        if isinstance(result, Busy):
            raise lease_held(result)
        return result


class _Superseded(Unavailable):
    pass
