"""Operators' actions, which need no token. Each is refused if the state they saw has changed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from continuity.db.transactions import Transaction
from continuity.models import AwaitedReply, Fence, Mailbox, SessionSnapshot
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.protocol.operations import OnIdentity, Result
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import fences
from continuity.store.maintenance import erasure
from continuity.store.monitoring import events
from continuity.store.sessions import records, snapshots
from continuity.store.storage import adapter_tables, replacing
from continuity.types import Position, Record, Snapshot

INBOX = "sends", "awaited"


@dataclass(frozen=True)
class SeenState:
    session_id: str
    """Empty without a record."""
    generation: int
    checkpoint_version: int
    unversioned: int
    """A digest of an adapter's rows, or of snapshots without a record. 0 if there are none."""
    fence: int
    """Rises with each new lease, and with each operator's action."""
    sends: int
    """Rises when a message is sent or retried, and when a schedule is set."""
    awaited: int
    """How many replies are awaited. Only this shows that one has come: its number is older."""


class Outdated(Exception):
    def __init__(self, seen: SeenState, found: SeenState) -> None:
        self.seen, self.found = seen, found


def state_of(transaction: Transaction, identity: str) -> SeenState:
    row = fences.peek(transaction, [identity]).get(identity)
    # Locking an identity for the first time puts its fence at the floor.
    fence = (row and row.fence) or fences.floor(transaction)
    awaited = transaction.rows(AwaitedReply).filter(identity=identity).count()
    counters = fence, _sends(transaction, identity), awaited
    if record := records.current(transaction, identity):
        binding = record.session_id, record.generation, record.checkpoint_version
        return SeenState(*binding, _digest(adapter_tables.extent(transaction, identity)), *counters)
    rows = transaction.rows(SessionSnapshot).filter(identity=identity).order_by("pk")
    saved = list(rows.values_list("pk", "generation", "checkpoint_version", "revision"))
    return SeenState("", 0, 0, _digest(saved), *counters)


@dataclass(frozen=True)
class Intervention(OnIdentity[Result]):
    level = Level.OPERATE

    seen: SeenState


@dataclass(frozen=True)
class Reset(Intervention[Record]):
    """Binds the identity to a new session, in the next generation."""


@perform.register
def _reset(asked: Reset, context: Context) -> Record:
    generation = validation.number(asked.seen.generation + 1, "generation")

    def write(transaction: Transaction) -> Record:
        fence = _take_over(transaction, asked.identity, asked.seen, *INBOX, "checkpoint_version")
        _refuse_if_kept_by_adapter(transaction, asked.identity)
        if (record := records.current(transaction, asked.identity)) is None:
            raise validation.invalid("identity", "has no record to reset")
        fresh = replace(
            record, session_id=str(uuid4()), generation=generation, checkpoint_version=0
        )
        return records.upsert(transaction, fresh, fence.fence)

    return context.database.write(write)


@dataclass(frozen=True)
class Restore(Intervention[int]):
    """Returns the version that the bytes were saved as."""

    source: Snapshot
    entry: int


@perform.register
def _restore(asked: Restore, context: Context) -> int:
    version = validation.number(asked.seen.checkpoint_version + 1, "checkpoint_version")
    session_id = validation.key(asked.seen.session_id, "session_id")
    at = Position(asked.identity, session_id, asked.seen.generation, version)
    new = replacing.prepare(at, asked.source.revision, asked.source.data)

    def write(transaction: Transaction) -> int:
        fence = _take_over(transaction, asked.identity, asked.seen, *INBOX)
        _refuse_if_kept_by_adapter(transaction, asked.identity)
        snapshots.save(transaction, new, fence.fence)
        events.record(
            transaction,
            fence,
            events.Kind.SNAPSHOT_RESTORED,
            fence.fence,
            session_id=session_id,
            generation=at.generation,
            checkpoint_version=version,
            from_session_id=asked.source.session_id,
            from_entry=asked.entry,
        )
        return version

    return context.database.write(write)


@dataclass(frozen=True)
class Delete(Intervention[None]):
    """Removes the identity's state, messages and schedules."""


@perform.register
def _delete(asked: Delete, context: Context) -> None:
    def write(transaction: Transaction) -> None:
        fence = _take_over(transaction, asked.identity, asked.seen)
        if not (asked.seen.session_id or asked.seen.unversioned or asked.seen.sends):
            raise validation.invalid("identity", "has nothing to delete")
        # A reply takes no fence lock. None can come while these rows are locked.
        own = transaction.compiled(AwaitedReply).filter(identity=asked.identity)
        if (awaited := len(own.select_for_update().values_list("pk"))) != asked.seen.awaited:
            raise Outdated(asked.seen, replace(asked.seen, awaited=awaited))
        erasure.remove_contents(transaction, fence)
        erasure.erase_notes(transaction, asked.identity)
        # A send takes no fence lock, so one may have committed since the state was read.
        if (sends := _sends(transaction, asked.identity)) != asked.seen.sends:
            raise Outdated(asked.seen, replace(asked.seen, sends=sends))

    context.database.write(write)


def _sends(transaction: Transaction, identity: str) -> int:
    mailbox = transaction.rows(Mailbox).filter(pk=identity)
    return mailbox.values_list("last_number", flat=True).first() or 0


def _digest(rows: Sequence[object]) -> int:
    return int.from_bytes(hashlib.sha256(repr(rows).encode()).digest()[:6]) if rows else 0


def _refuse_if_kept_by_adapter(transaction: Transaction, identity: str) -> None:
    if adapter_tables.keeps_rows_of(transaction, identity):
        raise validation.invalid("identity", "has its state in an adapter's tables")


def _take_over(transaction: Transaction, identity: str, seen: SeenState, *may_differ: str) -> Fence:
    """Raises the fence by 1, which ends any lease."""
    fence = fences.lock(transaction, identity)
    found = state_of(transaction, identity)
    seen = replace(seen, **{name: getattr(found, name) for name in may_differ})
    if found != seen:
        raise Outdated(seen, found)
    fences.advance(transaction, fence, fence.fence + 1)
    return fences.lock(transaction, identity)
