"""Leases, snapshots and events. Each row leads to its identity's page."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.db.models.fields.json import KT
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from continuity.admin import filters
from continuity.admin.base import SEE_AGENTS, ReadOnlyAdmin, may
from continuity.admin.formats import EVENT_LABELS, LeaseStatus, exactly, in_utc, link, who_did
from continuity.admin.pages import url_of, way_back
from continuity.fields import DatabaseNow
from continuity.models import AuditEvent, Lease, SessionSnapshot

SEARCHED_DETAILS = "holder", "previous_holder", "session_id", "previous_session_id", "message_id"


class LinksToIdentity(ReadOnlyAdmin):
    def get_list_display(self, request: HttpRequest) -> Any:
        return self._as_permitted(request, self.list_display)

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        listing = super().get_changelist_instance(request)
        parameters = way_back(self, request)
        for row in listing.result_list:
            row.way_back = parameters
        return listing

    def get_fields(self, request: HttpRequest, obj: object = None) -> Any:
        return self._as_permitted(request, self.fields)

    def _as_permitted(self, request: HttpRequest, columns: Any) -> list[str]:
        """The columns, without the link to the identity for a user who may not follow it."""
        plain = {} if may(request, SEE_AGENTS) else {"identity_page": "identity"}
        return [plain.get(each, each) for each in columns]

    @admin.display(description=_("identity"), ordering="identity")
    def identity_page(self, row: Any) -> str:
        url = url_of(self.admin_site, row.identity, **getattr(row, "way_back", {}))
        return link(url, row.identity)


@admin.register(Lease)
class LeaseAdmin(LinksToIdentity):
    list_display = ("identity_page", "holder", "lease_state", "time_left", "fence")
    list_display_links = ("holder",)
    list_filter = (filters.StandingLeaseFilter, filters.RecordFilter)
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
    list_display = ("when", "identity_page", "what", "who", "fencing_token")
    list_filter = (filters.KindFilter, filters.RecentFilter)
    fields = (*list_display, "details")
    search_fields = ("identity", "actor", *SEARCHED_DETAILS)
    search_help_text = _("Searches identities, actors, holders, session ids and message ids.")
    ordering = ("-id",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        details = {name: KT(f"details__{name}") for name in SEARCHED_DETAILS}
        events: QuerySet[Any] = super().get_queryset(request).alias(**details)
        return events

    @admin.display(description=_("identity"), ordering="identity")
    def identity_page(self, row: Any) -> str:
        if row.kind in (AuditEvent.Kind.PREFIX_PAUSED, AuditEvent.Kind.PREFIX_RESUMED):
            return f"{row.identity}…"
        return super().identity_page(row)

    @admin.display(description=_("at"), ordering="at")
    def when(self, row: AuditEvent) -> str:
        return exactly(row.at)

    @admin.display(description=_("kind"), ordering="kind")
    def what(self, row: AuditEvent) -> Any:
        return EVENT_LABELS.get(row.kind, row.kind)

    @admin.display(description=_("actor"), ordering="actor")
    def who(self, row: AuditEvent) -> str | None:
        return who_did(row) or None
