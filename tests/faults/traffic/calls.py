"""Raw calls: a worker takes an identity, works on it, and often goes on after it has lost it."""

import itertools
import random
import time
from collections import deque

from continuity.store.storage import bases
from tests.faults.judging.states import Binding
from tests.faults.recording import UNKNOWN
from tests.faults.traffic.caller import Caller

# Few enough to be fought over. Some differ only in ways that a collation might ignore.
IDENTITIES = ["bob", "Bob", "böb", "triage:main", "triage:night", "支援:一", "a%2Fb", "x.json"]


class RawCalls:
    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._caller, self._random, self._identities = Caller(backend, log), chance, identities
        self._numbers = itertools.count()
        self._old_grants = deque(maxlen=4)

    def step(self):
        if self._random.random() < 0.05:
            self._take_a_batch()
        identity = self._random.choice(self._identities)
        grant = self._caller.acquire(identity)
        if grant.done:
            self._work(identity, grant.result)
        elif grant.answered:
            self._watch(identity)
        else:
            time.sleep(0.05)
        if self._old_grants and self._random.random() < 0.4:
            self._come_back(*self._random.choice(self._old_grants))

    def _work(self, identity, token):
        found = self._caller.resolve(identity)
        if found.done and (record := found.result):
            self._caller.load(identity, record.session)
        record = found.result
        for _ in range(self._random.randint(2, 12)):
            call, record = self._step(identity, token, record)
            if call.error == "interrupted":
                continue
            if call.outcome == UNKNOWN or call.error in ("unavailable", "stale_fencing_token"):
                break
        self._old_grants.append((identity, token))
        ending = self._random.random()
        if ending < 0.45:
            self._caller.release(identity, token)
        elif ending < 0.55:
            self._caller.revoke(identity, token)

    def _take_a_batch(self):
        some = self._random.sample(self._identities, min(3, len(self._identities)))
        granted = self._caller.acquire_many(some)
        if tokens := {identity: call.result for identity, call in granted.items() if call.done}:
            for identity, token in tokens.items():
                self._step(identity, token, self._caller.resolve(identity).result)
            self._caller.renew_many(tokens)
            self._caller.release_many(tokens)

    def _watch(self, identity):
        if self._random.random() < 0.2:
            self._caller.list(identity)
        elif record := self._caller.resolve(identity).result:
            self._caller.load(identity, record.session)

    def _come_back(self, identity, token):
        """Reads the record first, so that nothing but the fence stands in the way."""
        if self._random.random() < 0.15:
            self._caller.release(identity, token)
        else:
            self._step(identity, token, self._caller.resolve(identity).result)

    def _step(self, identity, token, record):
        """Makes a call. Returns it, and the record as this worker believes it to be."""
        steps = {
            self._save: 44,
            self._load: 30,
            self._renew: 8,
            self._rebind: 5,
            self._reset: 4,
            self._save_again: 4,
            self._delete_snapshot: 4,
            self._delete_record: 2,
        }
        if record is None:
            steps = {self._reset: 5, self._save: 1}
            record = Binding(self._unique("runtime"), self._unique(identity), 0, 0)
        [step] = self._random.choices(list(steps), list(steps.values()))
        return step(identity, token, record)

    def _save(self, identity, token, record):
        at = record._replace(version=record.version + self._random.randint(1, 2))
        joined = hasattr(self._caller.backend, "fenced") and self._random.random() < 0.1
        call = self._caller.save(identity, token, at, self._payload(at), joined=joined)
        if call.done and call.attempts > 1 and self._random.random() < 0.5:
            # The call's first request may still be on its way.
            return self._delete_record(identity, token, at)
        return call, at

    def _save_again(self, identity, token, record):
        return self._caller.save(identity, token, record, self._payload(record)), record

    def _load(self, identity, token, record):
        return self._caller.load(identity, record.session), record

    def _renew(self, identity, token, record):
        return self._caller.renew(identity, token), record

    def _rebind(self, identity, token, record):
        given = Binding(self._unique("runtime"), self._unique(identity), record.generation, 0)
        call = self._caller.upsert(identity, token, given)
        return call, call.result if call.done else record

    def _reset(self, identity, token, record):
        return self._rebind(identity, token, record._replace(generation=record.generation + 1))

    def _delete_snapshot(self, identity, token, record):
        call = self._caller.load(identity, record.session)
        if call.result:
            call = self._caller.delete_snapshot(
                identity, token, record.session, call.result.revision
            )
        return call, record

    def _delete_record(self, identity, token, record):
        call = self._caller.delete_record(identity, token)
        # No record names its sessions now, so no other read would see one come back.
        self._caller.list(identity)
        return call, None

    def _payload(self, at):
        """Unique, but much like the session's other versions, as an agent's memory is."""
        of_session, unique = random.Random(at.session), self._unique("save").encode()
        # Now and then a session changes its size, and so its format.
        is_large = (of_session.random() < 0.5) != (self._random.random() < 0.05)
        memory = of_session.randbytes(bases.SMALLEST * is_large + self._random.randint(0, 4000))
        cut = self._random.randint(0, len(memory))
        return memory[:cut] + unique + memory[cut:]

    def _unique(self, prefix):
        return f"{prefix}:{self._caller.name}:{next(self._numbers)}"
