"""hold(): own an identity for the length of a `with` block."""

import logging
import math
import os
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

from continuity import validation
from continuity.errors import (
    ContinuityError,
    InvalidRequest,
    LeaseHeld,
    StaleFencingToken,
    StaleGeneration,
    Unavailable,
)
from continuity.protocols import Backend
from continuity.renewal import Renewal
from continuity.types import Busy, Bytes, Duration, Key, LeaseGrant, Record, SnapshotInfo

logger = logging.getLogger("continuity")

FIRST_POLL = 0.02
LONGEST_POLL = 0.5


class Agent:
    """A held identity. Its methods may be called from any thread."""

    _record: Record
    _last_version: int

    def __init__(self, backend: Backend, grant: LeaseGrant, requested_at: float) -> None:
        self._backend = backend
        self._grant = grant
        self._renewal = Renewal(backend, grant, requested_at)
        self._writing = threading.Lock()
        self._ended = False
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
            return self._record

    @contextmanager
    def _write(self) -> Iterator[None]:
        with self._writing:
            # The store would admit a released token until somebody else acquires.
            if self._ended:
                raise InvalidRequest(f"The hold on {self._grant.identity!r} has ended.")
            try:
                yield
            except StaleFencingToken:
                self.lost.set()
                raise

    def _bind(self, record: Record) -> None:
        self._record = record
        self._last_version = record.checkpoint_version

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
        if self._ended:
            return
        self._ended = True
        self._renewal.stop()
        try:
            self._backend.release_leases([self._grant])
        except ContinuityError:
            # The lease expires by itself, and raising here would hide how the block went.
            logger.warning("Could not release %r.", self._grant.identity, exc_info=True)


class Hold:
    def __init__(
        self,
        backend: Backend,
        identity: Key,
        *,
        holder: str | None,
        ttl: Duration | None,
        wait: Duration,
    ) -> None:
        self._backend = backend
        self._identity = validation.key(identity, "identity")
        self._label = None if holder is None else validation.holder(holder)
        self._ttl = ttl
        self._wait = validation.seconds(wait, "wait", 0, math.inf)

    def __enter__(self) -> Agent:
        name = _unique_name(self._label)
        give_up_at = time.monotonic() + self._wait
        pause = FIRST_POLL
        while True:
            requested_at = time.monotonic()
            try:
                grant = self._acquire(name)
                break
            except (LeaseHeld, Unavailable):
                if (remaining := give_up_at - time.monotonic()) <= 0:
                    raise
            time.sleep(min(random.uniform(pause / 2, pause), remaining))
            pause = min(pause * 2, LONGEST_POLL)
        self._agent = Agent(self._backend, grant, requested_at)
        return self._agent

    def __exit__(self, *exc_info: object) -> None:
        self._agent._end()

    def _acquire(self, name: str) -> LeaseGrant:
        result = self._backend.acquire_leases([self._identity], name, ttl=self._ttl)[self._identity]
        if isinstance(result, Busy):
            raise LeaseHeld._from_busy(result)
        return result


def _unique_name(label: str | None) -> str:
    """Two holds must never share a name: the store lets a holder take over from itself."""
    suffix = f"#{uuid4().hex}"
    label = label or f"{socket.gethostname()}:{os.getpid()}"
    return label[: validation.MAX_TEXT - len(suffix)] + suffix
