"""The list of all agents' messages."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from continuity.admin import filters
from continuity.admin.base import AgentsListAdmin, database_now, may
from continuity.admin.formats import ago
from continuity.admin.inbox import rows
from continuity.admin.inbox.retry_all import RetryAllPage, retriable
from continuity.admin.lists import LinksToIdentity
from continuity.admin.pages import list_url, url_of, way_back
from continuity.fields import DatabaseNow
from continuity.models import InboxMessage


@admin.register(InboxMessage)
class MessageAdmin(AgentsListAdmin, LinksToIdentity):
    list_display = ("message_page", "identity_page", "message_state", "sent", "due", "attempts")
    list_display_links = None
    list_filter = (filters.MessageStateFilter, filters.PrefixFilter)
    search_fields = ("identity", "message_id", "name")
    search_help_text = _("Searches identities, message ids and names.")
    ordering = ("identity", "number")
    pages = {"retry_all": RetryAllPage}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        messages: QuerySet[Any] = rows.kept(database_now()).annotate(now=DatabaseNow())
        return messages

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response: Any = super().changelist_view(request, extra_context)
        if (listing := getattr(response, "context_data", {}).get("cl")) is None:
            return response
        errors = rows.errors_of(request, [row for row in listing.result_list if row.attempts])
        for row in listing.result_list:
            row.error = errors.get(row.pk)
        if may(request, RetryAllPage.permission) and (count := retriable(listing.queryset).count()):
            url = list_url(self.admin_site, "inboxmessage", "retry_all", **way_back(self, request))
            response.context_data["tools"] = [(gettext("Retry all failed (%d)") % count, url)]
        return response

    @admin.display(description=_("message"), ordering="message_id")
    def message_page(self, row: Any) -> str:
        url = url_of(self.admin_site, row.identity, "message", id=row.message_id, **row.way_back)
        link = {"url": url, "id": row.message_id, "name": row.name, "error": row.error}
        return render_to_string("admin/continuity/message_link.html", link)

    @admin.display(description=_("state"), ordering="state")
    def message_state(self, row: Any) -> str:
        return rows.state_badge(row)

    @admin.display(description=_("sent"), ordering="sent_at")
    def sent(self, row: Any) -> str:
        return ago(row.sent_at, row.now)

    @admin.display(description=_("due"), ordering="due_at")
    def due(self, row: Any) -> str | None:
        return rows.due(row, row.now)
