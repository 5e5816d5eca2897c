"""The list of paused prefixes, and Pause and Resume."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import AgentsListAdmin, database_now, may, warn_of_wildcard
from continuity.admin.confirmations import Confirmation, Refused
from continuity.admin.formats import ago_or_in, duration, link, prefix_name
from continuity.admin.identity_page import IdentityPage
from continuity.admin.pages import list_url
from continuity.fields import DatabaseNow
from continuity.models import InboxMessage, PausedPrefix
from continuity.models.prefixes import paused_at
from continuity.protocol import validation
from continuity.protocol.pauses import PausePrefix
from continuity.store.maintenance.inbox_interventions import ChangePause, kind_of
from continuity.types import PENDING_STATES, PauseInfo

PERMISSION = "pause_prefix"
# In seconds. 0 lasts until the prefix is resumed.
DURATIONS = {
    0: _("until it is resumed"),
    600: _("for 10 minutes"),
    3600: _("for an hour"),
    86400: _("for a day"),
}


def covering(page: IdentityPage) -> list[dict[str, object]]:
    """The pauses that hold back this identity's turns."""
    starts = [page.identity[:end] for end in range(len(page.identity) + 1)]
    found = PausedPrefix.objects.filter(paused_at(page.lease.now), pk__in=starts).order_by("pk")
    return [
        {
            "prefix": prefix_name(each.prefix),
            "ends": each.until and ago_or_in(each.until, page.lease.now),
            "resume": page.may(PERMISSION) and _resume_url(page.site, each.prefix),
        }
        for each in found
    ]


def _resume_url(site: admin.AdminSite, prefix: str) -> str:
    return list_url(site, "pausedprefix", "resume", prefix=prefix)


class PrefixAction(Confirmation):
    permission = PERMISSION

    @property
    def prefix(self) -> str:
        return validation.prefix(self.request.GET.get("prefix"))

    def question(self) -> dict[str, object]:
        now = database_now()
        row = PausedPrefix.objects.filter(paused_at(now), pk=self.prefix).first()
        under = InboxMessage.objects.filter(identity__has_prefix=self.prefix)
        pending = under.filter(state__in=PENDING_STATES).values_list("state")
        return {
            "prefix": prefix_name(self.prefix),
            "pause": row and {"ends": row.until and ago_or_in(row.until, now)},
            "pending": dict(pending.annotate(Count("pk")).order_by()),
            "seen": {"seen": kind_of(PauseInfo(row.prefix, row.until) if row else None)},
        }

    def change(self, new: PausePrefix | None) -> None:
        if not self.backend.run(ChangePause(self.prefix, self.request.POST.get("seen", ""), new)):
            raise Refused(gettext("The prefix has been paused or resumed since you looked."))


class PausePage(PrefixAction):
    name, title = "pause", _("Pause a prefix")

    def question(self) -> dict[str, object]:
        if "prefix" not in self.request.GET:
            return {"durations": DURATIONS}
        warn_of_wildcard(self.request, self.prefix)
        return super().question() | {
            "lasts": self._seconds and duration(timedelta(seconds=self._seconds))
        }

    def act(self) -> None:
        self.change(PausePrefix(self.prefix, self._seconds * 1000 or None))

    def done(self) -> str:
        return gettext("The prefix %s is paused.") % prefix_name(self.prefix)

    @property
    def _seconds(self) -> int:
        given = validation.integer_or_text(self.request.GET.get("seconds", "0"))
        return validation.number(given, "seconds", highest=validation.MAX_DELAY_MS // 1000)


class ResumePage(PrefixAction):
    name, title = "resume", _("Resume a prefix")

    def question(self) -> dict[str, object]:
        if not (context := super().question())["pause"]:
            raise Refused(gettext("That prefix is not paused."))
        return context

    def act(self) -> None:
        self.change(None)

    def done(self) -> str:
        return gettext("The pause of %s has ended.") % prefix_name(self.prefix)


@admin.register(PausedPrefix)
class PauseAdmin(AgentsListAdmin):
    list_display = ("messages_under", "ends")
    list_display_links = None
    search_fields = ("prefix",)
    ordering = ("prefix",)
    pages = {"pause": PausePage, "resume": ResumePage}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        live: QuerySet[Any] = PausedPrefix.objects.annotate(now=DatabaseNow())
        return live.filter(paused_at(database_now()))

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*self.list_display, *["resume"] * may(request, PERMISSION)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        url = list_url(self.admin_site, "pausedprefix", "pause")
        tools = [(PausePage.title, url)] * may(request, PERMISSION)
        return super().changelist_view(request, {"tools": tools, **(extra_context or {})})

    @admin.display(description=_("prefix"), ordering="prefix")
    def messages_under(self, row: Any) -> str:
        query = {"prefix": row.prefix} if row.prefix else {}
        url = list_url(self.admin_site, "inboxmessage", state="due", **query)
        return link(url, prefix_name(row.prefix))

    @admin.display(description=_("ends"), ordering="until")
    def ends(self, row: Any) -> str:
        return ago_or_in(row.until, row.now) if row.until else gettext("when it is resumed")

    @admin.display(description=_("actions"))
    def resume(self, row: Any) -> str:
        url = _resume_url(self.admin_site, row.prefix)
        return link(url, gettext("Resume"))
