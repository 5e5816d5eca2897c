"""Callers who interrupt running messages, and then look at what has become of them."""

from continuity.inbox import Inbox
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.messages import IDENTITIES, await_end, inspect, list_running
from tests.faults.traffic.outcomes import Logged


class Stopper:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log, self._random = Inbox(backend), log, chance
        self._identities = identities

    def step(self):
        if running := list_running(self._inbox, self._log, self._identities):
            self.stop(*self._random.choice(running), self._random.choice([0, TTL / 2, 4 * TTL]))

    def stop(self, identity, message, grace):
        """Returns the logged call of interrupt()."""
        named = self._random.choice([message, None])
        with Logged(self._log, "stop", identity, message=named, grace=grace) as logged:
            logged.result = self._inbox.interrupt(identity, named, grace=grace)
        if logged.result:
            state = inspect(self._inbox, self._log, identity, message).result
            if state and state["state"] == "running":
                await_end(self._inbox, self._log, identity, message)
                inspect(self._inbox, self._log, identity, message)
        return logged.call
