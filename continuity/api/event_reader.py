"""Follows a stream for a response, and checks at each heartbeat that the caller may read it."""

import time
from collections.abc import Callable, Mapping

from django import db

from continuity.api.failures import as_continuity_error
from continuity.db.connections import close_before_waiting
from continuity.protocol.backend import Backend
from continuity.protocol.following import Batch, Following
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import Pause

# In seconds. How often a reader's access is checked, and an idle stream gets a comment.
HEARTBEAT = 10


class EventReader(Following):
    """Yields at least an empty batch for each heartbeat, even during an outage."""

    def __init__(
        self,
        backend: Backend,
        identity: str,
        message_id: str,
        after: str | None,
        reauthorise: Callable[[], Backend],
    ) -> None:
        """`reauthorise` raises, or returns a backend with the access that the reader has now."""
        super().__init__(backend, identity, message_id, after, None)
        self._reauthorise = reauthorise
        self._check_at = time.monotonic() + HEARTBEAT
        self._is_open = False
        self._first: list[Batch] = []

    def open(self) -> None:
        """Makes the first read in this thread, while a failure can still set the status."""
        self._first, self._is_open = self._read(), True

    def read(self) -> tuple[list[Batch], Subscription | None]:
        if (now := time.monotonic()) >= self._check_at:
            try:
                self.backend = self._reauthorise()
            except Exception as failure:
                if isinstance(failure, db.Error):
                    # Django's sessions may be in a database whose dead connection nothing drops.
                    close_before_waiting(persistent_too=True)
                if (error := as_continuity_error(failure, True)) in (None, failure):
                    raise
                raise error from failure
            self._check_at = now + HEARTBEAT
        return super().read()

    def read_from_poll(
        self, changes: Mapping[Subscription, str]
    ) -> tuple[list[Batch], Subscription] | None:
        return super().read_from_poll(changes) if time.monotonic() < self._check_at else None

    def outlasts_outage(self) -> bool:
        return self._is_open and time.monotonic() < self.ends_at

    def _read(self) -> list[Batch]:
        first, self._first = self._first, []
        return first or super()._read() or [()]

    def _shortened(self, pause: Pause) -> Pause:
        if pause.subscriptions:
            pause.seconds = min(pause.seconds, max(0, self._check_at - time.monotonic()))
        return super()._shortened(pause)
