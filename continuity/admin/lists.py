"""Leases, snapshots and events. They also lead to the identities that have no record."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from continuity.admin import filters
from continuity.admin.base import ReadOnlyAdmin
from continuity.admin.formats import LeaseStatus, in_utc
from continuity.admin.pages import url_of
from continuity.fields import DatabaseNow
from continuity.models import AuditEvent, Lease, SessionSnapshot


class LinksToIdentity(ReadOnlyAdmin):
    @admin.display(description=_("identity"), ordering="identity")
    def identity_page(self, row: Any) -> str:
        return format_html(
            '<a href="{}">{}</a>', url_of(self.admin_site, row.identity), row.identity
        )


@admin.register(Lease)
class LeaseAdmin(LinksToIdentity):
    list_display = ("identity_page", "holder", "lease_state", "time_left", "fence")
    list_display_links = ("holder",)
    list_filter = (filters.LeaseStateFilter, filters.RecordFilter)
    fields = (*list_display, "ttl_ms")
    search_fields = ("identity", "holder")
    search_help_text = _("Searches identities and holders.")
    ordering = ("identity",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        leases: QuerySet[Any] = super().get_queryset(request).annotate(now=DatabaseNow())
        return leases

    @admin.display(description=_("lease"), ordering="live")
    def lease_state(self, row: Any) -> str:
        return LeaseStatus(row, row.now).badge

    @admin.display(description=_("time left"), ordering="expires_at")
    def time_left(self, row: Any) -> str | None:
        return LeaseStatus(row, row.now).time_left


@admin.register(SessionSnapshot)
class SnapshotAdmin(LinksToIdentity):
    list_display = (
        "session_id",
        "identity_page",
        "generation",
        "checkpoint_version",
        "size",
        "saved",
    )
    list_filter = (filters.RecordFilter,)
    fields = (*list_display, "fencing_token", "revision")
    search_fields = ("session_id", "identity")
    search_help_text = _("Searches session ids and identities.")
    ordering = ("identity", "session_id")

    @admin.display(description=_("saved at"), ordering="saved_at")
    def saved(self, row: SessionSnapshot) -> str | None:
        return in_utc(row.saved_at)


@admin.register(AuditEvent)
class EventAdmin(LinksToIdentity):
    list_display = ("when", "identity_page", "kind", "actor", "fencing_token")
    list_filter = (filters.KindFilter,)
    fields = (*list_display, "details")
    search_fields = ("identity", "actor")
    search_help_text = _("Searches identities and actors.")
    ordering = ("-id",)

    @admin.display(description=_("at"), ordering="at")
    def when(self, row: AuditEvent) -> str | None:
        return in_utc(row.at)
