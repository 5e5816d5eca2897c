"""The base of every page about one identity."""

from functools import cached_property
from typing import Any

import django
from django.contrib import admin, messages
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views import View

from continuity.admin.base import SEE_AGENTS, database_now, may, read_store
from continuity.admin.formats import LeaseStatus, counted
from continuity.db.transactions import Actor
from continuity.errors import ContinuityError, InvalidRequest, NotFound
from continuity.models import AwaitedReply, ContinuityRecord, CronSchedule, Mailbox, SessionSnapshot
from continuity.protocol import validation
from continuity.protocol.operations import Load
from continuity.store.backend import StoreBackend
from continuity.store.storage import adapter_tables
from continuity.types import Snapshot

SEE_CONTENT = "view_snapshot_content"


def list_url(site: admin.AdminSite, model: str, **query: Any) -> str:
    return reverse(f"admin:continuity_{model}_changelist", current_app=site.name, query=query)


def url_of(site: admin.AdminSite, identity: str, page: str = "change", **query: Any) -> str:
    name = f"admin:continuity_continuityrecord_{page}"
    return reverse(name, args=[quote(identity)], current_app=site.name, query=query)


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


class IdentityPage(View):
    model_admin: Any = None
    permission = SEE_AGENTS

    identity: str
    lease: LeaseStatus

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (self.model_admin.has_view_permission(request) and self.may(self.permission)):
            raise PermissionDenied
        self.identity = unquote(kwargs["object_id"])
        if not self._is_known():
            self.tell(_("The store has never seen that identity."), messages.WARNING)
            return HttpResponseRedirect(self._list_url)
        try:
            return super().dispatch(request)
        except ContinuityError as error:
            return self.failed(error)

    def read_lease(self) -> None:
        self.lease = LeaseStatus.of([self.identity], database_now())[self.identity]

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

    @property
    def sessions(self) -> QuerySet[SessionSnapshot]:
        """Each saved session's current snapshot, newest first."""
        own = SessionSnapshot.objects.filter(identity=self.identity)
        return own.order_by("-generation", "-checkpoint_version", "pk")

    @property
    def schedules(self) -> QuerySet[CronSchedule]:
        return CronSchedule.objects.filter(identity=self.identity).order_by("next_at", "name")

    @property
    def awaited_replies(self) -> QuerySet[AwaitedReply]:
        return AwaitedReply.objects.filter(identity=self.identity)

    @cached_property
    def is_kept_by_adapter(self) -> bool:
        return read_store(lambda txn: adapter_tables.keeps_rows_of(txn, self.identity))

    def adapter_row_counts(self) -> list[str]:
        """Such as "3 checkpoints", for each adapter's table that has rows of this identity."""
        found = read_store(lambda txn: adapter_tables.counts(txn, self.identity))
        return [counted(model, count) for model, count in found.items()]

    def may(self, permission: str) -> bool:
        return may(self.request, permission)

    def tell(self, message: str, level: int = messages.SUCCESS) -> None:
        """Queues a message for the operator, unless a double click has queued it already."""
        queued: Any = messages.get_messages(self.request)
        is_queued = any(each.message == message for each in queued)
        queued.used = False
        if not is_queued:
            self.model_admin.message_user(self.request, message, level)

    def url(self, page: str = "change", **query: object) -> str:
        return url_of(self.model_admin.admin_site, self.identity, page, **query)

    def number(self, name: str, default: int | None = None) -> int:
        """A parameter of the form or query. Without a default, the parameter is required."""
        given = (self.request.POST or self.request.GET).get(name, default)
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
        trail = [(self.model_admin.opts.verbose_name_plural.capitalize(), self._list_url)]
        if template != "agent":
            trail.append((self.identity, self.url()))
        shared = {"identity": self.identity, "identity_url": self.url(), "lease": self.lease}
        context = frame(self.model_admin, self.request, title, *trail) | shared | context
        return TemplateResponse(self.request, f"admin/continuity/{template}.html", context)

    def _is_known(self) -> bool:
        try:
            validation.key(self.identity, "identity")
        except InvalidRequest:
            return False
        self.read_lease()
        has_fence = not self.lease.row._state.adding
        return has_fence or Mailbox.objects.filter(pk=self.identity).exists()

    @property
    def _list_url(self) -> str:
        return list_url(self.model_admin.admin_site, "continuityrecord")
