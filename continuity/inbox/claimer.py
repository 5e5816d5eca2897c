"""Claims turns for a set of handlers. run() and drain() each have a Claimer."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from continuity.errors import ContinuityError
from continuity.holding.options import unique_holder
from continuity.inbox.committer import Committer
from continuity.inbox.execution import Execution
from continuity.inbox.handlers import Handler
from continuity.inbox.stop_listener import StopListener
from continuity.inbox.stream_writer import StreamWriter
from continuity.protocol.backend import Backend
from continuity.protocol.claims import (
    Claim,
    Claimed,
    PromoteTimers,
    RemoveExpired,
    Rotation,
    longest_match,
    queues_of,
)
from continuity.waking.subscriptions import Subscription

# In seconds.
SWEEP_EVERY = 10


class Claimer:
    def __init__(
        self,
        backend: Backend,
        handlers: Mapping[str, Handler],
        identity: str | None = None,
        listen_after: float = 0,
    ) -> None:
        """It listens for stops once its first turn has run for `listen_after` seconds."""
        if not handlers:
            raise RuntimeError("This inbox has no handler. Add one with @inbox.handler(prefix).")
        self._sent_at = 0.0
        """When the last claim was first sent. Its leases' TTLs count from then."""
        self._backend = backend
        self._handlers = dict(handlers)
        self._options = [each.options for each in handlers.values()]
        self._identity = identity
        self._rotation = Rotation()
        self._unanswered: Claim | None = None
        self._has_due_timers = False
        self._sweep_at = 0.0
        self._stops = StopListener(backend, listen_after)
        self._writer = StreamWriter(backend)
        # In a TestCase no other thread can write, so all chunks go with their turn's end.
        if backend.joins_a_transaction():
            self._writer.close()

    def close(self) -> None:
        """Ends the threads that listen for stops and store chunks."""
        self._stops.close()
        self._writer.close()

    @cached_property
    def subscriptions(self) -> list[Subscription]:
        return [Subscription.to_work(each.key()) for each in queues_of(self._options)]

    @property
    def may_have_unknown_turns(self) -> bool:
        return self._unanswered is not None

    def claim(self, limit: int, suspicion: int = 0) -> Claimed:
        """If the last claim's outcome is unknown, this retries that claim, with its old limit."""
        are_timers_locked = self._has_due_timers and not self._backend.run(PromoteTimers())
        self._has_due_timers = False
        if (claim := self._unanswered) is None:
            chosen = self._options, limit, self._rotation, self._identity, suspicion
            claim = Claim(unique_holder(None, self._stops.worker), *chosen, may_be_a_repeat=False)
            self._sent_at = time.monotonic()
        try:
            claimed = self._backend.run(claim)
        except ContinuityError as error:
            if error.outcome_unknown:
                self._unanswered = replace(claim, may_be_a_repeat=True)
            raise
        self._unanswered, self._rotation = None, claimed.rotation
        self._has_due_timers = claimed.has_due_timers
        if claimed.has_due_timers and are_timers_locked:
            return replace(claimed, skipped_locked=True)
        return replace(claimed, retry_now=True) if claimed.has_due_timers else claimed

    def executions(
        self, claimed: Claimed, committer: Committer | None = None
    ) -> Iterator[Execution]:
        """One for each turn of the last claim. Without a committer, a turn commits by itself."""
        for each in claimed.turns:
            handler = self._handlers[longest_match(self._handlers, each.grant.identity) or ""]
            services = committer, self._writer.add, self._stops
            yield Execution(self._backend, handler, each, self._sent_at, *services)

    @property
    def is_sweep_due(self) -> bool:
        return time.monotonic() >= self._sweep_at

    def sweep(self) -> None:
        """Removes some expired messages. If more are left, the next sweep is due at once."""
        self._sweep_at = time.monotonic() + SWEEP_EVERY
        if self._backend.run(RemoveExpired()):
            self._sweep_at = 0
