"""Records, leases and snapshot info, to look at."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import ReadOnlyAdmin, in_utc
from continuity.models import ContinuityRecord, Fence, Lease, SessionSnapshot

LEASE_STATES = {True: _("live"), False: _("expired"), None: _("free")}


class LeaseColumns(ReadOnlyAdmin):
    @admin.display(description=_("lease"), ordering="live")
    def lease_state(self, row: Any) -> str:
        return str(LEASE_STATES[row.live])

    @admin.display(description=_("expires at"), ordering="expires_at")
    def expiry(self, row: Any) -> str:
        return in_utc(row.expires_at) or self.get_empty_value_display()


@admin.register(ContinuityRecord)
class RecordAdmin(LeaseColumns):
    list_display = (
        "identity",
        "holder",
        "lease_state",
        "fence",
        "generation",
        "checkpoint_version",
    )
    fields = (*list_display, "expiry", "session_id", "agent_runtime_id")
    search_fields = ("identity", "session_id", "agent_runtime_id", "holder")
    search_help_text = _("Searches identities, session ids, runtime ids and holders.")
    ordering = ("identity",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        lease = Lease.objects.filter(pk=OuterRef("identity"))
        fence = Fence.objects.filter(pk=OuterRef("identity"))
        columns = {name: Subquery(lease.values(name)) for name in ("holder", "live", "expires_at")}
        columns["fence"] = Subquery(fence.values("fence"))
        records: QuerySet[Any] = super().get_queryset(request).annotate(**columns)
        return records

    @admin.display(description=_("holder"), ordering="holder")
    def holder(self, row: Any) -> str:
        return str(row.holder or self.get_empty_value_display())

    @admin.display(description=_("fence"), ordering="fence")
    def fence(self, row: Any) -> int:
        return int(row.fence)


@admin.register(Lease)
class LeaseAdmin(LeaseColumns):
    list_display = ("identity", "holder", "lease_state", "fence", "expiry")
    fields = (*list_display, "ttl_ms")
    search_fields = ("identity", "holder")
    search_help_text = _("Searches identities and holders.")
    ordering = ("identity",)


@admin.register(SessionSnapshot)
class SnapshotAdmin(ReadOnlyAdmin):
    list_display = ("session_id", "identity", "generation", "checkpoint_version", "size", "saved")
    fields = (*list_display, "fencing_token", "revision")
    search_fields = ("session_id", "identity")
    search_help_text = _("Searches session ids and identities.")
    ordering = ("identity", "session_id")

    @admin.display(description=_("saved at"), ordering="saved_at")
    def saved(self, row: SessionSnapshot) -> str | None:
        return in_utc(row.saved_at)
