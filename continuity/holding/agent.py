"""What a hold gives its block: the identity's state, behind its token."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar
from uuid import uuid4

from continuity.concurrency import awaiting
from continuity.errors import ContinuityError, StaleGeneration
from continuity.holding.lease import HeldLease
from continuity.protocol import validation
from continuity.protocol.calls import Calls
from continuity.protocol.operations import Save
from continuity.types import Bytes, Position, Record, SnapshotInfo

T = TypeVar("T")


class Agent:
    """A held identity. Its methods may be called from any thread."""

    _record: Record
    _last_version: int

    def __init__(self, lease: HeldLease, record: Record | None = None) -> None:
        """Without `record`, it finds or creates the identity's record."""
        self._lease = lease
        self._calls = Calls(lease.backend)
        self._reset_may_be_undone = self._record_is_deleted = False
        self._bind(record or self._find_or_create_record())

    @property
    def record(self) -> Record:
        return self._record

    @property
    def fencing_token(self) -> int:
        return self._lease.fencing_token

    @property
    def lost(self) -> threading.Event:
        """Set once another worker may own the identity."""
        return self._lease.lost

    def load(self) -> bytes | None:
        """The bytes last saved in the current session, if any were."""
        if self._reset_may_be_undone:
            with self._lease.write_lock:
                self._follow_binding()
        if granted := self._lease.take_granted_state():
            return granted.data
        snapshot = self._calls.load_session_snapshot(self._record.session_id)
        return None if snapshot is None else snapshot.data

    def save(self, data: Bytes) -> SnapshotInfo:
        return self._lease.write(partial(self._save, data))

    def reset(self) -> Record:
        """Start an empty session in the next generation."""
        return self._lease.write(self._reset)

    async def aload(self) -> bytes | None:
        return await self._in_order(self.load)

    async def asave(self, data: Bytes) -> SnapshotInfo:
        return await self._in_order(partial(self.save, data))

    async def areset(self) -> Record:
        return await self._in_order(self.reset)

    async def _in_order(self, call: Callable[[], T]) -> T:
        """Runs an agent's calls one at a time, so a cancelled save cannot follow a later one."""
        return await awaiting.run(self._lease.backend.threads.calls, call, lane=self)

    def _save(self, data: Bytes, keep_history: bool = True) -> SnapshotInfo:
        backend, at = self._lease.backend, next_position(self)
        checked = validation.snapshot_data(data, backend.max_snapshot_bytes)
        info = backend.run(Save(at, checked, self.fencing_token, keep_history=keep_history))
        self._record = replace(self._record, checkpoint_version=info.checkpoint_version)
        return info

    def _reset(self) -> Record:
        self._follow_binding()
        self._reset_may_be_undone |= self._lease.backend.joins_a_transaction()
        try:
            self._bind(self._start_session(self._record.generation + 1, self._record))
        except BaseException as error:
            if not isinstance(error, ContinuityError) or error.outcome_unknown:
                # Either session may be the bound one. A new hold will find out which.
                self.lost.set()
                self._lease.give_back()
            raise
        return self._record

    def _bind(self, record: Record) -> None:
        self._record = record
        self._last_version = record.checkpoint_version

    def _follow_binding(self) -> None:
        """Binds to a new record after delete_state(), or to the old one after an undone reset.

        Nothing tells us when the caller rolls back the transaction that a reset joined.
        """
        if self._record_is_deleted:
            self._bind(self._find_or_create_record())
            self._record_is_deleted = False
        if self._reset_may_be_undone:
            bound = self._stored_record()
            if bound and bound.session_id != self._record.session_id:
                self._bind(bound)

    def _stored_record(self) -> Record | None:
        return self._calls.resolve_many([self._lease.identity])[self._lease.identity]

    def _find_or_create_record(self) -> Record:
        if record := self._stored_record():
            return record
        try:
            return self._start_session(0)
        except StaleGeneration as error:
            # Snapshots saved without a record have already used the earlier generations.
            return self._start_session(error.current)

    def _start_session(self, generation: int, previous: Record | None = None) -> Record:
        runtime_id = previous.agent_runtime_id if previous else str(uuid4())
        record = Record(self._lease.identity, runtime_id, str(uuid4()), generation, 0)
        return self._calls.upsert_continuity_record(record, fencing_token=self.fencing_token)


def next_position(agent: Agent) -> Position:
    """Where the agent's next save goes. Not a method, because Agent's methods are public."""
    agent._follow_binding()
    # A failed save may still arrive, so its version is never used again.
    agent._last_version += 1
    record = agent.record
    return Position(record.identity, record.session_id, record.generation, agent._last_version)


def must_follow_binding(agent: Agent) -> bool:
    """Whether next_position() has to ask the store."""
    return agent._record_is_deleted or agent._reset_may_be_undone


def save_state(agent: Agent, data: bytes, keep_history: bool) -> None:
    agent._lease.write(partial(agent._save, data, keep_history))


def delete_state(agent: Agent) -> None:
    """Deletes the record and its snapshots. A later save in the same hold makes a new record."""

    def delete() -> None:
        agent._record_is_deleted = True
        identity, token = agent.record.identity, agent.fencing_token
        agent._calls.delete_continuity_record(identity, fencing_token=token)

    agent._lease.write(delete)
