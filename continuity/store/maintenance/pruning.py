"""Removing old history, superseded sessions, old events and failed messages. No fence moves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from continuity.db.transactions import Database, Transaction, expect_rows
from continuity.db.values import first_value
from continuity.models import (
    AuditEvent,
    ContinuityRecord,
    Fence,
    InboxMessage,
    PastSnapshot,
    SessionSnapshot,
)
from continuity.models.activity import has_own
from continuity.models.liveness import live_at
from continuity.store import listing
from continuity.store.leases import fences
from continuity.store.messages import removal
from continuity.store.messages import rows as message_rows
from continuity.store.sessions import loading, snapshots
from continuity.store.storage import bases, history, retention, versions
from continuity.store.storage.adapter_tables import AdapterApp, Surplus
from continuity.store.storage.history import HistoryBounds
from continuity.types import FAILED, HistoryEntry, SnapshotInfo

ROWS_AT_ONCE = 500
# How long a holder has to undo a reset, as MobKit does when one fails.
UNDO_TIME = timedelta(hours=1)
REBINDINGS = AuditEvent.Kind.RECORD_REBOUND, AuditEvent.Kind.RECORD_RESET


@dataclass(frozen=True)
class Policy:
    """A version is removed only if it is beyond every limit that is given."""

    keep: int | None
    saved_before: datetime | None


def sessions_with_history(identities: Q) -> QuerySet[SessionSnapshot]:
    return SessionSnapshot.objects.filter(identities, oldest_entry__lt=F("entry"))


def superseded_sessions(
    identities: Q, saved_before: datetime, now: datetime
) -> QuerySet[SessionSnapshot]:
    binds_another = ContinuityRecord.objects.filter(pk=OuterRef("identity")).exclude(
        session_id=OuterRef("session_id")
    )
    just_rebound = Q(kind__in=REBINDINGS, at__gt=max(saved_before, now - UNDO_TIME))
    may_be_undone = has_own(Fence, live_at(now)) & has_own(AuditEvent, just_rebound)
    return SessionSnapshot.objects.filter(
        identities, Exists(binds_another), ~may_be_undone, saved_at__lt=saved_before
    )


def old_events(identities: Q, before: datetime) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.filter(identities, at__lt=before)


def failed_messages(identities: Q, before: datetime) -> QuerySet[InboxMessage]:
    return InboxMessage.objects.filter(identities, state=FAILED, ended_at__lt=before)


def remove_failed(database: Database, failed: QuerySet[InboxMessage]) -> Iterator[int]:
    def remove(key: str, transaction: Transaction) -> int:
        # The message may have been retried meanwhile.
        still = failed.using(database.alias).filter(pk=key).select_for_update()
        together = [
            each for row in still for each in (row, *message_rows.followers(transaction, row))
        ]
        return removal.remove(transaction, together)

    for (key,) in listing.in_pages(database, failed.filter(leader=""), "pk"):
        yield database.write(partial(remove, key))


def remove_history(
    database: Database, identity: str, session_id: str, policy: Policy, *, dry_run: bool
) -> Iterator[int]:
    """Yields how many versions each transaction removed. Locks only if there are any."""
    if (plan := database.read(lambda txn: _plan(txn, identity, session_id, policy))) is None:
        return
    if dry_run:
        # Raises for a damaged snapshot, as a real run would.
        loading.load(database, session_id, None, lambda owner: None)
        yield plan.oldest_to_keep - plan.bounds.oldest_entry
        return
    removed = ROWS_AT_ONCE
    while removed >= ROWS_AT_ONCE:
        yield (removed := database.write(partial(_remove_some, identity, session_id, policy)))


def kept_by(app: AdapterApp, identities: Q) -> QuerySet[ContinuityRecord]:
    return ContinuityRecord.objects.filter(identities, has_own(app.tables[0].model))


def remove_adapter_history(
    database: Database, app: AdapterApp, identity: str, policy: Policy, *, dry_run: bool
) -> int:
    def find(transaction: Transaction) -> Surplus | None:
        return app.surplus(transaction, identity, policy.keep or 0, policy.saved_before)

    def remove_some(transaction: Transaction) -> tuple[int, bool]:
        fences.lock(transaction, identity)
        found = find(transaction)
        return (found.versions, found.remove_some()) if found else (0, True)

    if (found := database.read(find, at_one_moment=True)) is None:
        return 0
    if dry_run:
        return found.versions
    count, is_done = database.write(remove_some)
    while not is_done:
        _, is_done = database.write(remove_some)
    return count


def remove_superseded(
    identity: str, session_id: str, saved_before: datetime, transaction: Transaction
) -> bool:
    fence = fences.lock(transaction, identity)
    still = superseded_sessions(Q(identity=identity, pk=session_id), saved_before, transaction.now)
    if stored := first_value(SnapshotInfo, still.using(transaction.dialect.connection.alias)):
        snapshots.remove(transaction, fence, stored, None)
    return stored is not None


def remove_events(database: Database, rows: QuerySet[AuditEvent]) -> Iterator[int]:
    keys = (key for (key,) in listing.in_pages(database, rows, "pk"))
    while some := list(islice(keys, ROWS_AT_ONCE)):
        yield database.write(partial(Transaction.delete_by_key, model=AuditEvent, keys=some))


@dataclass(frozen=True)
class _Plan:
    current: HistoryEntry
    bounds: HistoryBounds
    oldest_to_keep: int


def _plan(transaction: Transaction, identity: str, session_id: str, policy: Policy) -> _Plan | None:
    rows = transaction.latest(SessionSnapshot).filter(pk=session_id, identity=identity)
    current, bounds = first_value(HistoryEntry, rows), first_value(HistoryBounds, rows)
    if current is None or bounds is None:
        return None
    oldest = current.entry - (policy.keep or 0)
    if policy.saved_before is not None:
        past = transaction.rows(PastSnapshot).filter(session_id=session_id)
        young = past.filter(saved_at__gte=policy.saved_before).order_by("entry")
        oldest = min(oldest, young.values_list("entry", flat=True).first() or oldest)
    return _Plan(current, bounds, oldest) if oldest > bounds.oldest_entry else None


def _remove_some(identity: str, session_id: str, policy: Policy, transaction: Transaction) -> int:
    fences.lock(transaction, identity)
    if (plan := _plan(transaction, identity, session_id, policy)) is None:
        return 0
    bounds = plan.bounds
    # Raises if the current version is damaged: the versions to prune may be the last good ones.
    if head := history.head(transaction, session_id):
        data = versions.load(head.version).data
        bases.drop_if_pruned(transaction, head, data, plan.oldest_to_keep)
    if bounds.whole_entry < plan.oldest_to_keep < plan.current.entry:
        bounds = replace(bounds, whole_entry=retention.make_newest_whole(transaction, plan.current))
    oldest = min(plan.oldest_to_keep, bounds.oldest_entry + ROWS_AT_ONCE)
    if oldest > bounds.whole_entry:
        # Stopping here would leave only deltas.
        oldest = plan.oldest_to_keep
    bounds = retention.trim(transaction, session_id, bounds, oldest)
    unchanged = transaction.rows(SessionSnapshot).filter(pk=session_id, entry=plan.current.entry)
    expect_rows(unchanged.update(**vars(bounds)))
    return oldest - plan.bounds.oldest_entry
