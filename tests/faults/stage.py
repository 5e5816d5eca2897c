"""A stretch of a run that is recorded and judged by itself."""

import time

from continuity.store import ContinuityStore
from tests.faults.recording import Log, Reader, now
from tests.faults.traffic import messages, replies
from tests.faults.traffic.caller import Caller
from tests.faults.traffic.stoppers import Stopper

# Only for a store that has stopped for good. Otherwise a run waits for counts, not for times.
LONGEST_WAIT = 180


class Stage:
    def __init__(self, directory, while_waiting=lambda: None):
        directory.mkdir()
        self.directory, self._while_waiting = directory, while_waiting
        self._log = Log(directory, "auditor")
        self.auditor = Caller(ContinuityStore(), self._log)
        self._reader = Reader(directory)
        self._counted = self._answered = 0

    @property
    def calls(self):
        return self._reader.catch_up()

    def note_strike(self, attempts):
        """A fault is about to hit the group of these attempts."""
        self._log.note("struck", "", {"turns": attempts})

    def stopper(self, chance):
        return Stopper(ContinuityStore(), self._log, chance, messages.IDENTITIES)

    def await_calls(self, count, wanted=lambda call: True):
        """Waits for that many calls that begin from now on, and are wanted."""
        fresh = self._from_now_on()
        self._await(lambda: sum(map(wanted, fresh())) >= count)

    def await_each(self, kinds, timeout=LONGEST_WAIT):
        """Waits for a call of each kind that begins from now on, and is done."""
        fresh = self._from_now_on()
        for is_of_kind in kinds:
            self._await(lambda is_it=is_of_kind: any(c.done and is_it(c) for c in fresh()), timeout)

    def await_grants(self, identities):
        fresh = self._from_now_on()
        self._await(
            lambda: {c.identity for c in fresh() if c.name == "acquire" and c.done} >= {*identities}
        )

    def await_operations(self, total):
        def enough():
            self._answered += sum(c.is_an_operation for c in self._reader.ended[self._counted :])
            self._counted = len(self._reader.ended)
            return self._answered >= total

        self._await(enough)

    def read_final_state(self, identities):
        return {identity: self._read(identity) for identity in identities}

    def await_empty_inboxes(self, prefix):
        """Call it once sending has stopped. If it times out, the log shows the pending messages."""
        # The proxy may still be about to deliver a send.
        time.sleep(1)
        give_up_at = now() + LONGEST_WAIT
        while messages.count_unended(self._log, prefix).result != 0 and now() < give_up_at:
            time.sleep(0.2)
            self._while_waiting()

    def read_inboxes(self, identities):
        self.read_with(messages.read_applied, identities)
        self.read_with(messages.read_endings, identities)
        self.read_with(messages.read_rows, identities)
        self.read_with(replies.read_stored, identities)

    def read_with(self, read, identities):
        for identity in identities:
            self._await(lambda identity=identity: read(self._log, identity).error != "unavailable")

    def _from_now_on(self):
        since, position = now(), len(self._reader.ended)
        return lambda: (call for call in self._reader.ended[position:] if call.start > since)

    def _read(self, identity):
        reads = []

        def complete():
            reads[:] = self.auditor.read_everything(identity)
            return all(call.error != "unavailable" for call in reads)

        self._await(complete)
        return reads

    def _await(self, condition, timeout=LONGEST_WAIT):
        give_up_at = now() + timeout
        self._reader.catch_up()
        while not condition():
            assert now() < give_up_at, f"The workers did not get on within {timeout} s."
            time.sleep(0.1)
            self._while_waiting()
            self._reader.catch_up()
