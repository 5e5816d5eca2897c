"""Erasing the identities that nobody has held or written for a long time."""

from datetime import datetime, timedelta
from functools import partial

from django.db.models import F, Q, QuerySet

from continuity.db.transactions import Transaction
from continuity.models import AuditEvent, Fence, SessionSnapshot
from continuity.models.activity import HAS_STATE, LAST_LEASE_IS_TIMED, has_messages, has_own
from continuity.models.liveness import STANDING
from continuity.store.leases import fences
from continuity.store.maintenance import erasure
from continuity.store.messages import sending
from continuity.store.monitoring.events import Kind
from continuity.store.storage import adapter_tables

# How far a worker's clock may be ahead. An adapter's id that seems later than that is ignored.
CLOCK_SKEW = timedelta(days=1)
RECORD_WRITES = Kind.RECORD_CREATED, Kind.RECORD_REBOUND, Kind.RECORD_RESET

# Fences whose last use has no known time, because release 0.1.0 created, leased or released them.
UNTIMED = ~STANDING & (
    ~LAST_LEASE_IS_TIMED
    | Q(acquired_at__gt=F("freed_at"))
    | Q(freed_at=None, acquired_at__isnull=False)
    | Q(freed_at=None, written_at=None) & ~has_own(SessionSnapshot)
)


def untimed(identities: Q) -> QuerySet[Fence]:
    return QuerySet(Fence).filter(identities, HAS_STATE, UNTIMED)


def idle(identities: Q, since: datetime, now: datetime) -> QuerySet[Fence]:
    used = Q(expires_at__gt=since) | Q(freed_at__gt=since) | Q(written_at__gt=since)
    used |= has_own(SessionSnapshot, Q(saved_at__gt=since))
    # These find the writes of 0.1.0, which leaves `written_at` as it is.
    used |= has_own(AuditEvent, Q(at__gt=since, kind__in=RECORD_WRITES))
    for table in adapter_tables.tables():
        if table.written_between:
            used |= has_own(table.model, table.written_between(since, now + CLOCK_SKEW))
    rows: QuerySet[Fence] = QuerySet(Fence).filter(identities, HAS_STATE | STANDING)
    return rows.filter(~UNTIMED, ~used, ~has_messages(now))


def start_idle_time(transaction: Transaction, identity: str) -> bool:
    """Counts an untimed identity as idle from now, because its last lease has ended by now."""
    alias = transaction.dialect.connection.alias
    if not _lock_fence(transaction, identity) or not untimed(Q(pk=identity)).using(alias).exists():
        return False
    row = transaction.rows(Fence).filter(pk=identity)
    return bool(row.update(freed_at=transaction.now, timed_acquisitions=F("acquisitions")))


def erase_if_idle(transaction: Transaction, identity: str, since: datetime) -> bool:
    """Gives up if the fence or the mailbox is locked, because the identity is then in use."""
    if not _lock_fence(transaction, identity):
        return False
    lock_mailbox = partial(sending.lock_mailbox, transaction, identity)
    if (mailbox := transaction.giving_up_after(fences.BRIEF_WAIT, lock_mailbox)) is None:
        return False
    still = idle(Q(pk=identity), since, transaction.now)
    if not still.using(transaction.dialect.connection.alias).exists():
        return False
    # Change the mailbox, so that a send through another Galera node conflicts with this.
    mailbox.move_to(mailbox.last_number + 1, mailbox.last_due_at)
    return erasure.erase(transaction, identity)


def _lock_fence(transaction: Transaction, identity: str) -> bool:
    """False if it is locked or has a live lease, which a fast clock could mistake for idle."""
    locked = fences.lock_unless_locked(transaction, [identity], existing=[identity])
    return bool(locked) and not fences.live_leases(transaction, locked.values())
