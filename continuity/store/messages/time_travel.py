"""For continuity.testing: makes stored times come sooner."""

from django.db.models import BigIntegerField, Expression, F, Value
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Greatest

from continuity.db.transactions import Transaction
from continuity.models import CronSchedule, InboxMessage, Marker, PausedPrefix
from continuity.store.messages import mailboxes, markers, rows, stale_markers
from continuity.store.messages.rows import BEGUN, TIMER
from continuity.store.waiting import notifications
from continuity.types import PENDING_STATES


def make_due(transaction: Transaction, identity: str) -> None:
    mailbox = mailboxes.lock(transaction, identity)
    delayed = rows.where(transaction, identity=identity, lane__in=[BEGUN, TIMER])
    for row in rows.fetch(transaction, delayed.order_by(*rows.RUN_ORDER).select_for_update()):
        stale_markers.make_ready(transaction, row)
        if row.lane == BEGUN:
            rows.update_with_followers(transaction, row, retry_at=None)
            markers.add(transaction, identity)
        elif row.due_at > transaction.now:
            rows.update(transaction, row, **mailbox.take_place())
            markers.add(transaction, identity)


def advance(transaction: Transaction, duration_ms: int) -> None:
    def earlier(*columns: str) -> dict[str, Expression]:
        return {
            each: CombinedExpression(F(each), "-", Value(duration_ms), BigIntegerField())
            for each in columns
        }

    # Messages without a delay move too, so that they stay ahead of the timers that pass them.
    pending = transaction.rows(InboxMessage).filter(state__in=PENDING_STATES)
    pending.update(**earlier("sent_at", "due_at", "retry_at"))
    # A running worker may be rescheduling a ready marker by the times as they were.
    ready = transaction.rows(Marker).filter(ready_at=Marker.READY)
    waiting = pending.filter(lane__in=[BEGUN, TIMER], identity__in=ready.values("identity"))
    markers.add_ready(transaction, set(waiting.values_list("identity", flat=True)))
    later = transaction.rows(Marker).filter(ready_at__gt=Marker.READY)
    later.update(ready_at=Greatest(F("ready_at") - duration_ms, Marker.READY + 1))
    transaction.rows(PausedPrefix).update(**earlier("until"))
    transaction.rows(CronSchedule).update(
        **earlier("next_at", "fire_at"), advanced_ms=F("advanced_ms") + duration_ms
    )
    notifications.work_arrived(transaction)
