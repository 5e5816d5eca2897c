"""The list of schedules, and Remove."""

from datetime import datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from continuity.admin import filters
from continuity.admin.base import AgentsListAdmin, may, read_store
from continuity.admin.confirmations import Confirmation, Refused
from continuity.admin.formats import ago_or_in, badge, link
from continuity.admin.identity_page import IdentityPage
from continuity.admin.lists import LinksToIdentity
from continuity.admin.pages import url_of
from continuity.fields import DatabaseNow
from continuity.models import CronSchedule
from continuity.protocol import validation
from continuity.store.maintenance.inbox_interventions import RemoveSchedule
from continuity.store.messages import schedules
from continuity.store.monitoring.backlog import LATE_AFTER


def next_tick(row: CronSchedule, now: datetime) -> str:
    words = ago_or_in(row.next_at, now)
    return badge(words, "bad") if now - row.next_at >= LATE_AFTER else words


class UnschedulePage(Confirmation, IdentityPage):
    name, permission, title = "unschedule", "remove_schedule", _("Remove a schedule")

    def question(self) -> dict[str, object]:
        # Read this first, so that any change while the page is built makes the page outdated.
        version = read_store(lambda txn: schedules.version_of(txn, self.identity, self._name))
        if (row := self.schedules.filter(name=self._name).first()) is None:
            raise Refused(gettext("There is no such schedule, or not any more."))
        return {"schedule": row, "seen": {"version": version}}

    def act(self) -> None:
        if not self.backend.run(RemoveSchedule(self.identity, self._name, self.number("version"))):
            raise Refused(gettext("The schedule has been changed or removed since you looked."))

    def done(self) -> str:
        return gettext("The schedule %s was removed.") % self._name

    @property
    def _name(self) -> str:
        return validation.key(self.request.GET.get("name"), "name")


@admin.register(CronSchedule)
class ScheduleAdmin(AgentsListAdmin, LinksToIdentity):
    list_display = ("name", "identity_page", "cron", "time_zone", "tick")
    list_display_links = None
    list_filter = (filters.TickFilter,)
    search_fields = ("identity", "name")
    search_help_text = _("Searches identities and names.")
    ordering = ("identity", "name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request).annotate(now=DatabaseNow())
        return rows

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*self.list_display, *["remove"] * may(request, UnschedulePage.permission)]

    @admin.display(description=_("time zone"), ordering="tz")
    def time_zone(self, row: CronSchedule) -> str:
        return str(row.tz)

    @admin.display(description=_("next tick"), ordering="next_at")
    def tick(self, row: Any) -> str:
        return next_tick(row, row.now)

    @admin.display(description=_("actions"))
    def remove(self, row: Any) -> str:
        url = url_of(self.admin_site, row.identity, "unschedule", name=row.name, **row.way_back)
        return link(url, gettext("Remove"))
