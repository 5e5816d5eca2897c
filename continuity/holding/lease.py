"""A hold's lease, from its grant until it is released."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from continuity.concurrency.logs import logger
from continuity.errors import InvalidRequest, StaleFencingToken
from continuity.holding.renewal import Renewal
from continuity.holding.renewer import renewer_for
from continuity.protocol.backend import Backend
from continuity.protocol.calls import release_quietly
from continuity.protocol.operations import BoundGrant, Operation
from continuity.types import LeaseGrant

T = TypeVar("T")

# In seconds. An operator may take the identity over at any time, so a later load asks the store.
SNAPSHOT_STAYS_FRESH = 0.25


def stale_token_error(identity: str, token: int, detail: str) -> StaleFencingToken:
    """For a holder that refuses a write without asking the store, and so cannot know the fence."""
    return StaleFencingToken(detail, identity=identity, presented=token, current=token + 1)


class GrantedState(NamedTuple):
    data: bytes | None


class HeldLease:
    """Agents and adapters make all of their writes through this, from any thread."""

    def __init__(
        self,
        backend: Backend,
        grant: LeaseGrant,
        sent_at: float,
        max_duration: float,
        revocation: Operation[Any] | None = None,
        is_empty: bool = False,
    ) -> None:
        """`is_empty` says that the grant's session has no snapshot."""
        self.backend = backend
        self.identity = grant.identity
        self.write_lock = threading.Lock()
        self.has_ended = False
        self._refusal: StaleFencingToken | None = None
        snapshot = grant.snapshot if isinstance(grant, BoundGrant) else None
        self._state = (
            GrantedState(snapshot.data if snapshot else None) if snapshot or is_empty else None
        )
        self._state_is_fresh_until = time.monotonic() + SNAPSHOT_STAYS_FRESH
        # Without the snapshot, which would otherwise stay in memory for the whole hold.
        self._grant = LeaseGrant(grant.identity, grant.fencing_token, grant.holder, grant.ttl_ms)
        self._renewer = renewer_for(backend.threads)
        self._renewal = Renewal(backend, self._grant, sent_at, max_duration, revocation)
        self._pid = os.getpid()
        self._was_given_back = False
        self._is_uncommitted: Callable[[], bool] | None = None

    @property
    def fencing_token(self) -> int:
        # Whoever has the token can replace the snapshot, through any store or client.
        self._state = None
        return self._grant.fencing_token

    @property
    def lost(self) -> threading.Event:
        return self._renewal.lost

    @property
    def must_be_given_back(self) -> bool:
        return not self._was_given_back and os.getpid() == self._pid

    def take_granted_state(self) -> GrantedState | None:
        """Returns the grant's state once, and only while nothing can have replaced it."""
        state, self._state = self._state, None
        is_fresh = time.monotonic() < self._state_is_fresh_until
        return state if is_fresh and not (self.has_ended or self.lost.is_set()) else None

    def start_renewing(self) -> None:
        self._renewer.add(self._renewal)

    def wait_until_renewal_has_connected(self) -> None:
        self._renewer.wait_until_connected()

    def write(self, write: Callable[[], T]) -> T:
        """Runs one write at a time, and refuses those that the store would wrongly admit."""
        if os.getpid() != self._pid:
            raise InvalidRequest(f"The hold on {self.identity!r} is the parent process's.")
        with self.write_lock:
            # The store would admit a released token until somebody else acquires.
            if self.has_ended:
                self.raise_if_refused()
                raise InvalidRequest(f"The hold on {self.identity!r} has ended.")
            if self._renewal.is_overdue():
                # The store admits the token until the revocation has reached it.
                raise self._overdue_error()
            try:
                result = write()
            except StaleFencingToken:
                self.lost.set()
                raise
            self._is_uncommitted = self.backend.open_transaction() or self._is_uncommitted
            return result

    def expire(self) -> None:
        """For a holder that counts its max_duration itself. Does not wait for the store."""
        if not self.has_ended:
            self._renewal.expire()
            self._renewer.add(self._renewal)

    def refuse_writes(self, refusal: StaleFencingToken | None = None) -> None:
        """Renewal goes on, for a last write that is on its way. Later writes raise `refusal`."""
        self._refusal = self._refusal or (refusal and replace(refusal))
        self.has_ended = True

    def raise_if_refused(self) -> None:
        # A copy, so that no traceback grows or keeps the holder's frames alive.
        if self._refusal:
            raise replace(self._refusal)

    def stop(self) -> None:
        """Ends renewal and writing, without waiting for the store."""
        self.has_ended = True
        self._renewer.remove(self._renewal)

    def give_back(self) -> None:
        """Releases the lease, or revokes it after max_duration. Idempotent."""
        self.stop()
        if not self.must_be_given_back:
            return
        if self._is_uncommitted and self._is_uncommitted():
            logger.error(
                "The hold on %r ended inside a transaction that its writes joined. They are not "
                "stored unless that transaction commits.",
                self.identity,
            )
        self._is_uncommitted = None
        if self._renewal.is_overdue():
            self._renewal.revoke()
        else:
            release_quietly(self.backend, [self._grant])
        self._was_given_back = True

    def _overdue_error(self) -> StaleFencingToken:
        identity, token = self.identity, self.fencing_token
        why = f"has passed its max_duration, so token {token} is revoked"
        return stale_token_error(identity, token, f"The hold on {identity!r} {why}.")
