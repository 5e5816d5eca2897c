"""An agent's page: its lease, waiters, inbox, schedules, versions, sessions and events."""

from collections.abc import Sequence
from functools import partial

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from continuity.admin import actions, chart, reading
from continuity.admin.formats import EVENT_LABELS, ago, exactly, in_utc, who_did
from continuity.admin.identity_page import IdentityPage
from continuity.admin.inbox import pauses, schedules
from continuity.admin.inbox import rows as message_rows
from continuity.admin.pages import ROWS
from continuity.admin.reading.versions import changes_url, urls_of
from continuity.errors import ContinuityError
from continuity.models import AuditEvent, CronSchedule, SessionSnapshot, Waiter, activity
from continuity.models.events import ACQUISITIONS
from continuity.models.messages import EXPIRING_STATES, IS_FAILED, IS_RUNNING
from continuity.protocol import validation
from continuity.protocol.operations import HistoryPage
from continuity.store.monitoring.backlog import NEXT_RUN_AT, due_at, retrying_at, timer_at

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
            waiters=self.paged("waiters", waiters.order_by("ticket"), list),
            pauses=pauses.covering(self),
            inbox=self._inbox(),
            awaited=self.awaited_replies.count(),
            schedules=self.paged("schedules", self.schedules, self._schedule_rows),
            sessions=self.paged("sessions", self.sessions, self._session_rows),
            **self._versions(self._chosen_session()),
            **self._events(),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        raise PermissionDenied

    def failed(self, error: ContinuityError) -> HttpResponse:
        if self.request.GET:
            return super().failed(error)
        self.tell(error.detail, messages.ERROR)
        return HttpResponseRedirect(self.list_link[1])

    def trail(self) -> list[tuple[str, str]]:
        return [self.list_link]

    def _inbox(self) -> dict[str, dict[str, object]]:
        now = self.lease.now
        own = message_rows.kept(now).filter(identity=self.identity)
        groups = {
            "failed": own.filter(IS_FAILED).order_by("-number"),
            "waiting": own.filter(IS_RUNNING | due_at(now)).order_by("state", "due_at", "number"),
            "timers": own.filter(timer_at(now) | retrying_at(now)).order_by(NEXT_RUN_AT, "number"),
            "ended": own.filter(state__in=EXPIRING_STATES).order_by("-number"),
        }
        describe = partial(message_rows.describe, self)
        return {name: self.paged(name, rows, describe) for name, rows in groups.items()}

    def _schedule_rows(self, rows: Sequence[CronSchedule]) -> list[dict[str, object]]:
        may_remove = self.may(schedules.UnschedulePage.permission)
        return [
            {
                "schedule": row,
                "next_tick": schedules.next_tick(row, self.lease.now),
                "remove": may_remove and self.url("unschedule", name=row.name),
            }
            for row in rows
        ]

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
            return self.link("versions", session=session_id, below=None if is_first else entry)

        changes = partial(changes_url, self, current)
        entries = self.backend.run(HistoryPage(current.pk, below, CHARTED_VERSIONS)).items
        return {
            "session_id": session_id,
            "chart": chart.of_sizes(
                entries, lambda each: changes(each.entry) or page_below(each.entry + 1)
            ),
            "versions": [
                {
                    **vars(each),
                    "saved": ago(each.saved_at, self.lease.now),
                    "is_current": each.entry == current.entry,
                    "compare": changes(each.entry),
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
                "url": self.link("versions", session=row.session_id, below=None),
            }
            for row in rows
        ]

    def _events(self) -> dict[str, object]:
        events = AuditEvent.objects.filter(identity=self.identity)
        counts = dict(events.values_list("kind").annotate(Count("pk")).order_by("kind"))
        if (chosen := self.request.GET.get("kind")) in counts:
            events = events.filter(kind=chosen)
        return {
            "events": self.paged("events", events.order_by("-pk"), self._event_rows),
            "all_events": chosen in counts and self.link("events", kind=None, events=None),
            "kinds": [
                (
                    EVENT_LABELS.get(kind, kind),
                    count,
                    kind != chosen and self.link("events", kind=kind, events=None),
                )
                for kind, count in counts.items()
            ],
        }

    def _event_rows(self, rows: Sequence[AuditEvent]) -> list[dict[str, object]]:
        grants = AuditEvent.objects.filter(identity=self.identity, kind__in=ACQUISITIONS)
        granted = grants.filter(fencing_token__in=[row.fencing_token for row in rows])
        holders = {each.fencing_token: each.details.get("holder") for each in granted}
        return [
            {
                "event": row,
                "label": EVENT_LABELS.get(row.kind, row.kind),
                "when": exactly(row.at),
                "who": who_did(row, holders.get(row.fencing_token)),
                "details": self._details(row),
            }
            for row in rows
        ]

    def _details(self, event: AuditEvent) -> list[tuple[str, object, object]]:
        """Each name, value and link. Only a revocation's holder is not the one who acted."""
        hidden = ["confirmation", *["holder"] * (event.kind != AuditEvent.Kind.LEASE_REVOKED)]
        return [
            (name, value, name == "message_id" and self.url("message", id=value))
            for name, value in sorted(event.details.items())
            if value is not None and name not in hidden
        ]
