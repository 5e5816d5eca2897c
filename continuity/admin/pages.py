"""What the pages about one identity share."""

from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import django
from django.contrib import admin, messages
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views import View

from continuity.admin.base import database_now
from continuity.admin.formats import LeaseStatus
from continuity.db.routing import store_alias
from continuity.db.transactions import Actor, Database
from continuity.errors import ContinuityError, InvalidRequest, NotFound
from continuity.models import ContinuityRecord, Fence
from continuity.protocol import validation
from continuity.protocol.operations import Load
from continuity.store.backend import StoreBackend
from continuity.store.storage import adapter_tables
from continuity.types import Snapshot

SEE_CONTENT = "view_snapshot_content"


def url_of(site: admin.AdminSite, identity: str, page: str = "change", **query: object) -> str:
    name = f"admin:continuity_continuityrecord_{page}"
    url = reverse(name, args=[quote(identity)], current_app=site.name)
    return f"{url}?{urlencode(query)}" if query else url


class Page(View):
    model_admin: Any = None
    permission = "view_continuityrecord"

    identity: str
    lease: LeaseStatus

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (self.model_admin.has_view_permission(request) and self.may(self.permission)):
            raise PermissionDenied
        self.identity = unquote(kwargs["object_id"])
        try:
            fence = Fence.objects.get(pk=validation.key(self.identity, "identity"))
        except (InvalidRequest, Fence.DoesNotExist):
            self.tell(_("The store has never seen that identity."), messages.WARNING)
            return HttpResponseRedirect(self._list_url)
        self.lease = LeaseStatus(fence, database_now())
        try:
            return super().dispatch(request)
        except ContinuityError as error:
            return self.failed(error)

    def failed(self, error: ContinuityError) -> HttpResponse:
        self.tell(error.detail, messages.ERROR)
        return HttpResponseRedirect(self.url())

    @cached_property
    def backend(self) -> StoreBackend:
        """With full access, because the admin's permissions decide here, and not grants."""
        return StoreBackend(actor=Actor.of_user(self.request.user, is_operator=True))

    @cached_property
    def record(self) -> ContinuityRecord | None:
        return ContinuityRecord.objects.filter(pk=self.identity).first()

    @cached_property
    def is_kept_by_adapter(self) -> bool:
        return Database(store_alias()).read(
            lambda txn: adapter_tables.keeps_rows_of(txn, self.identity)
        )

    def may(self, permission: str) -> bool:
        user: Any = self.request.user
        return bool(user.has_perm(f"continuity.{permission}"))

    def tell(self, message: str, level: int = messages.SUCCESS) -> None:
        self.model_admin.message_user(self.request, message, level)

    def url(self, page: str = "change", **query: object) -> str:
        return url_of(self.model_admin.admin_site, self.identity, page, **query)

    def number(self, name: str) -> int:
        given = (self.request.POST or self.request.GET).get(name, "")
        return validation.number(validation.integer_or_text(str(given)), name)

    def load(self, prefix: str = "") -> tuple[Snapshot, int]:
        """The version that the query names, and its entry."""
        session_id = validation.key(self.request.GET.get(f"{prefix}session"), "session")
        given = validation.integer_or_text(self.request.GET.get(f"{prefix}entry", ""))
        entry = validation.number(given, "entry")
        snapshot = self.backend.run(Load(session_id, entry))
        if snapshot is None or snapshot.identity != self.identity:
            raise NotFound(_("That version is not kept, or not any more."))
        return snapshot, entry

    def render(self, template: str, title: str, **context: object) -> TemplateResponse:
        site = self.model_admin.admin_site
        request: Any = self.request
        request.current_app = site.name
        return TemplateResponse(
            request,
            f"admin/continuity/{template}.html",
            {
                **site.each_context(request),
                "opts": self.model_admin.opts,
                "title": title,
                "identity": self.identity,
                "identity_url": self.url(),
                "lease": self.lease,
                "breadcrumbs": self._breadcrumbs()[: -1 if template == "record" else None],
                "breadcrumbs_are_a_list": django.VERSION >= (6, 1),
                **context,
            },
        )

    def _breadcrumbs(self) -> list[tuple[str, str]]:
        opts, site = self.model_admin.opts, self.model_admin.admin_site.name
        app = reverse("admin:app_list", args=[opts.app_label], current_app=site)
        return [
            (_("Home"), reverse("admin:index", current_app=site)),
            (opts.app_config.verbose_name, app),
            (opts.verbose_name_plural.capitalize(), self._list_url),
            (self.identity, self.url()),
        ]

    @property
    def _list_url(self) -> str:
        name = "admin:continuity_continuityrecord_changelist"
        return reverse(name, current_app=self.model_admin.admin_site.name)
