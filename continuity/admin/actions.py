"""Revoke, restore, reset and delete. Each action raises the fence and records an event."""

from abc import abstractmethod
from dataclasses import fields

from django.db.models import Count, F, QuerySet, Sum
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin import outdated
from continuity.admin.base import read_store
from continuity.admin.confirmations import Confirmation, Refused
from continuity.admin.identity_page import IdentityPage
from continuity.admin.outside_tokens import seem_in_use
from continuity.errors import NotFound
from continuity.models import AuditEvent, InboxMessage, SessionSnapshot
from continuity.models.messages import IS_RUNNING, kept_at
from continuity.protocol import operations, validation
from continuity.store.maintenance import interventions
from continuity.store.maintenance.interventions import Outdated, SeenState
from continuity.store.storage import retention
from continuity.types import PENDING_STATES


class Action(Confirmation, IdentityPage):
    @staticmethod
    @abstractmethod
    def obstacle(page: IdentityPage) -> str | None:
        """Why the action is not possible now, or None if it is."""

    @abstractmethod
    def perform(self) -> None: ...

    @classmethod
    def is_offered(cls, page: IdentityPage) -> bool:
        return page.may(cls.permission) and cls.obstacle(page) is None

    def extra_context(self, state: SeenState) -> dict[str, object]:
        return {}

    def question(self) -> dict[str, object]:
        # Read this first, so that any change while the page is built makes the page outdated.
        last_event = self._events.order_by("pk").values_list("pk", flat=True).last() or 0
        state = read_store(lambda txn: interventions.state_of(txn, self.identity))
        self.read_lease()
        if obstacle := self.obstacle(self):
            raise Refused(obstacle)
        return {
            "state": state,
            "seen": vars(state) | {"last_event": last_event},
            "outside_tokens": seem_in_use(self),
            "turn": self._running_turn(),
            **self.extra_context(state),
        }

    def act(self) -> None:
        try:
            self.perform()
        except (Outdated, Refused, NotFound) as refusal:
            since = self._events.filter(pk__gt=self.number("last_event"))
            self.read_lease()
            raise Refused(outdated.explain(refusal, since, self.lease)) from None

    @property
    def seen(self) -> SeenState:
        session_id = validation.prefix(self.request.POST.get("session_id"), "session_id")
        return SeenState(session_id, *(self.number(each.name) for each in fields(SeenState)[1:]))

    def _running_turn(self) -> dict[str, object] | None:
        row = _messages(self).filter(IS_RUNNING, leader="", interrupted_at=None).first()
        return (
            {"id": row.message_id, "url": self.url("message", id=row.message_id)} if row else None
        )

    @property
    def _events(self) -> QuerySet[AuditEvent]:
        return AuditEvent.objects.filter(identity=self.identity)


class RevokePage(Action):
    name, title, permission = "revoke", gettext_lazy("Revoke the lease"), "revoke_lease"

    @staticmethod
    def obstacle(page: IdentityPage) -> str | None:
        return _("There is no lease to revoke.") if page.lease.state == "free" else None

    def perform(self) -> None:
        if not self.backend.run(operations.Revoke(self.identity, token := self.seen.fence)):
            raise Refused(_("The lease with token %d has ended since you looked.") % token)

    def done(self) -> str:
        return _("The lease was revoked. Token %d is stale now.") % self.seen.fence


class ResetPage(Action):
    name, title = "reset", gettext_lazy("Reset to a new session")
    permission = "reset_continuityrecord"

    @staticmethod
    def obstacle(page: IdentityPage) -> str | None:
        if page.is_kept_by_adapter:
            return _("An adapter keeps this identity's state, so it cannot be reset or restored.")
        return None if page.record else _("The identity has no record, so no session is bound.")

    def extra_context(self, state: SeenState) -> dict[str, object]:
        pending = _messages(self).filter(state__in=PENDING_STATES)
        return {"pending": pending.count(), "schedules": self.schedules.count()}

    def perform(self) -> None:
        self.backend.run(interventions.Reset(self.identity, self.seen))

    def done(self) -> str:
        generation = self.seen.generation + 1
        return _("The identity was reset, and is in generation %d now.") % generation


class RestorePage(Action):
    name, title, permission = "restore", gettext_lazy("Restore a version"), "restore_version"
    obstacle = staticmethod(ResetPage.obstacle)

    def extra_context(self, state: SeenState) -> dict[str, object]:
        source, entry = self.load()
        current = SessionSnapshot.objects.filter(pk=state.session_id).first()
        trimmed = current and retention.trimmed_by_next_save(current.oldest_entry, current.entry)
        return {
            "source": source,
            "entry": entry,
            "replaces": current is not None,
            "keeps_replaced": not (current and trimmed and current.entry in trimmed),
            "trimmed": trimmed
            and {"first": trimmed[0], "last": trimmed[-1], "count": len(trimmed)},
            "trims_source": trimmed and source.session_id == state.session_id and entry in trimmed,
        }

    def perform(self) -> None:
        source, entry = self.load()
        # A session that is deleted and saved again counts its entries from 1.
        if source.revision != self.request.POST.get("revision"):
            raise Refused(_("Entry %d has other bytes than when you looked.") % entry)
        self.backend.run(interventions.Restore(self.identity, self.seen, source, entry))

    def done(self) -> str:
        done = _("Entry %(entry)d was restored as version %(version)d.")
        return done % {"entry": self._entry, "version": self.seen.checkpoint_version + 1}

    @property
    def _entry(self) -> int:
        return validation.number(validation.integer_or_text(self.request.GET["entry"]), "entry")


class DeletePage(Action):
    name, title, permission = "delete", gettext_lazy("Delete"), "delete_continuityrecord"

    @staticmethod
    def obstacle(page: IdentityPage) -> str | None:
        stored = page.sessions, _messages(page), page.schedules, page.awaited_replies
        if page.record or any(rows.exists() for rows in stored):
            return None
        return _("The identity has no record, snapshot, message or schedule to delete.")

    def extra_context(self, state: SeenState) -> dict[str, object]:
        versions = Sum(F("entry") - F("oldest_entry") + 1)
        return {
            "saved": self.sessions.aggregate(sessions=Count("pk"), versions=versions),
            "adapter_rows": self.adapter_row_counts(),
            "inbox": _messages(self).count(),
            "pending": _messages(self).filter(state__in=PENDING_STATES).count(),
            "schedules": self.schedules.count(),
        }

    def perform(self) -> None:
        self.backend.run(interventions.Delete(self.identity, self.seen))

    def done(self) -> str:
        return _("All that the identity had stored was deleted.")


def _messages(page: IdentityPage) -> QuerySet[InboxMessage]:
    return InboxMessage.objects.filter(kept_at(page.lease.now), identity=page.identity)
