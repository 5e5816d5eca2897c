"""Retry, Stop and Cancel, for one message."""

from abc import abstractmethod
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin.confirmations import Confirmation, Refused
from continuity.admin.identity_page import IdentityPage
from continuity.admin.inbox import rows
from continuity.models import InboxMessage
from continuity.protocol import validation
from continuity.protocol.stops import DEFAULT_GRACE
from continuity.store.maintenance import inbox_interventions as interventions
from continuity.types import CANCELLED, DONE, FAILED, RUNNING


class MessageAction(Confirmation, IdentityPage):
    @abstractmethod
    def operation(self, seen_number: int) -> interventions.OnMessage: ...

    def question(self) -> dict[str, object]:
        if self.name not in rows.actions_for(row := rows.named_in_query(self)):
            raise Refused(_state_now(row))
        return {"row": rows.describe(self, [row])[0], "seen": {"number": row.number}}

    def act(self) -> None:
        seen = self.number("number")
        if self.backend.run(self.operation(seen)):
            return
        self.read_lease()
        if (row := rows.named_in_query(self)).number == seen:
            raise Refused(_state_now(row))
        changed = _("The message has been retried or sent anew since you looked.")
        raise Refused(f"{changed} {_state_now(row)}")

    def state(self) -> str:
        """Empty if the message is gone."""
        found = InboxMessage.objects.filter(identity=self.identity, message_id=self.message_id)
        return found.values_list("state", flat=True).first() or ""

    @property
    def message_id(self) -> str:
        return validation.key(self.request.GET.get("id"), "id")


class RetryPage(MessageAction):
    name, permission, title = "retry", "retry_message", gettext_lazy("Retry a message")

    def operation(self, seen_number: int) -> interventions.OnMessage:
        return interventions.RetryMessage(self.identity, self.message_id, seen_number)

    def done(self) -> str:
        if self.state() == FAILED:
            return _("Message %s has been retried, and has failed again.") % self.message_id
        return _("Message %s has been put back in the queue.") % self.message_id


class CancelPage(MessageAction):
    name, permission, title = "cancel", "cancel_message", gettext_lazy("Cancel a message")

    def operation(self, seen_number: int) -> interventions.OnMessage:
        return interventions.CancelMessage(self.identity, self.message_id, seen_number)

    def done(self) -> str:
        return _("Message %s is cancelled.") % self.message_id


class StopPage(MessageAction):
    name, permission, title = "stop", "stop_message", gettext_lazy("Stop a turn")

    def question(self) -> dict[str, object]:
        return super().question() | {"grace": DEFAULT_GRACE}

    def operation(self, seen_number: int) -> interventions.OnMessage:
        grace = 0 if self.request.POST.get("at_once") else DEFAULT_GRACE
        return interventions.StopMessage(self.identity, self.message_id, seen_number, grace * 1000)

    def done(self) -> str:
        said: dict[str, str] = {
            CANCELLED: _("The turn was stopped, and message %(id)s is cancelled."),
            DONE: _("The turn of message %(id)s was stopped, and has committed what it had."),
            RUNNING: _("The turn of message %(id)s was told to stop, within %(grace)d s."),
        }
        values = {"id": self.message_id, "grace": DEFAULT_GRACE}
        return said.get(self.state(), said[RUNNING]) % values


def _state_now(row: Any) -> str:
    if row.leader:
        return _("The message has been taken into the turn of an earlier one.")
    status = row.status if row.status in ("lost", "stopping") else row.state
    return _("The message's state is “%s” now.") % str(rows.STATES.get(status, status))
