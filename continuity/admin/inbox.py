"""An identity's messages: how they are shown, and Retry and Cancel."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar

from django.db.models import Case, QuerySet, Value, When
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin import content
from continuity.admin.base import may, read_store
from continuity.admin.confirmations import Confirmation, Refused
from continuity.admin.filters import MessageStateFilter
from continuity.admin.formats import ago, ago_or_in, badge
from continuity.admin.pages import SEE_CONTENT, IdentityPage, url_of
from continuity.db.transactions import Transaction
from continuity.errors import ContinuityError, Corruption, EncryptionKeyMissing, NotFound
from continuity.models import InboxMessage
from continuity.models.messages import kept_at
from continuity.protocol import validation
from continuity.protocol.messages import GetMessage
from continuity.store.maintenance.interventions import ChangeMessage
from continuity.store.messages import interrupting, parts, reading, reply_parts, sending
from continuity.types import CANCELLED, FAILED, RUNNING, WAITING, InReplyTo

SHOWN = {"most_lines": 5000, "most_characters": 200_000}
EXCEPTION_NAME = re.compile(r"(\w+\.)*[A-Z]\w*(?=:|\Z)")
TONES = {"late": "bad", FAILED: "bad", RUNNING: "good"}


def kept(now: datetime) -> QuerySet[Any]:
    """The messages. A waiting message is annotated as a timer, late, retrying or due."""
    waiting = [
        When(MessageStateFilter.condition(name, now), then=Value(name))
        for name in ("timer", "late", "retrying", "due")
    ]
    return InboxMessage.objects.filter(kept_at(now)).annotate(waits_as=Case(*waiting))


def state_badge(row: Any) -> str:
    state = row.waits_as or row.state
    return badge(MessageStateFilter.options.get(state, state), TONES.get(state, ""))


def due(row: InboxMessage, now: datetime) -> str | None:
    return ago_or_in(row.retry_at or row.due_at, now) if row.state == WAITING else None


def errors_of(request: HttpRequest, rows: Sequence[InboxMessage]) -> dict[str, str | None]:
    """By primary key. An error may quote a message, so its text needs the content permission."""
    ids = [row.pk for row in rows]
    errors = read_store(lambda txn: reading.errors_of(txn, ids))
    if may(request, SEE_CONTENT):
        return errors
    return {key: error and _without_its_text(error) for key, error in errors.items()}


def describe(page: IdentityPage, rows: Sequence[InboxMessage]) -> list[dict[str, object]]:
    errors, now = errors_of(page.request, rows), page.lease.now
    return [
        {
            "message": row,
            "url": page.url("message", id=row.message_id),
            "state": state_badge(row),
            "sent": ago(row.sent_at, now),
            "due": due(row, now),
            "ended": row.ended_at and ago(row.ended_at, now),
            "error": errors.get(row.pk),
            "actions": [
                (action.label, page.url(action.name, id=row.message_id))
                for action in (RetryPage, CancelPage)
                if page.may(action.permission) and action.applies_to(row, page)
            ],
        }
        for row in rows
    ]


def _without_its_text(error: str) -> str:
    name = EXCEPTION_NAME.match(error)
    return f"{name[0]}: …" if name else _("(needs the permission to view content)")


def _named_in_query(page: IdentityPage) -> InboxMessage:
    message_id = validation.key(page.request.GET.get("id"), "id")
    row: InboxMessage | None = (
        kept(page.lease.now).filter(identity=page.identity, message_id=message_id).first()
    )
    if row is None:
        raise NotFound(_("That message is not kept, or not any more."))
    return row


class MessageDetailPage(IdentityPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        row = _named_in_query(self)
        return self.render(
            "message",
            _("Message %s") % row.message_id,
            row=describe(self, [row])[0],
            **self._in_reply_to(row),
            **(self._content(row) if self.may(SEE_CONTENT) else {}),
        )

    def _in_reply_to(self, row: InboxMessage) -> dict[str, object]:
        def read(transaction: Transaction) -> InReplyTo | None:
            payload = parts.fetch(transaction, [row], parts.REPLY).get(row.id)
            return reply_parts.read(transaction, row, payload)

        try:
            about = read_store(read)
        except (Corruption, EncryptionKeyMissing) as error:
            return {"in_reply_to": {"error": error.detail}}
        if about is None:
            return {}
        shown = vars(about) | {
            "url": url_of(
                self.model_admin.admin_site, about.identity, "message", id=about.message_id
            )
        }
        if about.error and not self.may(SEE_CONTENT):
            shown["error"] = _without_its_text(about.error)
        return {"in_reply_to": shown}

    def _content(self, row: InboxMessage) -> dict[str, object]:
        try:
            message = self.backend.run(GetMessage(row.identity, row.message_id))
        except ContinuityError as error:
            return {"unreadable": error.detail}
        labelled = {_("Data"): message.data, _("Result"): message.result} if message else {}
        present = [(label, data) for label, data in labelled.items() if data is not None]
        return {"parts": [(label, content.preview(data, **SHOWN)) for label, data in present]}


class MessageAction(Confirmation):
    label: ClassVar[object]
    states: ClassVar[tuple[str, ...]]

    @classmethod
    def applies_to(cls, row: InboxMessage, page: IdentityPage) -> bool:
        """A message that take_more() took is retried or cancelled only with its leader."""
        is_live = page.lease.state == "live" and page.lease.row.fence == row.fencing_token
        return row.state in cls.states and not row.leader and not (row.state == RUNNING and is_live)

    def question(self) -> dict[str, object]:
        if not self.applies_to(row := _named_in_query(self), self):
            raise Refused(_why_refused(row))
        return {"row": describe(self, [row])[0], "seen": {"number": row.number}}


class RetryPage(MessageAction):
    name, permission, states = "retry", "retry_message", (FAILED,)
    label, title = gettext_lazy("Retry"), gettext_lazy("Retry a message")

    def act(self) -> str:
        seen, message_id = self.number("number"), _named_in_query(self).message_id
        if not self.backend.run(ChangeMessage(self.identity, message_id, seen, sending.retry)):
            row = _named_in_query(self)
            if row.number == seen or row.state == CANCELLED:
                raise Refused(_why_refused(row))
            if row.state == FAILED:
                return _("Message %s has been retried, and has failed again.") % message_id
        return _("Message %s has been put back in the queue.") % message_id


class CancelPage(MessageAction):
    name, permission, states = "cancel", "cancel_message", (WAITING, RUNNING, FAILED)
    label, title = gettext_lazy("Cancel"), gettext_lazy("Cancel a message")

    def act(self) -> str:
        seen, message_id = self.number("number"), _named_in_query(self).message_id
        if not self.backend.run(
            ChangeMessage(self.identity, message_id, seen, interrupting.cancel)
        ):
            row = _named_in_query(self)
            if row.number == seen:
                raise Refused(_why_refused(row))
            raise Refused(_("The message has been retried or sent anew since you looked."))
        return _("Message %s is cancelled.") % message_id


def _why_refused(row: InboxMessage) -> str:
    if row.leader:
        return _("The message has been taken into the turn of an earlier one.")
    return _("The message's state is “%s” now.") % row.state
