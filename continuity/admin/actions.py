"""Revoke, restore, reset and delete. The confirmation page carries the state that it showed."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin.pages import Page
from continuity.conf import config
from continuity.db.routing import store_alias
from continuity.db.transactions import Database
from continuity.errors import ContinuityError
from continuity.models import AuditEvent, Floor, SessionSnapshot
from continuity.models.liveness import stands
from continuity.protocol import operations, validation
from continuity.store import interventions
from continuity.store.events import Kind
from continuity.store.interventions import Outdated, State


class Stale(Exception):
    """Says why nothing was changed."""


class Action(Page, ABC):
    title: ClassVar[Any]
    name: ClassVar[str]

    @staticmethod
    @abstractmethod
    def obstacle(page: Page) -> str | None:
        """Why there is nothing to confirm."""

    @abstractmethod
    def perform(self) -> str: ...

    @classmethod
    def is_offered(cls, page: Page) -> bool:
        return page.may(cls.permission) and cls.obstacle(page) is None

    def particulars(self) -> dict[str, object]:
        return {}

    def get(self, request: HttpRequest) -> HttpResponse:
        if obstacle := self.obstacle(self):
            self.tell(obstacle, messages.WARNING)
            return HttpResponseRedirect(self.url())
        state = Database(store_alias()).read(lambda txn: interventions.state_of(txn, self.identity))
        return self.render(
            self.name,
            str(self.title),
            state=state,
            outside_tokens=self._may_have_outside_tokens(),
            **self.particulars(),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            self.tell(self.perform())
        except Outdated as outdated:
            self._refuse(_why(outdated))
        except Stale as stale:
            self._refuse(str(stale))
        except ContinuityError as error:
            if not error.outcome_unknown:
                self._refuse(error.detail)
            else:
                doubt = _("%s The events below show whether the change was made.")
                self.tell(doubt % error.detail, messages.ERROR)
        return HttpResponseRedirect(self.url())

    @property
    def seen(self) -> State:
        return State(
            validation.prefix(self.request.POST.get("session_id"), "session_id"),
            self.number("generation"),
            self.number("checkpoint_version"),
            self.number("unversioned"),
        )

    def _refuse(self, reason: str) -> None:
        self.tell(_("Nothing was changed. %s") % reason, messages.ERROR)

    def _may_have_outside_tokens(self) -> bool:
        """True unless one of our leases, an operator or the floor accounts for the fence."""
        row = self.lease.row
        if not row.ever_leased or stands(row.expires_at):
            return not row.ever_leased
        ours = Q(kind__in=[Kind.LEASE_ACQUIRED, Kind.LEASE_TAKEN_OVER, Kind.IDENTITY_IMPORTED])
        raised_it = Q(ours | Q(by_operator=True), fencing_token=row.fence)
        revoked = Q(kind=Kind.LEASE_REVOKED, fencing_token=row.fence - 1)
        return not (
            AuditEvent.objects.filter(raised_it | revoked, identity=self.identity).exists()
            or Floor.objects.filter(fence=row.fence).exists()
        )


class Revoke(Action):
    name, title, permission = "revoke", gettext_lazy("Revoke the lease"), "revoke_lease"

    @staticmethod
    def obstacle(page: Page) -> str | None:
        return _("There is no lease to revoke.") if page.lease.state == "free" else None

    def perform(self) -> str:
        token = self.number("fencing_token")
        if not self.backend.run(operations.Revoke(self.identity, token)):
            raise Stale(_("The lease with token %d has ended since you looked.") % token)
        return _("The lease was revoked. Token %d is stale now.") % token


class Reset(Action):
    name, title = "reset", gettext_lazy("Reset to a new session")
    permission = "reset_continuityrecord"

    @staticmethod
    def obstacle(page: Page) -> str | None:
        if page.is_kept_by_adapter:
            return _("An adapter keeps this identity's state, so it cannot be reset or restored.")
        return None if page.record else _("The identity has no record, so no session is bound.")

    def perform(self) -> str:
        record = self.backend.run(interventions.Reset(self.identity, self.seen))
        return _("The identity was reset, and is in generation %d now.") % record.generation


class Restore(Action):
    name, title, permission = "restore", gettext_lazy("Restore a version"), "restore_version"
    obstacle = staticmethod(Reset.obstacle)

    def particulars(self) -> dict[str, object]:
        source, entry = self.load()
        return {"source": source, "entry": entry, "keeps_history": config().history_keep != 0}

    def perform(self) -> str:
        source, entry = self.load()
        # A session that is deleted and saved again counts its entries from 1.
        if source.revision != self.request.POST.get("revision"):
            raise Stale(_("Entry %d has other bytes than when you looked.") % entry)
        version = self.backend.run(interventions.Restore(self.identity, self.seen, source, entry))
        done = _("Entry %(entry)d was restored as version %(version)d.")
        return done % {"entry": entry, "version": version}


class Delete(Action):
    name, title, permission = "delete", gettext_lazy("Delete"), "delete_continuityrecord"

    @staticmethod
    def obstacle(page: Page) -> str | None:
        if page.record or SessionSnapshot.objects.filter(identity=page.identity).exists():
            return None
        return _("The identity has no record and no snapshot to delete.")

    def particulars(self) -> dict[str, object]:
        return {"sessions": SessionSnapshot.objects.filter(identity=self.identity).count()}

    def perform(self) -> str:
        self.backend.run(interventions.Delete(self.identity, self.seen))
        return _("The record and all of the identity's snapshots were deleted.")


def _why(outdated: Outdated) -> str:
    seen, found = outdated.seen, outdated.found
    if seen.session_id and not found.session_id:
        return _("The record has been deleted since you looked.")
    if (seen.session_id, seen.generation) != (found.session_id, found.generation):
        return _(
            "Since you looked, it was bound to session %(session_id)s in generation %(generation)d."
        ) % vars(found)
    if seen.checkpoint_version == found.checkpoint_version:
        return _("What it has stored has changed since you looked.")
    return _(
        "Since you looked, it went from version %(seen)d to %(found)d. "
        "To stop a worker that keeps saving, revoke its lease first."
    ) % {"seen": seen.checkpoint_version, "found": found.checkpoint_version}
