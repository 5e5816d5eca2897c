"""The list of agents, and the routes to each identity's pages."""

from collections import ChainMap
from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.http import HttpRequest
from django.template.defaultfilters import filesizeformat
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from continuity.admin import actions, agent, filters, reading
from continuity.admin.base import AgentsListAdmin, containing
from continuity.admin.formats import badge, counted, short_holder
from continuity.admin.identities import AgentList
from continuity.admin.identity_page import IdentityPage
from continuity.admin.inbox import actions as message_actions
from continuity.admin.inbox import message, schedules
from continuity.models import AuditEvent, ContinuityRecord, SessionOwner, SessionSnapshot
from continuity.models.events import ACQUISITIONS

PAGES: dict[str, type[IdentityPage]] = {
    "change": agent.AgentPage,
    "revoke": actions.RevokePage,
    "restore": actions.RestorePage,
    "reset": actions.ResetPage,
    "delete": actions.DeletePage,
    "message": message.MessagePage,
    "retry": message_actions.RetryPage,
    "stop": message_actions.StopPage,
    "cancel": message_actions.CancelPage,
    "unschedule": schedules.UnschedulePage,
}


@admin.register(ContinuityRecord)
class RecordAdmin(AgentsListAdmin):
    list_display = ("identity", "lease", "held_for", "idle_for", "last_write", "stored", "inbox")
    list_filter = (
        filters.LeaseStateFilter,
        filters.IdleFilter,
        filters.BacklogFilter,
        filters.RecordFilter,
    )
    search_fields = ("identity",)
    search_help_text = _("Searches identities, runtime ids, and all holders and session ids.")
    ordering = ("identity",)
    # A view of both, because adapters add their pages later.
    pages = ChainMap[str, type[IdentityPage]](PAGES, reading.PAGES)
    route = "<str:object_id>/{}/"

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return AgentList

    def matching(self, word: str) -> Q:
        is_hidden = Exists(QuerySet(SessionSnapshot).filter(pk=OuterRef("pk"), hidden=True))
        sessions = SessionOwner.objects.filter(containing(word, "session_id"), ~is_hidden)
        runtimes = ContinuityRecord.objects.filter(containing(word, "agent_runtime_id"))
        grants = AuditEvent.objects.filter(kind__in=ACQUISITIONS).alias(
            holder=KT("details__holder")
        )
        return (
            containing(word, "identity", "holder")
            | Q(identity__in=grants.filter(containing(word, "holder")).values("identity"))
            | Q(identity__in=sessions.values("identity"))
            | Q(identity__in=runtimes.values("identity"))
        )

    @admin.display(description=_("lease"), ordering="expires_at")
    def lease(self, row: Any) -> str:
        time = row.lease.time_left or ""
        return format_html(
            '<div>{} <span class="quiet">{}</span> <div title="{}">{}</div></div>',
            row.lease.badge,
            gettext("%s left") % time if row.lease.state == "live" else time,
            row.holder,
            short_holder(row.holder),
        )

    @admin.display(description=_("held for"), ordering="-held_since")
    def held_for(self, row: Any) -> Any:
        return row.lease.held_for

    @admin.display(description=_("idle for"), ordering="-idle_since")
    def idle_for(self, row: Any) -> Any:
        return row.lease.idle_for

    @admin.display(description=_("last write"), ordering="last_wrote")
    def last_write(self, row: Any) -> Any:
        return row.lease.last_write

    @admin.display(description=_("stored"), ordering="size")
    def stored(self, row: Any) -> str | None:
        lines = []
        if row.in_adapter:
            lines = [counted(*row.in_adapter)]
        elif row.unbound:
            lines = [counted(SessionSnapshot, row.unbound["sessions"]), gettext("no record")]
        elif row.snapshot:
            version = gettext("version %d") % row.record.checkpoint_version
            lines = [version, filesizeformat(row.snapshot.size)]
        if row.record and row.record.generation:
            lines.append(gettext("generation %d") % row.record.generation)
        return _stacked(lines)

    @admin.display(description=_("inbox"))
    def inbox(self, row: Any) -> str | None:
        if not row.inbox:
            return None
        names = "due", "retrying", "timers", "failing", "failed"
        due, retrying, timers, failing, failed = (row.inbox[name] for name in names)
        lines = [
            due and gettext("%d due") % due,
            retrying and gettext("%d retrying") % retrying,
            timers and ngettext("%d timer", "%d timers", timers) % timers,
            failing and badge(gettext("%d failing") % failing, "bad"),
            failed and badge(gettext("%d failed") % failed, "bad"),
        ]
        return _stacked([each for each in lines if each])


def _stacked(lines: list[str]) -> str | None:
    stack = format_html_join(" ", "<span>{}</span>", zip(lines))
    return format_html('<div class="continuity-stack">{}</div>', stack) if lines else None
