"""The base of every page about one identity."""

from functools import cached_property

from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from continuity.admin.base import database_now, read_store
from continuity.admin.formats import LeaseStatus, counted
from continuity.admin.pages import Page, url_of
from continuity.errors import InvalidRequest, NotFound
from continuity.models import AwaitedReply, ContinuityRecord, CronSchedule, Mailbox, SessionSnapshot
from continuity.protocol import validation
from continuity.protocol.operations import Load
from continuity.store.storage import adapter_tables
from continuity.types import Snapshot


class IdentityPage(Page):
    identity: str
    lease: LeaseStatus

    def open(self, **path: str) -> HttpResponse | None:
        self.identity = unquote(path["object_id"])
        if self._is_known():
            return None
        self.tell(_("The store has never seen that identity."), messages.WARNING)
        return HttpResponseRedirect(self.list_link[1])

    def read_lease(self) -> None:
        self.lease = LeaseStatus.of([self.identity], database_now())[self.identity]

    @property
    def back_url(self) -> str:
        return self.url()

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

    def url(self, page: str = "change", **query: object) -> str:
        return url_of(self.site, self.identity, page, **query, **self.way_back)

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
        shared = {"identity": self.identity, "identity_url": self.url(), "lease": self.lease}
        return super().render(template, title, **shared | context)

    def trail(self) -> list[tuple[str, str]]:
        return [self.list_link, (self.identity, self.url())]

    def _is_known(self) -> bool:
        try:
            validation.key(self.identity, "identity")
        except InvalidRequest:
            return False
        self.read_lease()
        has_fence = not self.lease.row._state.adding
        return has_fence or Mailbox.objects.filter(pk=self.identity).exists()
