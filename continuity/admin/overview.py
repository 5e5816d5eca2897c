"""The record page: an identity's lease, sessions, versions and events."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from continuity.admin import actions
from continuity.admin.chart import size_over_time
from continuity.admin.formats import ago
from continuity.admin.pages import SEE_CONTENT, Page
from continuity.errors import ContinuityError
from continuity.models import AuditEvent, SessionSnapshot
from continuity.protocol import validation
from continuity.protocol.operations import HistoryPage
from continuity.types import HistoryEntry

ROWS = 12
CHARTED_VERSIONS = 200
KINDS = dict(AuditEvent.Kind.choices)


class OverviewPage(Page):
    def get(self, request: HttpRequest) -> HttpResponse:
        sessions = SessionSnapshot.objects.filter(identity=self.identity)
        sessions = sessions.order_by("-generation", "-checkpoint_version", "pk")
        events = AuditEvent.objects.filter(identity=self.identity).order_by("-pk")
        offered = {"revoke": actions.Revoke, "reset": actions.Reset, "delete": actions.Delete}
        return self.render(
            "record",
            self.identity,
            record=self.record,
            is_kept_by_adapter=self.is_kept_by_adapter,
            actions=[
                (name, action.title, self.url(name))
                for name, action in offered.items()
                if action.is_offered(self)
            ],
            sessions=self._paged("sessions", sessions, self._session_row),
            events=self._paged("events", events, self._event_row),
            **self._versions(self._chosen(sessions)),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        raise PermissionDenied

    def failed(self, error: ContinuityError) -> HttpResponse:
        if self.request.GET:
            return super().failed(error)
        self.tell(error.detail, messages.ERROR)
        return HttpResponseRedirect(self._list_url)

    def _chosen(self, sessions: QuerySet[SessionSnapshot]) -> str | None:
        if "session" in self.request.GET:
            sessions = sessions.filter(pk=validation.key(self.request.GET["session"], "session"))
        elif self.record:
            return self.record.session_id
        return sessions.values_list("pk", flat=True).first()

    def _versions(self, session_id: str | None) -> dict[str, object]:
        below = self.number("below") if "below" in self.request.GET else None
        entries: list[HistoryEntry] = []
        if session_id:
            entries = self.backend.run(HistoryPage(session_id, below, CHARTED_VERSIONS)).items
        restorable = actions.Restore.is_offered(self)
        return {
            "session_id": session_id,
            "chart": size_over_time(entries),
            "versions": [
                {
                    **vars(each),
                    "saved": ago(each.saved_at, self.lease.now),
                    "is_current": below is None and each is entries[0],
                    **self._links(each, each is not entries[-1], restorable),
                }
                for each in entries[:ROWS]
            ],
            "newer_versions": below is not None and self.url(session=session_id),
            "older_versions": len(entries) > ROWS
            and self.url(session=session_id, below=entries[ROWS - 1].entry) + "#versions",
        }

    def _links(self, version: HistoryEntry, has_earlier: bool, restorable: bool) -> dict[str, str]:
        which = {"session": version.session_id, "entry": version.entry}
        links = {"restore": self.url("restore", **which)} if restorable else {}
        if self.may(SEE_CONTENT):
            links |= {page: self.url(page, **which) for page in ("version", "download")}
            if has_earlier:
                earlier = {"old_session": version.session_id, "old_entry": version.entry - 1}
                links["compare"] = self.url("compare", **which, **earlier)
        return links

    def _session_row(self, row: SessionSnapshot) -> dict[str, object]:
        return {
            "snapshot": row,
            "kept": row.entry - row.oldest_entry + 1,
            "saved": ago(row.saved_at, self.lease.now),
            "url": self.url(session=row.session_id),
        }

    def _event_row(self, row: AuditEvent) -> dict[str, object]:
        return {
            "event": row,
            "label": KINDS.get(row.kind, row.kind),
            "when": ago(row.at, self.lease.now),
            "details": [
                (name, value)
                for name, value in sorted(row.details.items())
                if value is not None and (name, value) != ("holder", row.actor)
            ],
        }

    def _paged(self, name: str, rows: QuerySet[Any], describe: Any) -> dict[str, object]:
        def link(number: int) -> str:
            query: dict[str, Any] = self.request.GET.dict() | {name: str(number)}
            kept = {each: query[each] for each in ("session", "below", name) if each in query}
            return f"{self.url('change', **kept)}#{name}"

        page = Paginator(rows, ROWS).get_page(self.request.GET.get(name))
        return {
            "rows": [describe(row) for row in page],
            "newer": page.has_previous() and link(page.number - 1),
            "older": page.has_next() and link(page.number + 1),
        }
