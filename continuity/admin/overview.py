"""The page that answers "is anything wrong?". Each figure is the length of the list it links to."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import AgentsListAdmin, database_now, tell
from continuity.admin.formats import TROUBLE_AFTER, duration
from continuity.admin.identities import fences_and_mailboxes, without_jit
from continuity.admin.pages import frame, list_url
from continuity.concurrency.logs import logger
from continuity.models import (
    AuditEvent,
    ContinuityRecord,
    CronSchedule,
    InboxMessage,
    Overview,
    PausedPrefix,
)
from continuity.store.monitoring.backlog import FAILING_AFTER

AGENTS, EVENTS, MESSAGES = ContinuityRecord, AuditEvent, InboxMessage
Kind = AuditEvent.Kind


@dataclass(frozen=True)
class Figure:
    label: Any
    model: type[Model]
    filters: dict[str, str]
    meaning: Any = ""


TROUBLES = [
    Figure(
        _("Failing messages"),
        MESSAGES,
        {"state": "failing"},
        _("%(attempts)d attempts or more have failed, and later messages wait behind them."),
    ),
    Figure(
        _("Failed messages"),
        MESSAGES,
        {"state": "failed"},
        _("They have used all of their attempts."),
    ),
    Figure(
        _("Late messages"),
        MESSAGES,
        {"state": "late"},
        _("Due for %(time)s, and still waiting for their turn or their next attempt."),
    ),
    Figure(_("Paused prefixes"), PausedPrefix, {}, _("No turn begins under them.")),
    Figure(
        _("Late schedules"),
        CronSchedule,
        {"tick": "late"},
        _("A tick has been due for %(time)s, and no worker has sent it."),
    ),
    Figure(
        _("Held but idle"),
        AGENTS,
        {"lease": "live", "stale": str(TROUBLE_AFTER.seconds)},
        _("A worker renews the lease, and has written nothing for %(time)s."),
    ),
    Figure(
        _("Abandoned leases"),
        AGENTS,
        {"lease": "expired"},
        _("The lease ran out, and no worker has taken over."),
    ),
    Figure(
        _("Recent takeovers"),
        EVENTS,
        {"kind": Kind.LEASE_TAKEN_OVER, "within": "3600"},
        _("In the last hour. The earlier holder had died or stalled."),
    ),
    Figure(
        _("Recent refusals"),
        EVENTS,
        {"kind": Kind.WRITE_REFUSED, "within": "3600"},
        _("In the last hour. A superseded worker tried to write."),
    ),
]
TOTALS = [
    Figure(_("Agents"), AGENTS, {}),
    Figure(_("Live leases"), AGENTS, {"lease": "live"}),
    Figure(_("Agents with waiters"), AGENTS, {"backlog": "waiters"}),
    Figure(_("Due messages"), MESSAGES, {"state": "due"}),
    Figure(_("Running messages"), MESSAGES, {"state": "running"}),
    Figure(_("Retrying messages"), MESSAGES, {"state": "retrying"}),
    Figure(_("Timers"), MESSAGES, {"state": "timer"}),
]


@admin.register(Overview)
class OverviewAdmin(AgentsListAdmin):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        now = database_now()
        with without_jit():
            troubles = [self._shown(request, each, now) for each in TROUBLES]
            totals = [self._shown(request, each, now) for each in TOTALS]
        context = {
            **frame(self, request, _("Overview")),
            "troubles": troubles,
            "needing_a_look": sum(1 for each in troubles if each["count"]),
            "totals": totals,
        }
        return TemplateResponse(request, "admin/continuity/overview.html", context)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        """The admin's first page calls this, and has no other place for an app's own words."""
        page = request.resolver_match and request.resolver_match.url_name
        is_first = page in ("index", "app_list") and not hasattr(request, "continuity_was_checked")
        if is_first and self.has_view_permission(request):
            vars(request)["continuity_was_checked"] = True
            try:
                self._announce_troubles(request)
            except Exception:
                # The page belongs to the whole project, and has to open without our database.
                logger.exception("The admin's first page could not look for trouble.")
        return super().get_model_perms(request)

    def _announce_troubles(self, request: HttpRequest) -> None:
        now = database_now()
        with without_jit():
            figures = [self._shown(request, each, now) for each in TROUBLES]
        found = [(each["label"], each["count"]) for each in figures if each["count"]]
        if found:
            link = list_url(self.admin_site, "overview"), _("Agents need a look.")
            listed = format_html_join(", ", "{}: {}", found)
            notice = format_html('<a href="{}">{}</a> {}', *link, listed)
            tell(request, notice, messages.WARNING)

    def _shown(self, request: HttpRequest, figure: Figure, now: datetime) -> dict[str, object]:
        listing: Any = self.admin_site.get_model_admin(figure.model)
        conditions = [
            each.condition(figure.filters[each.parameter_name], now)
            for each in listing.list_filter
            if each.parameter_name in figure.filters
        ]
        tables: list[QuerySet[Any]] = [figure.model._default_manager.all()]
        if figure.model is PausedPrefix:
            tables = [listing.get_queryset(request)]
        if figure.model is AGENTS:
            tables = fences_and_mailboxes(now)
        url = list_url(self.admin_site, str(figure.model._meta.model_name), **figure.filters)
        return {
            "label": figure.label,
            "meaning": str(figure.meaning)
            % {"time": duration(TROUBLE_AFTER), "attempts": FAILING_AFTER},
            "count": sum(rows.filter(*conditions).count() for rows in tables),
            "url": listing.has_view_permission(request) and url,
        }
