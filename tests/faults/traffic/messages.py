"""The inbox: senders that repeat themselves, and workers whose turns note what they applied."""

import itertools
import time
from collections import deque

from django.contrib.auth.models import Group

from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.faults.traffic import chunks, groups, interrupts, memories
from tests.faults.traffic.attempts import Handlers
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Logged, database_errors

PREFIX = "inbox:"
ASYNC = "async:"
# A large save commits alone, so only the identities that end in 1 have a large state.
IDENTITIES = [f"{PREFIX}{kind}{number}" for kind in ("", ASYNC) for number in (0, 1, 2, 4, 6, 8)]
# Beyond that a sender waits, so that the workers keep up.
MOST_UNENDED = 8
# Several identities get a message at once, so that their turns run side by side.
BURST = 5


class Sender:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log, self._random = Inbox(backend), log, chance
        self._identities, self._numbers, self._unended = identities, itertools.count(), deque()

    def step(self):
        while len(self._unended) >= MOST_UNENDED:
            self._await_oldest()
        for identity in self._random.choices(self._identities, k=BURST):
            self._send(identity)

    def _send(self, identity):
        message = f"{self._log.worker}-{next(self._numbers)}"
        delay = self._random.uniform(0, TTL) if self._happens(0.1) else 0
        options = {"delay": delay, "interrupt": self._happens(0.03)}
        self._unended.append((identity, message))
        while True:
            with Logged(self._log, "send", identity, message=message, **options) as logged:
                self._inbox.send(identity, message.encode(), message_id=message, **options)
            if not self._happens(0.2 if logged.call.done else 0.7):
                return

    def _await_oldest(self):
        if not (call := await_end(self._inbox, self._log, *self._unended[0])).done:
            time.sleep(0.05)
        elif call.result not in ("waiting", "running"):
            self._unended.popleft()

    def _happens(self, chance):
        return self._random.random() < chance


class InboxWorker:
    identities = IDENTITIES
    commits_in_groups = True

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log = Inbox(backend), log
        prefix = _prefix_of(identities)
        handlers = Handlers(backend, log, identities, ends_on_ticks=self.commits_in_groups)
        self._inbox.handler(prefix, attempts=1000, ttl=2 * TTL)(handlers.handle)
        if self.commits_in_groups:
            self._inbox.handler(prefix + ASYNC, attempts=1000, ttl=2 * TTL)(handlers.ahandle)
            groups.log_commits(backend, log)

    def step(self):
        # To run(), Ctrl-C only means that it should stop.
        interrupts.forbid()
        self._inbox.run(concurrency=8)


class Drainer(InboxWorker):
    """As a Celery task would, with turns in the thread that gets the interrupts."""

    commits_in_groups = False

    def step(self):
        with Logged(self._log, "await", PREFIX) as logged:
            logged.notes["rides_along"] = True
            self._inbox.drain()


def _prefix_of(identities):
    return f"{identities[0].rpartition(':')[0]}:"


def await_end(inbox, log, identity, message):
    with Logged(log, "await", identity, message=message) as logged:
        found = inbox.get(identity, message, wait=4 * TTL)
        logged.result = found and found.state
    return logged.call


def list_running(inbox, log, identities):
    """Each message's identity and id. If there is none, it pauses."""
    with Logged(log, "running", prefix := _prefix_of(identities)) as logged:
        logged.notes["rides_along"] = True
        found = inbox.list_messages(prefix=prefix, state="running")
        logged.result = [(each.identity, each.message_id) for each in found]
    if not logged.result:
        time.sleep(TTL / 2)
    return logged.result or []


def inspect(inbox, log, identity, message):
    """A message's state, and then its attempts and its stream so far."""
    with Logged(log, "inspect", identity, message=message) as logged:
        logged.notes["rides_along"] = True
        state = inbox.get(identity, message).state
        attempts = [
            {"began": str(each.started_at), "outcome": each.outcome, "steps": str(each.steps)}
            for each in inbox.list_attempts(identity, message)
        ]
        has_ended = state not in ("waiting", "running")
        stream = inbox.stream(identity, message, timeout=None if has_ended else 0)
        logged.result = {"state": state, "attempts": attempts, "stream": chunks.as_logged(stream)}
    return logged.call


def count_unended(log, prefix):
    with Logged(log, "unended", prefix) as logged:
        now = ContinuityStore().stats(prefix=prefix)
        waiting = now.due_messages + now.timers + now.retrying_messages
        logged.result = waiting + now.running_messages
    return logged.call


def read_endings(log, identity):
    """Each message's state, and the token that its result or its error names. Inspects each."""
    inbox, endings = Inbox(ContinuityStore()), {}
    with Logged(log, "endings", identity) as logged:
        for listed in inbox.list_messages(identity=identity):
            message = inbox.get(identity, listed.message_id)
            while inspect(inbox, log, identity, listed.message_id).error == "unavailable":
                # This raises, unless the outage is over.
                inbox.get(identity, listed.message_id)
            token = message.error if message.state == "failed" else message.result
            endings[message.message_id] = (
                message.state,
                int(token) if token and token.isdigit() else None,
            )
        logged.result = endings
    return logged.call


def read_rows(log, identity):
    with Logged(log, "rows", identity) as logged, database_errors():
        rows = Group.objects.filter(name__startswith=f"{identity} ")
        logged.result = list(rows.values_list("name", flat=True))
    return logged.call


def read_applied(log, identity):
    with Logged(log, "applied", identity) as logged:
        snapshot = ContinuityStore().load_current(identity)
        logged.result = memories.text_within(snapshot.data.decode(), identity) if snapshot else ""
    return logged.call
