"""What operators do without a token. Each acts on the state that they saw, or not at all."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from continuity.db.transactions import Transaction
from continuity.models import Fence, SessionSnapshot
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import Result
from continuity.store import events, fences, records, snapshots
from continuity.store.context import Context, LocalOperation
from continuity.store.messages import removal
from continuity.store.storage import adapter_tables
from continuity.types import Position, Record, Snapshot


@dataclass(frozen=True)
class State:
    session_id: str
    """Empty without a record."""
    generation: int
    checkpoint_version: int
    unversioned: int = 0
    """A digest of an adapter's rows, or of snapshots without a record. 0 if there are none."""


class Outdated(Exception):
    def __init__(self, seen: State, found: State) -> None:
        self.seen, self.found = seen, found


def state_of(transaction: Transaction, identity: str) -> State:
    if record := records.current(transaction, identity):
        adapters = _digest(adapter_tables.extent(transaction, identity))
        return State(record.session_id, record.generation, record.checkpoint_version, adapters)
    rows = transaction.rows(SessionSnapshot).filter(identity=identity).order_by("pk")
    saved = list(rows.values_list("pk", "generation", "checkpoint_version", "revision"))
    return State("", 0, 0, _digest(saved))


@dataclass(frozen=True)
class Intervention(LocalOperation[Result]):
    identity: str
    seen: State

    def authorise(self, access: Access) -> None:
        access.require(Level.OPERATE, [self.identity])


@dataclass(frozen=True)
class Reset(Intervention[Record]):
    def perform(self, context: Context) -> Record:
        generation = validation.number(self.seen.generation + 1, "generation")

        def write(transaction: Transaction) -> Record:
            fence = _take_over(transaction, self.identity, self.seen, whatever_the_version=True)
            _refuse_if_kept_by_adapter(transaction, self.identity)
            if (record := records.current(transaction, self.identity)) is None:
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

    def perform(self, context: Context) -> int:
        version = validation.number(self.seen.checkpoint_version + 1, "checkpoint_version")
        session_id = validation.key(self.seen.session_id, "session_id")
        at = Position(self.identity, session_id, self.seen.generation, version)
        new = snapshots.prepare(at, self.source.data)

        def write(transaction: Transaction) -> int:
            fence = _take_over(transaction, self.identity, self.seen)
            _refuse_if_kept_by_adapter(transaction, self.identity)
            snapshots.save(transaction, new, fence.fence)
            events.record(
                transaction,
                fence,
                events.Kind.SNAPSHOT_RESTORED,
                fence.fence,
                session_id=session_id,
                generation=at.generation,
                checkpoint_version=version,
                from_session_id=self.source.session_id,
                from_entry=self.entry,
            )
            return version

        return context.database.write(write)


@dataclass(frozen=True)
class Delete(Intervention[None]):
    def perform(self, context: Context) -> None:
        def write(transaction: Transaction) -> None:
            fence = _take_over(transaction, self.identity, self.seen)
            if not self.seen.session_id and not self.seen.unversioned:
                raise validation.invalid("identity", "has nothing to delete")
            records.delete(transaction, self.identity, fence.fence)
            removal.erase(transaction, self.identity)

        context.database.write(write)


def _digest(rows: Sequence[object]) -> int:
    return int.from_bytes(hashlib.sha256(repr(rows).encode()).digest()[:6]) if rows else 0


def _refuse_if_kept_by_adapter(transaction: Transaction, identity: str) -> None:
    if adapter_tables.keeps_rows_of(transaction, identity):
        raise validation.invalid("identity", "has its state in an adapter's tables")


def _take_over(
    transaction: Transaction, identity: str, seen: State, *, whatever_the_version: bool = False
) -> Fence:
    """Raises the fence by 1, which ends any lease."""
    fence = fences.lock(transaction, identity)
    found = state_of(transaction, identity)
    if whatever_the_version:
        seen = replace(seen, checkpoint_version=found.checkpoint_version)
    if found != seen:
        raise Outdated(seen, found)
    fences.advance(transaction, fence, fence.fence + 1)
    return fences.lock(transaction, identity)
