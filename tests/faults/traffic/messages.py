"""The inbox: senders that repeat themselves, and workers whose turns note what they applied."""

import itertools
import time
from collections import deque
from functools import partial

from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.faults.traffic import interrupts, memories
from tests.faults.traffic.attempts import handle
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Logged

PREFIX = "inbox:"
IDENTITIES = [f"{PREFIX}{number}" for number in range(6)]
# Beyond that a sender waits, so that the workers keep up.
MOST_UNENDED = 4


class Sender:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log, self._random = Inbox(backend), log, chance
        self._identities, self._numbers, self._unended = identities, itertools.count(), deque()

    def step(self):
        if len(self._unended) < MOST_UNENDED:
            self._send()
        else:
            self._await_oldest()

    def _send(self):
        identity = self._random.choice(self._identities)
        message = f"{self._log.worker}-{next(self._numbers)}"
        delay = self._random.uniform(0, TTL) if self._happens(0.1) else 0
        self._unended.append((identity, message))
        while True:
            with Logged(self._log, "send", identity, message=message, delay=delay) as logged:
                self._inbox.send(identity, message.encode(), message_id=message, delay=delay)
            if not self._happens(0.2 if logged.call.done else 0.7):
                return

    def _await_oldest(self):
        identity, message = self._unended[0]
        with Logged(self._log, "await", identity, message=message) as logged:
            found = self._inbox.get(identity, message, wait=4 * TTL)
            logged.result = found and found.state
        if not logged.call.done:
            time.sleep(0.05)
        elif logged.result in (None, "done"):
            self._unended.popleft()

    def _happens(self, chance):
        return self._random.random() < chance


class InboxWorker:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log = Inbox(backend), log
        prefix = f"{identities[0].rpartition(':')[0]}:"
        self._inbox.handler(prefix, attempts=1000, ttl=2 * TTL)(partial(handle, log, identities))

    def step(self):
        # To run(), Ctrl-C only means that it should stop.
        interrupts.forbid()
        self._inbox.run(concurrency=2)


class Drainer(InboxWorker):
    """As a Celery task would, with turns in the thread that gets the interrupts."""

    def step(self):
        with Logged(self._log, "await", PREFIX) as logged:
            logged.notes["rides_along"] = True
            self._inbox.drain()


def count_unended(log, prefix):
    with Logged(log, "unended", prefix) as logged:
        now = ContinuityStore().stats(prefix=prefix)
        waiting = now.due_messages + now.timers + now.retrying_messages
        logged.result = waiting + now.running_messages + now.failed_messages
    return logged.call


def read_endings(log, identity):
    """Each message's state, and its result."""
    inbox, endings = Inbox(ContinuityStore()), {}
    with Logged(log, "endings", identity) as logged:
        for listed in inbox.list_messages(identity=identity):
            message = inbox.get(identity, listed.message_id)
            endings[message.message_id] = message.state, message.result and int(message.result)
        logged.result = endings
    return logged.call


def read_applied(log, identity):
    with Logged(log, "applied", identity) as logged:
        snapshot = ContinuityStore().load_current(identity)
        logged.result = memories.text_within(snapshot.data.decode(), identity) if snapshot else ""
    return logged.call
