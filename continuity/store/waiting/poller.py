"""Looks out for all of a process's waiters and watchers, on one connection to their database."""

import math
import time
from contextlib import suppress
from functools import partial

from django import db
from django.db import connections

from continuity.db.connections import connection_outside_pool
from continuity.db.listener import Listener
from continuity.db.transactions import Database, Transaction
from continuity.store.threads import threads_for
from continuity.store.waiting import readers
from continuity.store.waiting.watchers import WatcherRows
from continuity.waking.polls import WORK, PollRequest, PollResult
from continuity.waking.subscriptions import wanted_by
from continuity.waking.waker import Poller, Waker

# In seconds.
POLL_EVERY = 0.05
# Polling goes on, because a lease that expires sends no notification, and nor does release 0.1.0.
POLL_WHILE_LISTENING = 0.25
# A write that began before the wait sends no notification, so look again once it has likely ended.
LOOK_AGAIN_AFTER = 0.02
# Slow polls are spaced out to take a tenth of the time, but never further apart than RAREST_POLL.
SHARE_OF_TIME, RAREST_POLL = 0.1, 0.5


class DatabasePoller(Poller):
    def __init__(self, alias: str, waker: Waker) -> None:
        self.identities: set[str] = set()
        """The identities that were waited for at the last look."""
        self.listener = Listener()
        self._waker = waker
        self._connection = connections[alias] = connection_outside_pool(alias)
        self._watcher_rows = WatcherRows()
        self._poll_at = 0.0
        self._new: set[str] = set()
        self._look_again_at = math.inf
        self._marker_at = math.inf

    def poll_soon(self, identity: str) -> None:
        self.listener.hint(identity)

    def look_out(self) -> None:
        wake_at = min(self._poll_at, self._look_again_at, self._marker_at)
        hinted = self.listener.wait(wake_at - time.monotonic())
        wanted, now = wanted_by(self._waker.waiting()), time.monotonic()
        if now >= self._marker_at:
            hinted, self._marker_at = hinted | {WORK}, math.inf
        identities = wanted.identities
        new, self.identities = identities - self.identities, identities
        is_poll = now >= self._poll_at
        due = identities if is_poll else identities & (hinted | new)
        if now >= self._look_again_at:
            due, self._new, self._look_again_at = due | (self._new & identities), set(), math.inf
        if new:
            self._new |= new
            self._look_again_at = min(self._look_again_at, now + LOOK_AGAIN_AFTER)
        if due or (is_poll and self._watcher_rows):
            asked = wanted.only(due)
            look = partial(self._look, asked, wanted)
            sight = Database(self._connection.alias).poll(look)
            if sight.next_marker_ms is not None:
                self._marker_at = time.monotonic() + sight.next_marker_ms / 1000
            self._waker.report(asked, sight)
        if is_poll:
            self._poll_at = now + self._time_to_next_poll(took=time.monotonic() - now)

    def close(self) -> None:
        self.listener.close()
        with suppress(db.Error):
            self._connection.close()

    def leave_parent(self) -> None:
        self.listener.close()

    def _look(
        self, asked: PollRequest, wanted: PollRequest, transaction: Transaction
    ) -> PollResult:
        self.listener.listen_on(transaction.dialect)
        if self.listener.is_listening or self._watcher_rows:
            watched = wanted.watched if self.listener.is_listening else ()
            self._watcher_rows.keep_for(transaction, watched)
        return readers.look(transaction, asked)

    def _time_to_next_poll(self, took: float) -> float:
        is_quiet = self.listener.is_listening and not self._waker.roll_calls.any_lease_is_free
        usual = POLL_WHILE_LISTENING if is_quiet else POLL_EVERY
        return max(usual, min(took / SHARE_OF_TIME, RAREST_POLL))


_wakers: dict[str, Waker] = {}


def waker_for(alias: str) -> Waker:
    if alias not in _wakers:
        _wakers.setdefault(alias, Waker(partial(DatabasePoller, alias), threads_for(alias).calls))
    return _wakers[alias]


def poller_without_notifications(alias: str) -> DatabasePoller | None:
    """This process's poller, if it is running and gets no notifications from the database."""
    poller = _wakers[alias].poller if alias in _wakers else None
    if isinstance(poller, DatabasePoller) and not poller.listener.is_listening:
        return poller
    return None
