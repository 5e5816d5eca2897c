"""Fills in the times that release 0.1.0 did not record, so that nothing looks idle too early.

Its processes could go on running beside those of 0.2.0, after 0006_idle_from_now. A time that is
unknown becomes the time of this migration. Times that 0.2.0 recorded stay.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from continuity.fields import DatabaseNow

BATCH_SIZE = 500
WRITE_EVENTS = [
    "record_created",
    "record_rebound",
    "record_reset",
    "record_deleted",
    "snapshot_deleted",
    "identity_imported",
]
# Release 0.2.0 recorded the time of a write up to this much too early.
PRECISION = timedelta(milliseconds=100)
CHECKPOINTS = "continuity_langgraph_checkpoint"
# LangGraph's checkpoint ids are UUIDs of version 6, which begin with their time.
UUID_6 = "________-____-6___-____-____________"
UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)
# How far a worker's clock may be ahead. An id that seems later than that is not a time.
CLOCK_SKEW = timedelta(days=1)


def settle_idle_times(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    connection = editor.connection
    fences = apps.get_model("continuity", "Fence").objects.using(connection.alias)
    # The table counts even if its app is not installed in this process.
    has_checkpoints = CHECKPOINTS in connection.introspection.table_names()
    keys = fences.order_by("pk").values_list("pk", DatabaseNow())
    after = ""
    while page := list(keys.filter(pk__gt=after)[:BATCH_SIZE]):
        last, now = page[-1]
        batch = fences.filter(pk__gt=after, pk__lte=last)
        checkpoints = _checkpoint_times(connection, after, last, now) if has_checkpoints else ()
        with transaction.atomic(connection.alias):
            _settle_leases(apps, batch, now)
            _settle_writes(apps, batch, dict(checkpoints))
        after = last


def _settle_leases(apps: Apps, fences: QuerySet[Any], now: datetime) -> None:
    """Each condition finds the fences in which 0.1.0 did what its name says."""
    granted = ~Q(timed_acquisitions=F("acquisitions"))
    released = Q(acquired_at__gte=F("freed_at")) | Q(acquired_at__isnull=False, freed_at=None)
    # Under 0.2.0, only a save could create an identity's state and leave no time in its fence.
    only_saved = Exists(_own(apps, "SessionSnapshot")) & ~Exists(_own(apps, "ContinuityRecord"))
    created = Q(freed_at=None, written_at=None) & ~only_saved
    fences.filter(granted | released | created, expires_at=None).update(freed_at=now)
    fences.filter(granted).update(acquired_at=now)


def _settle_writes(apps: Apps, fences: QuerySet[Any], checkpoints: dict[str, datetime]) -> None:
    """A save has its own time. Other writes of 0.1.0 are dated by their event or checkpoint."""
    saves = _own(apps, "SessionSnapshot").order_by("-saved_at").values("saved_at")
    is_write = Q(kind__in=WRITE_EVENTS) & ~Q(actor="continuity_prune")
    events = _own(apps, "AuditEvent").filter(is_write).order_by("-at").values("at")
    # If no write is known and a later `freed_at` covers the event, the admin goes on showing no
    # write. That is safer than showing a write that may not be the last.
    known = Coalesce("written_at", Subquery(saves[:1]), "freed_at")
    for identity, known_at, event_at in list(fences.values_list("pk", known, Subquery(events[:1]))):
        written_at = max(filter(None, [event_at, checkpoints.get(identity)]), default=None)
        if written_at and (known_at is None or written_at > known_at + PRECISION):
            fences.filter(pk=identity).update(written_at=written_at)


def _own(apps: Apps, model: str) -> QuerySet[Any]:
    return QuerySet(apps.get_model("continuity", model)).filter(identity=OuterRef("pk"))


def _checkpoint_times(
    connection: BaseDatabaseWrapper, after: str, last: str, now: datetime
) -> Iterator[tuple[str, datetime]]:
    """The time of the newest checkpoint of each thread in that range of identities."""
    ticks = f"{(now + CLOCK_SKEW - UUID_EPOCH) // timedelta(microseconds=1) * 10:015x}"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT identity, MAX(checkpoint_id) FROM {CHECKPOINTS} "
            "WHERE identity > %s AND identity <= %s "
            "AND checkpoint_id LIKE %s AND checkpoint_id < %s GROUP BY identity",
            [after, last, UUID_6, f"{ticks[:8]}-{ticks[8:12]}"],
        )
        rows = cursor.fetchall()
    for identity, uuid in rows:
        try:
            microseconds = int(uuid[:8] + uuid[9:13] + uuid[15:18], 16) // 10
            yield identity, min(now, UUID_EPOCH + timedelta(microseconds=microseconds))
        except ValueError:
            yield identity, now


class Migration(migrations.Migration):
    # Each batch commits by itself, so a large store needs no large transaction. A rerun is safe.
    atomic = False

    dependencies = [("continuity", "0013_plain_names")]

    operations = [
        migrations.RunPython(
            settle_idle_times, migrations.RunPython.noop, hints={"model_name": "fence"}
        ),
    ]
