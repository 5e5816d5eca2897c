"""What a hold gives its block: the identity's state, behind its token."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar
from uuid import uuid4

from continuity.concurrency import awaiting
from continuity.errors import ContinuityError, InvalidRequest, StaleFencingToken, StaleGeneration
from continuity.holding.renewal import Renewal
from continuity.protocol.backend import Backend
from continuity.types import Bytes, LeaseGrant, Record, SnapshotInfo

logger = logging.getLogger("continuity")

T = TypeVar("T")


def give_back(backend: Backend, grants: Sequence[LeaseGrant]) -> None:
    """A lease expires by itself, and raising here would hide how its holder's work went."""
    if not grants:
        return
    try:
        backend._impatient(max(grant.ttl_ms for grant in grants) / 1000).release_leases(grants)
    except ContinuityError as error:
        logger.warning("Could not release %r: %s", [grant.identity for grant in grants], error)


class Agent:
    """A held identity. Its methods may be called from any thread."""

    _record: Record
    _last_version: int

    def __init__(
        self, backend: Backend, grant: LeaseGrant, sent_at: float, max_duration: float
    ) -> None:
        self._backend = backend
        self._background = backend._background
        self._grant = grant
        self._renewal = Renewal(backend, grant, sent_at, max_duration)
        self._writing = threading.Lock()
        self._pid = os.getpid()
        self._ended = False
        self._gave_lease_back = False
        self._reset_may_be_undone = False
        self._is_uncommitted: Callable[[], bool] | None = None

    @property
    def record(self) -> Record:
        return self._record

    @property
    def fencing_token(self) -> int:
        return self._grant.fencing_token

    @property
    def lost(self) -> threading.Event:
        """Set once another worker may own the identity."""
        return self._renewal.lost

    def load(self) -> bytes | None:
        """The bytes last saved in the current session, if any were."""
        if self._reset_may_be_undone:
            with self._writing:
                self._follow_binding()
        snapshot = self._backend.load_session_snapshot(self._record.session_id)
        return None if snapshot is None else snapshot.data

    def save(self, data: Bytes) -> SnapshotInfo:
        return self._write(partial(self._save, data))

    def reset(self) -> Record:
        """Start an empty session in the next generation."""
        return self._write(self._reset)

    # These share a lane: a save whose task was cancelled must not land after a later one.

    async def aload(self) -> bytes | None:
        return await awaiting.run(self._background.calls, self.load, lane=self)

    async def asave(self, data: Bytes) -> SnapshotInfo:
        return await awaiting.run(self._background.calls, partial(self.save, data), lane=self)

    async def areset(self) -> Record:
        return await awaiting.run(self._background.calls, self.reset, lane=self)

    def _write(self, write: Callable[[], T]) -> T:
        if os.getpid() != self._pid:
            raise InvalidRequest(f"The hold on {self._grant.identity!r} is the parent process's.")
        with self._writing:
            # The store would admit a released token until somebody else acquires.
            if self._ended:
                raise InvalidRequest(f"The hold on {self._grant.identity!r} has ended.")
            if self._renewal.is_overdue():
                # The store admits the token until the revocation has reached it.
                raise self._overdue_error()
            if self._reset_may_be_undone:
                self._follow_binding()
            try:
                result = write()
            except StaleFencingToken:
                self.lost.set()
                raise
            self._is_uncommitted = self._backend._open_transaction() or self._is_uncommitted
            return result

    def _save(self, data: Bytes) -> SnapshotInfo:
        # A failed save may still arrive, so its version is spent whatever happens.
        self._last_version += 1
        info = self._backend.save_session_snapshot(
            self._record.identity,
            self._record.session_id,
            data,
            generation=self._record.generation,
            checkpoint_version=self._last_version,
            fencing_token=self.fencing_token,
        )
        self._record = replace(self._record, checkpoint_version=info.checkpoint_version)
        return info

    def _reset(self) -> Record:
        self._reset_may_be_undone |= self._backend._joins_a_transaction()
        try:
            self._bind(self._start_session(self._record.generation + 1, self._record))
        except BaseException as error:
            if not isinstance(error, ContinuityError) or error.outcome_unknown:
                # Either session may be the bound one. A new hold will find out which.
                self.lost.set()
                self._end()
            raise
        return self._record

    def _overdue_error(self) -> StaleFencingToken:
        identity, token = self._grant.identity, self.fencing_token
        return StaleFencingToken(
            f"The hold on {identity!r} has passed its max_duration, so token {token} is revoked.",
            identity=identity,
            presented=token,
            current=token + 1,
        )

    def _bind(self, record: Record) -> None:
        self._record = record
        self._last_version = record.checkpoint_version

    def _follow_binding(self) -> None:
        """Nothing tells us when the caller rolls back the transaction that a reset joined."""
        bound = self._backend.resolve_many([self._grant.identity])[self._grant.identity]
        if bound and bound.session_id != self._record.session_id:
            self._bind(bound)

    def _find_or_create_record(self) -> Record:
        identity = self._grant.identity
        if record := self._backend.resolve_many([identity])[identity]:
            return record
        try:
            return self._start_session(0)
        except StaleGeneration as error:
            # Snapshots saved without a record have already used the earlier generations.
            return self._start_session(error.current)

    def _start_session(self, generation: int, previous: Record | None = None) -> Record:
        runtime_id = previous.agent_runtime_id if previous else str(uuid4())
        record = Record(self._grant.identity, runtime_id, str(uuid4()), generation, 0)
        return self._backend.upsert_continuity_record(record, fencing_token=self.fencing_token)

    def _begin(self) -> None:
        self._background.renewer.add(self._renewal)
        self._bind(self._find_or_create_record())
        self._background.renewer.wait_until_connected()

    @property
    def _has_lease(self) -> bool:
        return not self._gave_lease_back and os.getpid() == self._pid

    def _stop(self) -> None:
        """Never waits for the store."""
        self._ended = True
        self._background.renewer.remove(self._renewal)

    def _end(self) -> None:
        """A call that is interrupted can be made again."""
        self._stop()
        if not self._has_lease:
            return
        if self._is_uncommitted and self._is_uncommitted():
            logger.error(
                "The hold on %r ended inside a transaction that its writes joined. They are not "
                "stored unless that transaction commits.",
                self._grant.identity,
            )
        self._is_uncommitted = None
        if self._renewal.is_overdue():
            self._renewal.revoke()
        else:
            give_back(self._backend, [self._grant])
        self._gave_lease_back = True
