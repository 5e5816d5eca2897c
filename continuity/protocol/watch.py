"""watch(): an identity's present state, and then each change."""

import math
import time
from collections.abc import AsyncIterator, Iterator

from continuity.concurrency import awaiting
from continuity.errors import Throttled, Unavailable
from continuity.protocol import tracing, validation
from continuity.protocol.backend import Backend
from continuity.protocol.operations import LoadCurrent
from continuity.protocol.waiting import Poll
from continuity.types import Duration, Key, Snapshot
from continuity.waking.polls import PollRequest, version_of
from continuity.waking.subscriptions import Change
from continuity.waking.waker import PAUSE_AFTER_FAILURE, Pause

POLL_IN_TRANSACTION = 0.05


class Watch:
    def __init__(self, backend: Backend, identity: Key, timeout: Duration | None) -> None:
        self._identity = validation.key(identity, "identity")
        longest = math.inf if timeout is None else timeout
        self._ends_at = time.monotonic() + validation.seconds(longest, "timeout", 0, math.inf)
        self._backend = backend.pinned()
        self._change = Change(self._identity, seen=None)
        self._must_poll_after: float | None = None
        self._is_over = False

    def __iter__(self) -> Iterator[Snapshot | None]:
        while True:
            yield from self._news()
            if self._is_over:
                return
            with tracing.wait("change", identity=self._identity):
                self._backend.waker.wait(self._pause())

    async def __aiter__(self) -> AsyncIterator[Snapshot | None]:
        while True:
            for state in await awaiting.run(self._backend.threads.calls, self._news):
                yield state
            if self._is_over:
                return
            with tracing.wait("change", identity=self._identity):
                await self._backend.waker.await_(self._pause())

    def _pause(self) -> Pause:
        left = max(0, self._ends_at - time.monotonic())
        if self._must_poll_after is None:
            return Pause(left, [self._change])
        return Pause(min(left, self._must_poll_after))

    def _news(self) -> list[Snapshot | None]:
        """The new state, if any. The last read begins after the timeout, to miss no change."""
        if self._backend.open_transaction():
            raise RuntimeError(
                "watch() cannot run inside a transaction, which may never see a change. Under "
                "ATOMIC_REQUESTS, decorate the view with django.db.transaction.non_atomic_requests."
            )
        # In a TestCase: the waker's connection cannot see the test's uncommitted rows.
        self._must_poll_after = POLL_IN_TRANSACTION if self._backend.joins_a_transaction() else None
        self._is_over = time.monotonic() >= self._ends_at
        if (seen := self._change.seen) is None:
            return self._load()
        backend = self._backend.giving_up_after(max(self._ends_at - time.monotonic(), 1))
        try:
            if self._change.found is None:
                wanted = PollRequest(versions={self._identity: seen})
                if not backend.run(Poll(wanted)).has_news(wanted):
                    return []
            return self._load()
        except (Unavailable, Throttled):
            self._must_poll_after = PAUSE_AFTER_FAILURE
            return []

    def _load(self) -> list[Snapshot | None]:
        state = self._backend.run(LoadCurrent(self._identity))
        seen, self._change = self._change.seen, Change(self._identity, version_of(state))
        return [] if self._change.seen == seen else [state]
