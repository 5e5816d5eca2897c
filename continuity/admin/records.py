"""The list of records, and the routes to each identity's pages."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from continuity.admin import actions, filters, overview, reading
from continuity.admin.base import ReadOnlyAdmin, containing, database_now, search_words
from continuity.admin.formats import LeaseStatus, ago
from continuity.admin.pages import Page, url_of
from continuity.models import ContinuityRecord, Fence, SessionSnapshot
from continuity.models.liveness import STANDING

PAGES: dict[str, type[Page]] = {
    "change": overview.OverviewPage,
    "revoke": actions.Revoke,
    "restore": actions.Restore,
    "reset": actions.Reset,
    "delete": actions.Delete,
}
MOST_UNBOUND_SHOWN = 10


class RecordList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        """Fetches a page's details afterwards: subqueries would also run for each skipped row."""
        super().get_results(request)
        rows = list(self.result_list)
        fences = Fence.objects.in_bulk([row.identity for row in rows])
        snapshots = SessionSnapshot.objects.in_bulk([row.session_id for row in rows])
        now = database_now()
        for row in rows:
            row.lease = LeaseStatus(fences.get(row.identity) or Fence(holder=""), now)
            row.snapshot = snapshots.get(row.session_id)
        self.unbound = [
            (identity, url_of(self.model_admin.admin_site, identity))
            for identity in self._matches_without_a_record()
        ]

    def _matches_without_a_record(self) -> list[str]:
        if not (words := search_words(self.query)):
            return []
        has_snapshot = Exists(SessionSnapshot.objects.filter(identity=OuterRef("pk")))
        has_record = Exists(ContinuityRecord.objects.filter(pk=OuterRef("pk")))
        unbound = Fence.objects.filter(~has_record).filter(STANDING | Q(has_snapshot))
        found = unbound.filter(containing(words, ["identity", "holder"])).order_by("pk")
        return list(found.values_list("pk", flat=True)[:MOST_UNBOUND_SHOWN])


@admin.register(ContinuityRecord)
class RecordAdmin(ReadOnlyAdmin):
    change_list_template = "admin/continuity/records.html"
    list_display = (
        "identity",
        "holder",
        "lease_state",
        "time_left",
        "generation",
        "version",
        "size",
        "last_save",
    )
    list_filter = (filters.LeaseStateFilter, filters.StalenessFilter)
    search_fields = ("identity", "session_id", "agent_runtime_id", "holder")
    search_help_text = _("Searches identities, session ids, runtime ids and holders.")
    ordering = ("identity",)

    def get_urls(self) -> list[URLPattern]:
        def route(name: str, page: type[Page]) -> URLPattern:
            view = self.admin_site.admin_view(page.as_view(model_admin=self))
            return path(
                f"<str:object_id>/{name}/", view, name=f"continuity_continuityrecord_{name}"
            )

        listing = [each for each in super().get_urls() if not each.pattern.converters]
        return [*listing, *(route(name, page) for name, page in (PAGES | reading.PAGES).items())]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return RecordList

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """alias() adds a subquery to the SQL only if a search or an ordering uses it."""
        fence = Fence.objects.filter(pk=OuterRef("identity"))
        snapshot = SessionSnapshot.objects.filter(pk=OuterRef("session_id"))
        columns = {name: Subquery(fence.values(name)) for name in ("holder", "expires_at")}
        columns |= {name: Subquery(snapshot.values(name)) for name in ("size", "saved_at")}
        records: QuerySet[Any] = super().get_queryset(request).alias(**columns)
        return records

    @admin.display(description=_("holder"), ordering="holder")
    def holder(self, row: Any) -> str | None:
        return row.lease.row.holder or None

    @admin.display(description=_("lease"), ordering="expires_at")
    def lease_state(self, row: Any) -> Any:
        return row.lease.badge

    @admin.display(description=_("time left"), ordering="expires_at")
    def time_left(self, row: Any) -> Any:
        return row.lease.time_left

    @admin.display(description=_("version"), ordering="checkpoint_version")
    def version(self, row: ContinuityRecord) -> int:
        return row.checkpoint_version

    @admin.display(description=_("size"), ordering="size")
    def size(self, row: Any) -> str | None:
        return filesizeformat(row.snapshot.size) if row.snapshot else None

    @admin.display(description=_("last save"), ordering="saved_at")
    def last_save(self, row: Any) -> str | None:
        return ago(row.snapshot.saved_at, row.lease.now) if row.snapshot else None
