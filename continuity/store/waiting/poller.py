"""Polls for all of a process's waiters and watchers, on one connection to their database."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from django import db
from django.db import connections

from continuity.db.connections import connection_outside_pool
from continuity.db.listener import Listener
from continuity.db.transactions import Database, Transaction
from continuity.store.waiting import readers
from continuity.store.waiting.watchers import WatcherRows
from continuity.waking.subscriptions import NEEDS_RENEWAL, Subscription
from continuity.waking.waker import Pause, Poller, Waker

# In seconds.
POLL_EVERY = 0.05
# Polling goes on, because a lease or a waiter's row that expires sends no notification.
POLL_WHILE_LISTENING = 0.25
# A write that began before the wait sends no notification, so poll again once it has likely ended.
POLL_AGAIN_AFTER = 0.02
# Slow polls are spaced out to take a tenth of the time, but never further apart than RAREST_POLL.
SHARE_OF_TIME, RAREST_POLL = 0.1, 0.5


class DatabasePoller(Poller):
    def __init__(self, alias: str, waker: Waker) -> None:
        self.topics: dict[str, Counter[Subscription]] = {}
        """The subscriptions at the last poll, by the notification that concerns them."""
        self.listener = Listener()
        self._waker = waker
        self._connection = connections[alias] = connection_outside_pool(alias)
        self._watcher_rows = WatcherRows()
        self._pauses: set[Pause] = set()
        self._poll_at = 0.0
        """When to poll for all subscriptions."""
        self._poll_again_at: dict[str, float] = {}
        """When to poll for a topic's subscriptions, ahead of the others."""
        self._expected: dict[str, set[Subscription]] = {}
        """By topic, the next subscriptions of woken callers, while their states are unchanged."""
        self._deserted: set[str] = set()
        """The topics that have lost their last subscription, and are still in `topics`."""

    def poll_soon(self) -> None:
        self.listener.notify("")

    def expects(self, pause: Pause) -> bool:
        return all(each in self._expected.get(_topic(each), ()) for each in pause.subscriptions)

    def poll(self) -> None:
        wake_at = min([self._poll_at, *self._poll_again_at.values()])
        due = self.listener.wait(wake_at - time.monotonic())
        now = time.monotonic()
        due |= {topic for topic, at in self._poll_again_at.items() if at <= now}
        self._poll_again_at = {topic: at for topic, at in self._poll_again_at.items() if at > now}
        is_full_poll = now >= self._poll_at
        # Clear these before reading the pauses, so that a pause that begins later asks for a poll.
        if is_full_poll:
            self._expected = {}
        for topic in due & self._expected.keys():
            self._expected[topic] = set()
        begun = self._follow_pauses()
        due = self._without_hints(due) | begun
        if is_full_poll:
            due = set(self.topics)
        subscriptions = [each for topic in due for each in self.topics.get(topic, ())]
        if subscriptions or (is_full_poll and self._watcher_rows):
            self._read_and_report(subscriptions, is_full_poll)
        if is_full_poll:
            self._poll_at = now + self._time_to_next_poll(took=time.monotonic() - now)

    def close(self) -> None:
        self.listener.close()
        with suppress(db.Error):
            self._connection.close()

    def leave_parent(self) -> None:
        self.listener.close()

    def _follow_pauses(self) -> set[str]:
        """Updates `topics`, and returns the topics of the pauses that have begun unexpectedly."""
        before, self._pauses = self._pauses, self._waker.waiting()
        unexpected = set()
        for pause in self._pauses - before:
            for each in pause.subscriptions:
                if (topic := _topic(each)) not in self.topics:
                    self.topics[topic] = Counter()
                    self._poll_again(topic, POLL_AGAIN_AFTER)
                self.topics[topic][each] += 1
                self._deserted.discard(topic)
                if each not in self._expected.get(topic, ()):
                    unexpected.add(topic)
        for each in chain.from_iterable(pause.subscriptions for pause in before - self._pauses):
            counts = self.topics[topic := _topic(each)]
            counts[each] -= 1
            if not counts[each]:
                del counts[each]
            if not counts:
                self._deserted.add(topic)
        # A topic stays between two pauses of one caller, so that it misses no notification.
        for topic in self._deserted - self._expected.keys():
            self._deserted.remove(topic)
            del self.topics[topic]
        return unexpected

    def _without_hints(self, notified: set[str]) -> set[str]:
        """Reports the states that hints suggest, and returns the topics that still need a poll."""
        topics, states = set(), {}
        for topic, _, hint in (each.partition(" ") for each in notified):
            for each in self.topics.get(topic, ()) if hint else ():
                if (state := readers.READERS[each.kind].infer(each.key, hint)) is None:
                    topics.add(topic)
                elif state != each.seen:
                    states[each] = state
            if not hint:
                topics.add(topic)
        self._waker.report(states)
        return topics

    def _poll_again(self, topic: str, seconds: float) -> None:
        at = time.monotonic() + seconds
        self._poll_again_at[topic] = min(at, self._poll_again_at.get(topic, at))

    def _read_and_report(self, subscriptions: Sequence[Subscription], is_full_poll: bool) -> None:
        def read(transaction: Transaction) -> dict[Subscription, readers.Reading]:
            self.listener.listen_on(transaction.dialect)
            if is_full_poll or not self._watcher_rows.reuse(self._watched(subscriptions)):
                everybody = chain.from_iterable(self.topics.values())
                self._watcher_rows.keep_for(transaction, self._watched(everybody))
            return readers.read(transaction, subscriptions)

        database = Database(self._connection.alias)
        changes, to_renew = {}, set()
        for each, (state, poll_again_ms, _, next_key) in readers.poll(database, read).items():
            if poll_again_ms:
                self._poll_again(_topic(each), poll_again_ms / 1000)
            if state != each.seen:
                changes[each] = state
            if next_key:
                next_one = Subscription(each.kind, next_key)
                self._expected.setdefault(_topic(each), set()).add(next_one)
        if NEEDS_RENEWAL in changes.values():
            own = (pause.subscriptions for pause in self._pauses if not pause.is_long_poll)
            to_renew = {each for each in chain(*own) if changes.get(each) == NEEDS_RENEWAL}
        self._waker.report({each: changes[each] for each in changes.keys() - to_renew})
        readers.renew(database, to_renew)

    def _watched(self, subscriptions: Iterable[Subscription]) -> set[str]:
        """The topics that need a Watcher row."""
        if not self.listener.is_listening:
            return set()
        return {_topic(s) for s in subscriptions if readers.READERS[s.kind].needs_watcher_row}

    def _time_to_next_poll(self, took: float) -> float:
        usual = POLL_WHILE_LISTENING if self.listener.is_listening else POLL_EVERY
        return max(usual, min(took / SHARE_OF_TIME, RAREST_POLL))


def _topic(subscription: Subscription) -> str:
    return readers.READERS[subscription.kind].topic(subscription.key)


_wakers: dict[str, Waker] = {}


def waker_for(alias: str) -> Waker:
    if alias not in _wakers:
        _wakers.setdefault(alias, Waker(partial(DatabasePoller, alias)))
    return _wakers[alias]


def poller_without_notifications(alias: str) -> DatabasePoller | None:
    """This process's poller, if it is running and gets no notifications from the database."""
    poller = _wakers[alias].poller if alias in _wakers else None
    if isinstance(poller, DatabasePoller) and not poller.listener.is_listening:
        return poller
    return None
