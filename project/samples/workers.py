"""A scripted worker for the samples, and backdating of what it stores."""

import json
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import uuid4

from django.db.models import F

from continuity.db.instants import MILLISECOND
from continuity.db.routing import store_alias
from continuity.db.transactions import Database, Transaction
from continuity.models import (
    AuditEvent,
    CronSchedule,
    Fence,
    InboxMessage,
    PastSnapshot,
    SessionSnapshot,
)
from continuity.store import ContinuityStore
from continuity.store.messages import attempt_parts, parts
from continuity.types import LeaseGrant, Record

PREFIX = "sample:"
# In seconds. Nothing renews the samples' leases.
LONG_TTL = 24 * 3600
EXCHANGES = [
    ("My parcel has not arrived.", "It left the depot on Monday. I have asked the carrier."),
    ("Can it go to my office instead?", "Yes. Which address should I give them?"),
    ("12 Harbour Road, second floor.", "Done. It should be there by Thursday."),
    ("Will I get the postage back?", "I have refunded it to the card that you paid with."),
]
TIMES: dict[Any, tuple[str, ...]] = {
    Fence: ("expires_at", "acquired_at", "written_at", "freed_at"),
    SessionSnapshot: ("saved_at",),
    PastSnapshot: ("saved_at",),
    AuditEvent: ("at",),
    InboxMessage: ("sent_at", "due_at", "retry_at", "started_at", "ended_at"),
    CronSchedule: ("next_at", "fire_at"),
}

Lines = list[tuple[str, str]]
"""The role and the text of each message."""


def conversation(turns: int) -> Lines:
    exchanges = (EXCHANGES[turn % len(EXCHANGES)] for turn in range(turns))
    return [line for each in exchanges for line in zip(("user", "assistant"), each, strict=True)]


def let_pass(identity: str, span: timedelta) -> None:
    """Backdates rows directly, so that the samples have a past."""
    for model, columns in TIMES.items():
        earlier = {name: F(name) - span // MILLISECOND for name in columns}
        model.objects.filter(identity=identity).update(**earlier)
    Database(store_alias()).write(partial(_backdate_attempts, identity, span // MILLISECOND))


def _backdate_attempts(identity: str, span_ms: int, transaction: Transaction) -> None:
    for row in transaction.rows(InboxMessage).filter(identity=identity):
        for slot, content in parts.read_all_with(transaction, row, attempt_parts.PREFIX).items():
            fields = json.loads(content)
            earlier = {name: at - span_ms for name, at in fields.items() if name.endswith("_at")}
            parts.replace(transaction, row, slot, json.dumps(fields | earlier).encode())


class Worker:
    def __init__(self, identity: str, holder: str, ttl: float = LONG_TTL) -> None:
        self.identity, self.store = identity, ContinuityStore()
        grant = self.store.acquire_leases([identity], holder, ttl=ttl)[identity]
        assert isinstance(grant, LeaseGrant)
        self.grant = grant

    def start_session(self, generation: int = 0) -> None:
        record = Record(self.identity, str(uuid4()), str(uuid4()), generation, 0)
        self.store.upsert_continuity_record(record, fencing_token=self.grant.fencing_token)

    def converse(self, turns: range) -> None:
        for turn in turns:
            let_pass(self.identity, timedelta(seconds=20 + 37 * turn % 90))
            self.save(conversation(turn))

    def save(self, lines: Lines) -> None:
        self.save_json({"messages": [{"role": role, "content": text} for role, text in lines]})

    def save_json(self, state: object) -> None:
        record = self.store.resolve_many([self.identity])[self.identity]
        assert record is not None
        self.store.save_session_snapshot(
            self.identity,
            record.session_id,
            json.dumps(state).encode(),
            generation=record.generation,
            checkpoint_version=record.checkpoint_version + 1,
            fencing_token=self.grant.fencing_token,
        )

    def release(self) -> None:
        self.store.release_leases([self.grant])
