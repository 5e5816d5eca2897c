"""An agent's page: its lease, waiters, inbox, schedules, versions, sessions and events."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from continuity.admin import actions, chart, inbox, reading
from continuity.admin.formats import EVENT_LABELS, ago, ago_or_in, in_utc
from continuity.admin.pages import SEE_CONTENT, IdentityPage
from continuity.admin.reading.versions import urls_of
from continuity.errors import ContinuityError
from continuity.models import AuditEvent, CronSchedule, SessionSnapshot, Waiter, activity
from continuity.models.messages import EXPIRING_STATES, IS_FAILED, IS_RUNNING
from continuity.protocol import validation
from continuity.protocol.operations import HistoryPage
from continuity.store.monitoring.backlog import NEXT_RUN_AT, due_at, retrying_at, timer_at

ROWS = 12
CHARTED_VERSIONS = 200


class AgentPage(IdentityPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        waiters = Waiter.objects.filter(activity.is_queued(self.lease.now), identity=self.identity)
        offered = actions.RevokePage, actions.ResetPage, actions.DeletePage
        return self.render(
            "agent",
            self.identity,
            record=self.record,
            held_since=in_utc(self.lease.held_since),
            adapter_rows=self.adapter_row_counts(),
            actions=[
                (action.name, action.title, self.url(action.name))
                for action in offered
                if action.is_offered(self)
            ],
            content_links=reading.links(self),
            waiters=self._paged("waiters", waiters.order_by("ticket"), list),
            inbox=self._inbox(),
            awaited=self.awaited_replies.count(),
            schedules=self._paged("schedules", self.schedules, self._schedule_rows),
            sessions=self._paged("sessions", self.sessions, self._session_rows),
            **self._versions(self._chosen_session()),
            **self._events(),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        raise PermissionDenied

    def failed(self, error: ContinuityError) -> HttpResponse:
        if self.request.GET:
            return super().failed(error)
        self.tell(error.detail, messages.ERROR)
        return HttpResponseRedirect(self._list_url)

    def _inbox(self) -> dict[str, dict[str, object]]:
        now = self.lease.now
        own = inbox.kept(now).filter(identity=self.identity)
        groups = {
            "failed": own.filter(IS_FAILED).order_by("-number"),
            "waiting": own.filter(IS_RUNNING | due_at(now)).order_by("state", "due_at", "number"),
            "timers": own.filter(timer_at(now) | retrying_at(now)).order_by(NEXT_RUN_AT, "number"),
            "ended": own.filter(state__in=EXPIRING_STATES).order_by("-number"),
        }
        describe = partial(inbox.describe, self)
        return {name: self._paged(name, rows, describe) for name, rows in groups.items()}

    def _schedule_rows(self, rows: Sequence[CronSchedule]) -> list[tuple[CronSchedule, str]]:
        return [(row, ago_or_in(row.next_at, self.lease.now)) for row in rows]

    def _chosen_session(self) -> str | None:
        sessions = self.sessions
        if "session" in self.request.GET:
            sessions = sessions.filter(pk=validation.key(self.request.GET["session"], "session"))
        elif self.record:
            return self.record.session_id
        return sessions.values_list("pk", flat=True).first()

    def _versions(self, session_id: str | None) -> dict[str, object]:
        below = self.number("below") if "below" in self.request.GET else None
        if (current := SessionSnapshot.objects.filter(pk=session_id).first()) is None:
            return {"session_id": session_id, "is_elsewhere": "session" in self.request.GET}

        def page_below(entry: int) -> str:
            is_first = entry > current.entry
            return self._link("versions", session=session_id, below=None if is_first else entry)

        def changes_url(entry: int) -> str | None:
            if entry <= current.oldest_entry or not self.may(SEE_CONTENT):
                return None
            earlier = {"old_session": session_id, "old_entry": entry - 1}
            return self.url("compare", session=session_id, entry=entry, **earlier)

        entries = self.backend.run(HistoryPage(current.pk, below, CHARTED_VERSIONS)).items
        return {
            "session_id": session_id,
            "chart": chart.of_sizes(
                entries, lambda each: changes_url(each.entry) or page_below(each.entry + 1)
            ),
            "versions": [
                {
                    **vars(each),
                    "saved": ago(each.saved_at, self.lease.now),
                    "is_current": each.entry == current.entry,
                    "compare": changes_url(each.entry),
                    **urls_of(self, current.pk, each.entry),
                }
                for each in entries[:ROWS]
            ],
            "oldest_entry": current.oldest_entry,
            "newest_versions": page_below(current.entry + 1),
            "newer_versions": below and below <= current.entry and page_below(below + ROWS),
            "older_versions": len(entries) > ROWS and page_below(entries[ROWS - 1].entry),
        }

    def _session_rows(self, rows: Sequence[SessionSnapshot]) -> list[dict[str, object]]:
        return [
            {
                "snapshot": row,
                "kept": row.entry - row.oldest_entry + 1,
                "saved": ago(row.saved_at, self.lease.now),
                "url": self._link("versions", session=row.session_id, below=None),
            }
            for row in rows
        ]

    def _events(self) -> dict[str, object]:
        events = AuditEvent.objects.filter(identity=self.identity)
        counts = dict(events.values_list("kind").annotate(Count("pk")).order_by("kind"))
        if (chosen := self.request.GET.get("kind")) in counts:
            events = events.filter(kind=chosen)
        return {
            "events": self._paged("events", events.order_by("-pk"), self._event_rows),
            "all_events": chosen in counts and self._link("events", kind=None, events=None),
            "kinds": [
                (
                    EVENT_LABELS.get(kind, kind),
                    count,
                    kind != chosen and self._link("events", kind=kind, events=None),
                )
                for kind, count in counts.items()
            ],
        }

    def _event_rows(self, rows: Sequence[AuditEvent]) -> list[dict[str, object]]:
        return [
            {
                "event": row,
                "label": EVENT_LABELS.get(row.kind, row.kind),
                "when": ago(row.at, self.lease.now),
                "details": [
                    (name, value)
                    for name, value in sorted(row.details.items())
                    if value is not None and (name, value) != ("holder", row.actor)
                ],
            }
            for row in rows
        ]

    def _paged(
        self, name: str, rows: QuerySet[Any], describe: Callable[[list[Any]], object]
    ) -> dict[str, object]:
        page = Paginator(rows, ROWS).get_page(self.request.GET.get(name))
        return {
            "rows": page.paginator.count and describe(list(page)),
            "count": page.paginator.count,
            "start": page.start_index(),
            "previous": page.has_previous() and self._link(name, **{name: page.number - 1}),
            "next": page.has_next() and self._link(name, **{name: page.number + 1}),
        }

    def _link(self, anchor: str, **changes: object) -> str:
        """This page's URL with the given parameters changed. A value of None removes one."""
        query = self.request.GET.copy()
        for name, value in changes.items():
            query.setlist(name, [] if value is None else [str(value)])
        return f"{self.url()}?{query.urlencode()}#{anchor}"
