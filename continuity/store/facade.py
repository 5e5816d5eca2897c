"""ContinuityStore: checks each call whole, then runs it as one transaction."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from continuity import validation
from continuity.conf import config
from continuity.hold import Hold
from continuity.routing import store_alias
from continuity.store import codec, fences, leases, listing, records, snapshots
from continuity.store.transactions import Database
from continuity.types import (
    Busy,
    Bytes,
    Duration,
    FencedRecord,
    GrantReference,
    Key,
    LeaseGrant,
    LeaseInfo,
    Record,
    Snapshot,
    SnapshotInfo,
)


class ContinuityStore:
    """The store in a Django database. It holds no state, so threads may share one."""

    def __init__(self, using: str | None = None) -> None:
        self._using = using

    def hold(
        self,
        identity: Key,
        *,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
    ) -> Hold:
        """Own the identity for a `with` block. Raises LeaseHeld if it stays taken for `wait`."""
        return Hold(self, identity, holder=holder, ttl=ttl, wait=wait)

    @contextmanager
    def fenced(self, identity: Key, *, fencing_token: int | None = None) -> Iterator[str]:
        """A transaction behind the fence check, for your own writes on the alias it yields."""
        checked = validation.key(identity, "identity")
        token = _optional_token(fencing_token)
        alias = self._alias
        with Database(alias).begin_with(lambda txn: fences.admit(txn, checked, token)):
            yield alias

    def acquire_leases(
        self, identities: Iterable[Key], holder: str, *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | Busy]:
        """Take each identity that no other holder has a live lease on, raising its fence."""
        batch = validation.identities(identities, config().max_batch)
        name = validation.holder(holder)
        ttl_ms = validation.ttl_ms(config().lease_ttl if ttl is None else ttl)
        database = self._database()
        database.refuse_to_join()
        return database.write(lambda txn: leases.acquire(txn, batch, name, ttl_ms))

    def renew_leases(
        self, grants: Iterable[LeaseGrant | GrantReference], *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | None]:
        """Extend each lease that still stands. None means that it is lost."""
        tokens = validation.grants(grants, config().max_batch)
        ttl_ms = None if ttl is None else validation.ttl_ms(ttl)
        return self._database().write(lambda txn: leases.renew(txn, tokens, ttl_ms))

    def release_leases(self, grants: Iterable[LeaseGrant | GrantReference]) -> None:
        """End each lease that still stands."""
        tokens = validation.grants(grants, config().max_batch)
        self._database().write(lambda txn: leases.release(txn, tokens))

    def revoke_lease(self, identity: Key, *, fencing_token: int) -> bool:
        """Shut out the holder of that token, if its lease still stands."""
        checked = validation.key(identity, "identity")
        token = _token(fencing_token)
        return self._database().write(lambda txn: leases.revoke(txn, checked, token))

    def resolve_many(self, identities: Iterable[Key]) -> dict[str, Record | None]:
        """Each identity's record, or None if it has none."""
        batch = validation.identities(identities, config().max_batch)
        return self._database().read(lambda txn: records.resolve(txn, batch))

    def upsert_continuity_record(self, record: Record, *, fencing_token: int) -> Record:
        """Bind the identity to a session. Returns the record as stored."""
        checked = validation.record(record)
        token = _token(fencing_token)
        return self._database().write(lambda txn: records.upsert(txn, checked, token))

    def delete_continuity_record(self, identity: Key, *, fencing_token: int) -> None:
        """Remove the record and all of the identity's snapshots. Its fence and lease stay."""
        checked = validation.key(identity, "identity")
        token = _token(fencing_token)
        self._database().write(lambda txn: records.delete(txn, checked, token))

    def save_session_snapshot(
        self,
        identity: Key,
        session_id: Key,
        data: Bytes,
        *,
        generation: int,
        checkpoint_version: int,
        fencing_token: int,
    ) -> SnapshotInfo:
        """Replace the session's snapshot, if the token, binding and version are all current."""
        position = snapshots.Position(
            validation.key(identity, "identity"),
            validation.key(session_id, "session_id"),
            validation.number(generation, "generation"),
            validation.number(checkpoint_version, "checkpoint_version"),
        )
        token = _token(fencing_token)
        encoded = codec.encode(validation.snapshot_data(data, config().max_snapshot_bytes))
        return self._database().write(lambda txn: snapshots.save(txn, position, encoded, token))

    def load_session_snapshot(self, session_id: Key) -> Snapshot | None:
        """The exact bytes last saved. None only ever means that there is no snapshot."""
        checked = validation.key(session_id, "session_id")
        return self._database().read(lambda txn: snapshots.load(txn, checked, self._check_owner))

    def delete_session_snapshot_if_current_revision(
        self, session_id: Key, revision: str, *, fencing_token: int | None = None
    ) -> bool:
        """Remove the snapshot if it still has that revision. The record stays."""
        checked = validation.key(session_id, "session_id")
        expected = validation.revision(revision)
        token = _optional_token(fencing_token)
        return self._database().write(
            lambda txn: snapshots.delete_if_current(
                txn, checked, expected, token, self._check_owner
            )
        )

    def max_fencing_token(self) -> int:
        """The highest fence, or the floor if that is higher."""
        return self._database().read(fences.highest)

    def raise_fencing_floor(self, n: int) -> None:
        """Make every token up to and including n stale. For a store without traffic."""
        last_stale = validation.number(n, "n", highest=validation.MAX_PRESENTED_FENCE)
        self._database().write(lambda txn: fences.raise_floor(txn, last_stale))

    def list_records(
        self, *, prefix: str | None = None, session_id: Key | None = None
    ) -> Iterator[FencedRecord]:
        return listing.RECORDS.iterate(self._alias, prefix=prefix, session_id=session_id)

    def list_leases(
        self, *, prefix: str | None = None, holder: str | None = None, live: bool | None = None
    ) -> Iterator[LeaseInfo]:
        return listing.LEASES.iterate(self._alias, prefix=prefix, holder=holder, live=live)

    def list_snapshots(
        self, *, identity: Key | None = None, session_id: Key | None = None
    ) -> Iterator[SnapshotInfo]:
        return listing.SNAPSHOTS.iterate(self._alias, identity=identity, session_id=session_id)

    @property
    def _alias(self) -> str:
        return self._using or store_alias()

    def _database(self) -> Database:
        return Database(self._alias)

    def _check_owner(self, identity: str) -> None:
        """Lets the API refuse a call by session id on the very owner that the call acts on."""


def _token(value: object) -> int:
    return validation.number(value, "fencing_token")


def _optional_token(value: object) -> int | None:
    return None if value is None else _token(value)
