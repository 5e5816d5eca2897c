from datetime import datetime
from typing import ClassVar

from django.db import models
from django.db.models import ExpressionWrapper
from django.utils.translation import gettext_lazy as _

from continuity.fields import DatabaseNow, ExactTextField, InstantField
from continuity.models.base import StoreManager, StoreModel
from continuity.models.liveness import STANDING, live_at
from continuity.protocol import request_ids


class Fence(StoreModel):
    """An identity's fence and lease. Every change locks this row first, and it is never deleted.

    A lease has no token of its own: it stands while `expires_at` is set, and anything else that
    raises the fence clears `expires_at`.
    """

    identity = ExactTextField(_("identity"), primary_key=True)
    fence = models.PositiveBigIntegerField(_("fence"), db_default=0)
    ever_leased = models.BooleanField(db_default=False)
    holder = ExactTextField(_("holder"), db_default="")
    ttl_ms = models.PositiveIntegerField(_("TTL in ms"), db_default=0)
    expires_at = InstantField(_("expires at"), null=True)
    # The fence before the floor lifted it. It tells an import whether the identity was in use.
    before_floor = models.PositiveBigIntegerField(db_default=0)
    acquisitions = models.PositiveBigIntegerField(db_default=0)
    # When the last lease ended, at the latest. models/activity.py interprets these three times.
    freed_at = InstantField(null=True)
    acquired_at = InstantField(null=True)
    # The last write other than a save. A snapshot has its own time.
    written_at = InstantField(null=True)
    # On Galera, the node whose clock set `expires_at`.
    timed_by = ExactTextField(max_length=16, db_default="")
    # At least the highest id of the requests that wrote to an adapter's tables.
    last_request = ExactTextField(max_length=request_ids.LENGTH, db_default="")
    # At least the highest id of the requests whose writes were deleted.
    # See store/sessions/late_copies.py.
    deleted_request = ExactTextField(max_length=request_ids.LENGTH, db_default="")
    # Set while the identity may have hidden snapshots. See store/storage/hidden.py.
    hidden_at = InstantField(null=True, db_index=True)

    may_be_watched = True
    """False if the statement that locked the row found no watcher, which spares a save a query."""
    may_be_awaited = True
    """The same for a waiter in the queue, and the end of a lease."""
    locked_at: datetime | None = None
    """Set if the statement that locked the row read the clock too."""

    def __str__(self) -> str:
        return self.identity


class LeaseManager(StoreManager["Lease"]):
    def get_queryset(self) -> models.QuerySet["Lease"]:
        live = ExpressionWrapper(live_at(DatabaseNow()), models.BooleanField())
        return super().get_queryset().filter(STANDING).annotate(live=live)


class Lease(Fence):
    """The fences whose lease is standing. `live` is false if it had expired when it was read."""

    objects: ClassVar[LeaseManager] = LeaseManager()

    class Meta:
        proxy = True
        default_permissions = ("view",)
        verbose_name = _("lease")
        verbose_name_plural = _("leases")


class Floor(StoreModel):
    """Where new fences start. The only row exists once an operator has raised the floor."""

    ONLY_ROW = 1

    id = models.PositiveSmallIntegerField(primary_key=True)
    fence = models.PositiveBigIntegerField()
