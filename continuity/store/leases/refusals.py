"""Logs and records a stale write once it has been refused and rolled back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from continuity.concurrency.logs import logger
from continuity.db.transactions import Actor, Database, T, Transaction
from continuity.errors import LeaseHeld, StaleFencingToken, Unavailable
from continuity.models import AuditEvent
from continuity.models.events import ACQUISITIONS
from continuity.store.leases import clocks, fences
from continuity.store.monitoring import events
from continuity.store.monitoring.events import Kind
from continuity.store.threads import threads_for


def write(database: Database, operation: Callable[[Transaction], T]) -> T:
    """Runs a write that begins with the fence check. A stale token is logged and recorded."""
    with noted(database):
        return database.write(operation)


@contextmanager
def noted(database: Database) -> Iterator[None]:
    try:
        yield
    except StaleFencingToken as refusal:
        logger.warning("Refused a write. %s", refusal.detail)
        _outside_callers_transaction(
            database, partial(_record_once, database.alias, database.actor, refusal)
        )
        raise
    except LeaseHeld as refusal:
        if database.has_several_primaries:
            _outside_callers_transaction(
                database, partial(_observe_lease, database.alias, refusal.identity)
            )
        raise


def _outside_callers_transaction(database: Database, record: Callable[[], None]) -> None:
    if database.joined and not database.in_test_case:
        # In the caller's transaction, the write would keep the fence locked, and be rolled back.
        threads_for(database.alias).calls.submit(record)
    else:
        record()


def _observe_lease(alias: str, identity: str) -> None:
    """The rollback undid the ObservedLease, without which the lease never ends on this node."""
    with suppress(Unavailable):
        Database(alias).read(lambda transaction: clocks.expiries_ms(transaction, [identity]))


def _record_once(alias: str, actor: Actor, refusal: StaleFencingToken) -> None:
    try:
        database = Database(alias, actor)
        if not database.read(partial(_is_recorded, refusal)):
            database.write(partial(_record, refusal))
    except Exception:
        logger.exception("Could not record the refusal for %r.", refusal.identity)


def _is_recorded(refusal: StaleFencingToken, transaction: Transaction) -> bool:
    same = {"identity": refusal.identity, "fencing_token": refusal.presented}
    return transaction.rows(AuditEvent).filter(**same, kind=Kind.WRITE_REFUSED).exists()


def _record(refusal: StaleFencingToken, transaction: Transaction) -> None:
    identity, token = refusal.identity, refusal.presented
    fences.lock(transaction, identity)
    # On Galera, a duplicate event is better than aborting the new holder's transaction.
    transaction.locked_fences.mark_unused([identity])
    if _is_recorded(refusal, transaction):
        return
    granted = transaction.rows(AuditEvent).filter(
        identity=identity,
        fencing_token=token,
        kind__in=ACQUISITIONS,
    )
    holder = (granted.values_list("details", flat=True).first() or {}).get("holder")
    details = {"fence": refusal.current, "holder": holder}
    refused = events.new(transaction, identity, Kind.WRITE_REFUSED, token, holder or "", details)
    events.add(transaction, [refused])
    events.trim(transaction, [identity])
