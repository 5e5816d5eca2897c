"""watch(): an identity's present state, and then each change."""

import time

from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.operations import LoadCurrent
from continuity.protocol.wait_loop import WaitLoop
from continuity.protocol.waiting import Poll
from continuity.types import Duration, Key, Snapshot
from continuity.waking.subscriptions import Subscription


class Watch(WaitLoop[Snapshot | None]):
    waits_for = "change"
    refusal_in_transaction = (
        "watch() cannot run inside a transaction, which may never see a change."
    )

    def __init__(self, backend: Backend, identity: Key, timeout: Duration | None) -> None:
        self._identity = validation.key(identity, "identity")
        super().__init__(backend, validation.longest_wait(timeout), identity=self._identity)
        self._subscription: Subscription | None = None

    def read(self) -> tuple[list[Snapshot | None], Subscription]:
        if (before := self._subscription) and not self._may_have_changed(before):
            return [], before
        state = self.backend.run(LoadCurrent(self._identity))
        self._subscription = Subscription.to_version(self._identity, state)
        return [] if self._subscription == before else [state], self._subscription

    def outlasts_outage(self) -> bool:
        """Only once the first state has been yielded."""
        return self._subscription is not None

    def _may_have_changed(self, subscription: Subscription) -> bool:
        """A poll costs less than loading a snapshot that is still the same."""
        if self.pause and self.pause.changes:
            return True
        backend = self.backend.giving_up_after(max(self.ends_at - time.monotonic(), 1))
        return list(backend.run(Poll([subscription])).states) != [subscription.seen]
