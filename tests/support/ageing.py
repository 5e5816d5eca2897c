"""Stands in for time passing."""

from datetime import timedelta

from django.db.models import F

from continuity.db.instants import MILLISECOND
from continuity.models import AuditEvent, Fence, InboxMessage, SessionSnapshot

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
PAST_TIMES = {
    Fence: ("acquired_at", "written_at", "freed_at"),
    SessionSnapshot: ("saved_at",),
    AuditEvent: ("at",),
    InboxMessage: ("sent_at", "due_at", "retry_at", "ended_at"),
}


def let_pass(time, **only):
    """Leases are renewed meanwhile."""
    for model, names in PAST_TIMES.items():
        model.objects.filter(**only).update(**{n: F(n) - time // MILLISECOND for n in names})
