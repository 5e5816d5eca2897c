"""Stands in for time passing, and for workers of 0.1.0."""

from datetime import UTC, datetime, timedelta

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


def acquire_as_0_1_0(identity="a"):
    rising = {"fence": F("fence") + 1, "acquisitions": F("acquisitions") + 1}
    lease = {"holder": "old", "ttl_ms": 3_600_000, "expires_at": datetime.now(UTC) + HOUR}
    Fence.objects.get_or_create(pk=identity)
    Fence.objects.filter(pk=identity).update(ever_leased=True, **rising, **lease)


def release_as_0_1_0(identity="a"):
    Fence.objects.filter(pk=identity).update(holder="", ttl_ms=0, expires_at=None)
