"""Callers who interrupt running messages, and then look at what has become of them."""

from zlib import crc32

from continuity.inbox import Inbox
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.messages import IDENTITIES, await_end, inspect, list_running
from tests.faults.traffic.outcomes import Logged

# Only one message in so many. On a loaded machine, most would be stopped before they could commit.
ONE_IN = 8


class Stopper:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log, self._random = Inbox(backend), log, chance
        self._identities = identities

    def step(self):
        running = list_running(self._inbox, self._log, self._identities)
        if chosen := [each for each in running if not crc32(each[1].encode()) % ONE_IN]:
            self.stop(*self._random.choice(chosen), self._random.choice([0, TTL / 2, 4 * TTL]))

    def stop(self, identity, message, grace):
        """Returns the logged call of interrupt()."""
        named = self._random.choice([message, None])
        with Logged(self._log, "stop", identity, message=named, grace=grace) as logged:
            logged.result = self._inbox.interrupt(identity, named, grace=grace)
        if logged.result:
            found = inspect(self._inbox, self._log, identity, message).result
            if found and found["state"] == "running":
                await_end(self._inbox, self._log, identity, message)
                inspect(self._inbox, self._log, identity, message)
        return logged.call
