"""A few agents in different states, so that a new admin has something to show."""

import json
import logging
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from django.db.models import F

from continuity.errors import StaleFencingToken
from continuity.models import AuditEvent, Fence, Lease, PastSnapshot, SessionSnapshot
from continuity.store import ContinuityStore
from continuity.types import LeaseGrant, Record

PREFIX = "sample:"
QUESTIONS = [
    ("My parcel has not arrived.", "It left the depot on Monday. I have asked the carrier."),
    ("Can it go to my office instead?", "Yes. Which address should I give them?"),
    ("12 Harbour Road, second floor.", "Done. It should be there by Thursday."),
    ("Will I get the postage back?", "I have refunded it to the card that you paid with."),
]


class Worker:
    def __init__(self, name: str, holder: str, ttl: float = 3600) -> None:
        self.identity, self._store = PREFIX + name, ContinuityStore()
        grant = self._store.acquire_leases([self.identity], holder, ttl=ttl)[self.identity]
        assert isinstance(grant, LeaseGrant)
        self.grant = grant

    def start_session(self, generation: int = 0) -> None:
        record = Record(self.identity, str(uuid4()), str(uuid4()), generation, 0)
        self._store.upsert_continuity_record(record, fencing_token=self.grant.fencing_token)

    def converse(self, turns: range) -> None:
        for turn in turns:
            self.save(turn, [QUESTIONS[n % len(QUESTIONS)] for n in range(turn)])

    def save(self, turn: int, exchanges: list[tuple[str, str]]) -> None:
        record = self._store.resolve_many([self.identity])[self.identity]
        assert record is not None
        messages = [{"customer": asked, "agent": answer} for asked, answer in exchanges]
        self._store.save_session_snapshot(
            self.identity,
            record.session_id,
            json.dumps({"turn": turn, "messages": messages}).encode(),
            generation=record.generation,
            checkpoint_version=record.checkpoint_version + 1,
            fencing_token=self.grant.fencing_token,
        )
        self.let_pass(timedelta(seconds=20 + 37 * turn % 90))

    def release(self) -> None:
        self._store.release_leases([self.grant])

    def let_pass(self, span: timedelta) -> None:
        """Goes around the store, to give the samples a past without waiting for it."""
        times = {PastSnapshot: "saved_at", SessionSnapshot: "saved_at", AuditEvent: "at"}
        for model, column in (times | {Lease: "expires_at"}).items():
            earlier = F(column) - span // timedelta(milliseconds=1)
            model._default_manager.filter(identity=self.identity).update(**{column: earlier})


def load() -> None:
    """Does nothing if they are there already."""
    if Fence.objects.filter(identity__has_prefix=PREFIX).exists():
        return
    # Its takeover and its refused write are staged, and no cause for a warning.
    logging.disable(logging.WARNING)
    _stuck_after_losing_its_memory()
    logging.disable(logging.NOTSET)

    busy = Worker("billing", "worker-3")
    busy.start_session()
    busy.converse(range(1, 6))

    crashed = Worker("research", "worker-4", ttl=30)
    crashed.start_session()
    crashed.converse(range(1, 4))
    crashed.let_pass(timedelta(hours=3))

    idle = Worker("onboarding", "worker-3")
    for generation in (0, 1):
        idle.start_session(generation)
        idle.converse(range(1, 4))
    idle.release()
    idle.let_pass(timedelta(days=9))

    Worker("starting", "worker-5")


def _stuck_after_losing_its_memory() -> None:
    first = Worker("support", "worker-1", ttl=30)
    first.start_session()
    first.converse(range(1, 5))
    second = Worker("support", "worker-2", ttl=2 * 3600)
    with suppress(StaleFencingToken):
        first.converse(range(5, 6))
    second.converse(range(5, 7))
    second.save(7, [("Are you still there?", "Hello! How can I help you today?")])
    second.let_pass(timedelta(minutes=12))
