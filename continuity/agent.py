"""What a hold gives its block: the identity's state, behind its token."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from uuid import uuid4

from continuity import awaiting
from continuity.errors import ContinuityError, InvalidRequest, StaleFencingToken, StaleGeneration
from continuity.pool import Pool
from continuity.protocols import Backend
from continuity.renewal import Renewer
from continuity.types import Bytes, LeaseGrant, Record, SnapshotInfo

logger = logging.getLogger("continuity")


@dataclass(frozen=True)
class Background:
    """The threads that all users of one store share."""

    calls: Pool
    renewer: Renewer = field(default_factory=Renewer)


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
        self, backend: Backend, background: Background, grant: LeaseGrant, sent_at: float
    ) -> None:
        self._backend = backend
        self._background = background
        self._grant = grant
        self._renewal = background.renewer.add(backend, grant, sent_at)
        self._writing = threading.Lock()
        self._pid = os.getpid()
        self._ended = False
        self._reset_may_be_undone = False
        try:
            self._bind(self._find_or_create_record())
        except BaseException:
            self._end()
            raise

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
        with self._write():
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

    def reset(self) -> Record:
        """Start an empty session in the next generation."""
        with self._write():
            try:
                self._bind(self._start_session(self._record.generation + 1, self._record))
            except BaseException as error:
                if not isinstance(error, ContinuityError) or error.outcome_unknown:
                    # Either session may be the bound one. A new hold will find out which.
                    self.lost.set()
                    self._end()
                raise
            self._reset_may_be_undone |= self._backend._joins_a_transaction()
            return self._record

    # These share a lane: a save whose task was cancelled must not land after a later one.

    async def aload(self) -> bytes | None:
        return await awaiting.run(self._background.calls, self.load, lane=self)

    async def asave(self, data: Bytes) -> SnapshotInfo:
        return await awaiting.run(self._background.calls, partial(self.save, data), lane=self)

    async def areset(self) -> Record:
        return await awaiting.run(self._background.calls, self.reset, lane=self)

    @contextmanager
    def _write(self) -> Iterator[None]:
        if os.getpid() != self._pid:
            raise InvalidRequest(f"The hold on {self._grant.identity!r} is the parent process's.")
        with self._writing:
            # The store would admit a released token until somebody else acquires.
            if self._ended:
                raise InvalidRequest(f"The hold on {self._grant.identity!r} has ended.")
            if self._reset_may_be_undone:
                self._follow_binding()
            try:
                yield
            except StaleFencingToken:
                self.lost.set()
                raise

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

    def _end(self) -> None:
        if self._stop():
            self._release()

    def _stop(self) -> bool:
        """Never blocks. Says whether there is a lease to release."""
        if self._ended or os.getpid() != self._pid:
            return False
        self._ended = True
        self._background.renewer.remove(self._renewal)
        return True

    def _release(self) -> None:
        give_back(self._backend, [self._grant])
