"""Loading and listing a session's versions, without a lock unless a write interferes."""

from collections.abc import Callable
from contextlib import suppress

from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption
from continuity.models import ContinuityRecord
from continuity.store.leases import fences
from continuity.store.sessions import ownership
from continuity.store.storage import history, versions
from continuity.types import HistoryEntry, Snapshot

OwnerCheck = Callable[[str], None]


def load(
    database: Database, session_id: str, entry: int | None, check_owner: OwnerCheck
) -> Snapshot | None:
    def locked(transaction: Transaction) -> Snapshot | None:
        while owner := ownership.owner_of(transaction, session_id):
            check_owner(owner)
            fences.lock(transaction, owner)
            transaction.locked_fences.mark_unused([owner])
            if ownership.owner_of(transaction, session_id) == owner:
                break
        return read(transaction, session_id, entry, check_owner)

    # A write between two of the statements looks like damage, so retry under the lock.
    with suppress(Corruption):
        return database.read(lambda txn: read(txn, session_id, entry, check_owner))
    return database.write(locked)


class _OwnerChanged(Exception):
    pass


def load_current(database: Database, identity: str) -> Snapshot | None:
    def bound_session(transaction: Transaction) -> str | None:
        record = transaction.compiled(ContinuityRecord).filter(pk=identity)
        return next((each for _, each in record.values_list("identity", "session_id")), None)

    def check_owner(owner: str) -> None:
        if owner != identity:
            raise _OwnerChanged

    # A session without a snapshot is the answer only if the identity is still bound to it.
    tried = None
    while (session_id := database.read(bound_session)) not in (None, tried):
        with suppress(_OwnerChanged):
            if snapshot := load(database, str(session_id), None, check_owner):
                return snapshot
        tried = session_id
    return None


def read(
    transaction: Transaction, session_id: str, entry: int | None, check_owner: OwnerCheck
) -> Snapshot | None:
    if entry is not None:
        if (current := _newest(transaction, session_id, check_owner)) is None:
            return None
        if entry != current.entry:
            return _read_earlier(transaction, current, entry)
    if (version := history.for_loading(transaction, session_id)) is None:
        _check_bound_owner(transaction, session_id, check_owner)
        return None
    info = version.info
    check_owner(info.identity)
    if entry is not None and entry != info.entry:
        # A write came between the two statements.
        return _read_earlier(transaction, info, entry)
    return versions.load(version)


def list_page(
    transaction: Transaction, session_id: str, below: int | None, size: int, check_owner: OwnerCheck
) -> list[HistoryEntry]:
    current = _newest(transaction, session_id, check_owner)
    return history.page(transaction, current, below, size) if current else []


def _read_earlier(transaction: Transaction, current: HistoryEntry, entry: int) -> Snapshot | None:
    links = history.chain_to(transaction, current, entry)
    whole = next(links, None)
    return versions.load(whole, links) if whole else None


def _newest(
    transaction: Transaction, session_id: str, check_owner: OwnerCheck
) -> HistoryEntry | None:
    if current := history.newest(transaction, session_id):
        check_owner(current.identity)
    else:
        _check_bound_owner(transaction, session_id, check_owner)
    return current


def _check_bound_owner(transaction: Transaction, session_id: str, check_owner: OwnerCheck) -> None:
    if owner := ownership.owner_of(transaction, session_id):
        check_owner(owner)
