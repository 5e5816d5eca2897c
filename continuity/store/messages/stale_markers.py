"""Finds the markers of timers and retries that will not come, by their times.

Markers have no index by identity, which every send would have to update.
"""

from collections.abc import Sequence

from django.db.models import F, Q

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import InboxMessage, Marker
from continuity.store.messages import markers, rows
from continuity.store.messages.rows import BEGUN, TIMER
from continuity.store.waiting import notifications


def make_ready(transaction: Transaction, row: InboxMessage) -> None:
    """Call this before cancelling a timer or a retry. The next claim or commit settles the marker.

    Deleting the marker would lose messages, because it may also stand for later timers.
    """
    if row.lane == TIMER or row.retry_at:
        times = [to_epoch_ms(row.runs_at)]
        if ids := _lock(transaction, row.identity, times):
            locked = transaction.compiled(Marker).filter(pk__in=ids)
            locked.update_exactly(len(ids), ready_at=Marker.READY)


def move_or_add(
    transaction: Transaction, replaced: Sequence[InboxMessage], new: InboxMessage
) -> None:
    """Gives a new message its marker, which is that of a timer it replaces where possible.

    So a timer that is pushed back again and again has one marker, and gives workers nothing to do.
    """
    if len(replaced) == 1 and _move(transaction, replaced[0], new):
        return
    for old in replaced:
        make_ready(transaction, old)
    ready_at = to_epoch_ms(new.due_at) if new.lane == TIMER else Marker.READY
    markers.add(transaction, new.identity, ready_at)


def _move(transaction: Transaction, old: InboxMessage, new: InboxMessage) -> bool:
    """Needs the mailbox's lock. False if the marker is locked, or another message may need it."""
    if not old.lane == new.lane == TIMER:
        return False
    # A caller's snapshot may lack a timer that counts on this marker.
    if transaction.dialect.locks_past_snapshot and not transaction.is_read_committed:
        return False
    if not (ids := _lock(transaction, old.identity, [to_epoch_ms(old.due_at)])):
        return False
    # In the order of the index, which a database with stale statistics might otherwise not use.
    own = rows.where(transaction, identity=old.identity).order_by(*rows.RUN_ORDER)
    passed = own.filter(lane=TIMER, due_at__gte=old.due_at, due_at__lt=new.due_at)
    if len(passed[:2].values_list("pk")) > 1 or own.filter(lane=BEGUN).values_list("pk"):
        return False
    marker = transaction.compiled(Marker).filter(pk=ids[0])
    marker.update_exactly(1, ready_at=to_epoch_ms(new.due_at))
    if new.due_at < old.due_at:
        notifications.work_arrived(transaction)
    return True


def lock_all(transaction: Transaction, identity: str) -> list[int]:
    """Call this under the fence's lock, and before finding the messages to erase.

    Then every marker that it returns belongs to a message that is found.
    """
    delayed = Q(due_at__gt=F("sent_at")) | Q(retry_at__isnull=False)
    found = transaction.rows(InboxMessage).filter(delayed, identity=identity)
    times = {to_epoch_ms(at) for row in found.values_list("due_at", "retry_at") for at in row if at}
    # The ready markers come last, because a marker may become ready meanwhile.
    return _lock(transaction, identity, [*times, Marker.READY])


def _lock(transaction: Transaction, identity: str, times: Sequence[int]) -> list[int]:
    """Skips locked markers, which are being made ready or removed."""
    table, ids = transaction.compiled(Marker), []
    for some in transaction.chunks(times):
        query = table.filter(identity=identity, ready_at__in=some)
        if transaction.is_read_committed:
            ids += query.select_for_update(skip_locked=True).values_list("pk")
            continue
        # Locked by key, because at repeatable read MySQL would also lock the gaps between markers.
        for (key,) in query.without_lock().values_list("pk"):
            ids += table.filter(pk=key).select_for_update(skip_locked=True).values_list("pk")
    return list({key for (key,) in ids})
