"""The base of every page that is not one of Django's lists."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import django
from django.contrib import admin, messages
from django.contrib.admin.utils import quote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.encoding import escape_uri_path
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views import View

from continuity.admin.base import SEE_AGENTS, may, tell
from continuity.db.transactions import Actor
from continuity.errors import ContinuityError
from continuity.models import AuditEvent, ContinuityRecord, CronSchedule, InboxMessage
from continuity.protocol import validation
from continuity.store.backend import StoreBackend

SEE_CONTENT = "view_snapshot_content"
ROWS = 12
# These parameters go from page to page, so that the breadcrumb leads back to the same rows.
FROM_LIST, LIST_FILTERS = "_list", "_changelist_filters"
LISTS = {each._meta.model_name: each for each in (InboxMessage, CronSchedule, AuditEvent)}


def list_url(site: admin.AdminSite, model: str, page: str = "changelist", /, **query: Any) -> str:
    """Of a list, or of one of its own pages."""
    return reverse(f"admin:continuity_{model}_{page}", current_app=site.name, query=query)


def url_of(site: admin.AdminSite, identity: str, page: str = "change", **query: Any) -> str:
    name = f"admin:continuity_continuityrecord_{page}"
    return reverse(name, args=[quote(identity)], current_app=site.name, query=query)


def way_back(model_admin: Any, request: HttpRequest) -> dict[str, str]:
    """The parameters for a link from a list. Django adds its own to the links of Agents."""
    name = model_admin.opts.model_name
    is_filtered = name in LISTS and request.GET
    return {FROM_LIST: name, LIST_FILTERS: request.GET.urlencode()} if is_filtered else {}


def frame(
    model_admin: Any, request: Any, title: object, *trail: tuple[str, str]
) -> dict[str, object]:
    """The context that page.html needs. `trail` has the breadcrumbs after the app's."""
    opts, site = model_admin.opts, model_admin.admin_site
    request.current_app = site.name
    home = reverse("admin:index", current_app=site.name)
    app = reverse("admin:app_list", args=[opts.app_label], current_app=site.name)
    return {
        **site.each_context(request),
        "opts": opts,
        "title": title,
        "breadcrumbs": [(_("Home"), home), (opts.app_config.verbose_name, app), *trail],
        "breadcrumbs_are_a_list": django.VERSION >= (6, 1),
    }


class Page(View):
    model_admin: Any = None
    permission = SEE_AGENTS

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (self.model_admin.has_view_permission(request) and self.may(self.permission)):
            raise PermissionDenied
        try:
            return self.open(**kwargs) or super().dispatch(request)
        except ContinuityError as error:
            return self.failed(error)

    def open(self, **path: str) -> HttpResponse | None:
        """Reads what the page is about. Returns a response if there is no such thing."""
        return None

    def failed(self, error: ContinuityError) -> HttpResponse:
        self.tell(error.detail, messages.ERROR)
        return HttpResponseRedirect(self.back_url)

    @property
    def site(self) -> admin.AdminSite:
        site: admin.AdminSite = self.model_admin.admin_site
        return site

    @property
    def actor(self) -> Actor:
        return Actor.of_user(self.request.user, is_operator=True)

    @cached_property
    def backend(self) -> StoreBackend:
        """With full access, because the admin's permissions decide here, and not grants."""
        return StoreBackend(actor=self.actor)

    @property
    def way_back(self) -> dict[str, str]:
        return {k: v for k in (FROM_LIST, LIST_FILTERS) if (v := self.request.GET.get(k))}

    @property
    def list_link(self) -> tuple[str, str]:
        """The list from which the operator came, as it was filtered."""
        model = self.model_admin.model
        if model is ContinuityRecord:
            model = LISTS.get(self.way_back.get(FROM_LIST), model)
        filters = QueryDict(self.way_back.get(LIST_FILTERS)).dict()
        url = list_url(self.site, model._meta.model_name, "changelist", **filters)
        return str(capfirst(model._meta.verbose_name_plural)), url

    @property
    def back_url(self) -> str:
        """Where the operator goes after an action or an error."""
        return self.list_link[1]

    def may(self, permission: str) -> bool:
        return may(self.request, permission)

    def tell(self, message: str, level: int = messages.SUCCESS) -> None:
        tell(self.request, message, level)

    def number(self, name: str, default: int | None = None) -> int:
        """A parameter of the form or query. Without a default, the parameter is required."""
        given = (self.request.POST or self.request.GET).get(name, default)
        return validation.number(validation.integer_or_text(str(given)), name)

    def paged(
        self, name: str, rows: QuerySet[Any], describe: Callable[[list[Any]], object]
    ) -> dict[str, object]:
        page = Paginator(rows, ROWS).get_page(self.request.GET.get(name))
        return {
            "rows": page.paginator.count and describe(list(page)),
            "count": page.paginator.count,
            "start": page.start_index(),
            "previous": page.has_previous() and self.link(name, **{name: page.number - 1}),
            "next": page.has_next() and self.link(name, **{name: page.number + 1}),
        }

    def link(self, anchor: str, **changes: object) -> str:
        """This page's URL with the given parameters changed. A value of None removes one."""
        query = self.request.GET.copy()
        for name, value in changes.items():
            query.setlist(name, [] if value is None else [str(value)])
        return f"{escape_uri_path(self.request.path)}?{query.urlencode()}#{anchor}"

    def render(self, template: str, title: str, **context: object) -> TemplateResponse:
        shared = frame(self.model_admin, self.request, title, *self.trail())
        shared |= {"back_url": self.back_url, "way_back": self.way_back}
        return TemplateResponse(self.request, f"admin/continuity/{template}.html", shared | context)

    def trail(self) -> list[tuple[str, str]]:
        return [self.list_link]
