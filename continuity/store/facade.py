"""ContinuityStore: runs each call as one transaction."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from continuity.conf import config
from continuity.db.connections import BackgroundConnections
from continuity.db.routing import store_alias
from continuity.db.transactions import Actor, Database, T, Transaction
from continuity.errors import Unavailable
from continuity.holding.background import Background
from continuity.protocol import validation
from continuity.protocol.calls import Listed, Portable
from continuity.store import fences, leases, listing, loading, records, refusals, snapshots
from continuity.store.fenced import Fenced, FencedBlock
from continuity.types import (
    Busy,
    HistoryEntry,
    Key,
    LeaseGrant,
    Position,
    Record,
    Snapshot,
    SnapshotInfo,
    Tokens,
)

# Each has a database connection.
ASYNC_THREADS = 4

_backgrounds: dict[str, Background] = {}


class ContinuityStore(Portable):
    """The store in a Django database. It holds no state, so threads may share one."""

    def __init__(self, using: str | None = None) -> None:
        self._using = using
        self._actor = Actor()

    def fenced(self, identity: Key, *, fencing_token: int | None = None) -> Fenced:
        """A transaction behind the fence check, for your own writes on the alias it yields."""

        def begin(block: FencedBlock) -> str:
            checked = validation.key(identity, "identity")
            token = validation.optional_token(fencing_token)
            database = self._database()
            with refusals.noted(database, self._background.calls):
                database.begin_with(lambda txn: fences.admit(txn, checked, token), block.keep_open)
            return database.alias

        return Fenced(begin)

    def raise_fencing_floor(self, n: int) -> None:
        """Make every token up to and including n stale. For a store without traffic."""
        last_stale = validation.number(n, "n", highest=validation.MAX_FLOOR)
        # It changes a row for each identity, which can take longer than CALL_TIMEOUT.
        database = Database(self._alias, self._actor, is_timed=False)
        database.write(lambda txn: fences.raise_floor(txn, last_stale))

    def max_fencing_token(self) -> int:
        return self._database().read(fences.highest)

    def _acquire(
        self, identities: Sequence[str], holder: str, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | Busy]:
        ttl = ttl_ms or validation.ttl_ms(config().lease_ttl)
        database = self._database()
        database.refuse_to_join()
        if lock_wait_ms is None:
            return database.write(lambda txn: leases.acquire(txn, identities, holder, ttl))
        return leases.acquire_unless_locked(database, identities, holder, ttl, lock_wait_ms / 1000)

    def _renew(
        self, tokens: Tokens, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | None]:
        return self._database().write(lambda txn: leases.renew(txn, tokens, ttl_ms, lock_wait_ms))

    def _release(self, tokens: Tokens) -> None:
        self._database().write(lambda txn: leases.release(txn, tokens))

    def _revoke(self, identity: str, token: int, holder: str | None) -> bool:
        return self._database().write(lambda txn: leases.revoke(txn, identity, token, holder))

    def _resolve(self, identities: Sequence[str]) -> dict[str, Record | None]:
        return self._database().read(lambda txn: records.resolve(txn, identities))

    def _upsert(self, record: Record, token: int) -> Record:
        return self._write(lambda txn: records.upsert(txn, record, token))

    def _delete_record(self, identity: str, token: int) -> None:
        self._write(lambda txn: records.delete(txn, identity, token))

    def _save(self, at: Position, data: bytes, token: int) -> SnapshotInfo:
        prepared = snapshots.prepare(at, data)
        self._check_revision(prepared.revision)
        return self._write(lambda txn: snapshots.save(txn, prepared, token))

    def _load(self, session_id: str, entry: int | None) -> Snapshot | None:
        return loading.load(self._database(), session_id, entry, self._check_owner)

    def _delete_snapshot(self, session_id: str, revision: str, token: int | None) -> bool:
        return self._write(
            lambda txn: snapshots.delete_if_current(
                txn, session_id, revision, token, self._check_owner
            )
        )

    def _list(self, kind: type[Listed], wanted: Mapping[str, object]) -> Iterator[Listed]:
        return listing.BY_KIND[kind].iterate(self._alias, wanted)

    def _list_history(self, session_id: str) -> Iterator[HistoryEntry]:
        return self._pinned()._history_pages(session_id)

    def _history_pages(self, session_id: str) -> Iterator[HistoryEntry]:
        page = self._history_page(session_id, None, listing.PAGE_SIZE)
        yield from page
        while len(page) == listing.PAGE_SIZE:
            page = self._history_page(session_id, page[-1].entry, listing.PAGE_SIZE)
            yield from page

    def _history_page(self, session_id: str, below: int | None, size: int) -> list[HistoryEntry]:
        return self._database().read(
            lambda txn: loading.list_page(txn, session_id, below, size, self._check_owner)
        )

    def _write(self, behind_the_fence: Callable[[Transaction], T]) -> T:
        database = self._database()
        with refusals.noted(database, self._background.calls):
            return database.write(behind_the_fence)

    def _joins_a_transaction(self) -> bool:
        return self._database().joined

    def _open_transaction(self) -> Callable[[], bool] | None:
        return self._database().open_transaction()

    def _pinned(self) -> Self:
        return self._on(self._alias)

    def _on(self, alias: str) -> Self:
        if alias == self._using:
            return self
        twin = copy.copy(self)
        twin._using = alias
        return twin

    def _check_owner(self, identity: str) -> None:
        """Lets the API refuse a call by session id on the very owner that the call acts on."""

    def _check_revision(self, revision: str) -> None:
        """Lets the API refuse a body that changed on its way, without hashing it a second time."""

    @property
    def _lock_timeout(self) -> float:
        return config().lock_timeout

    @property
    def _max_batch(self) -> int:
        return config().max_batch

    @property
    def _max_snapshot_bytes(self) -> int:
        return config().max_snapshot_bytes

    @property
    def _background(self) -> Background:
        """By alias, so that making a store for each task costs no threads."""
        if (alias := self._alias) not in _backgrounds:
            keeper = BackgroundConnections(alias, partial(_try_to_connect, alias))
            _backgrounds.setdefault(alias, Background(ASYNC_THREADS, keeper))
        return _backgrounds[alias]

    @property
    def _alias(self) -> str:
        return self._using or store_alias()

    def _database(self) -> Database:
        return Database(self._alias, self._actor)


def _try_to_connect(alias: str) -> None:
    with suppress(Unavailable):
        Database(alias).read(lambda transaction: None)
