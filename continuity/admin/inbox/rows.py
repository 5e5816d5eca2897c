"""How a message is shown as a row, in a list or on an agent's page."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Case, Q, QuerySet, Value, When
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin.base import may, read_store
from continuity.admin.filters import MessageStateFilter
from continuity.admin.formats import TROUBLE_AFTER, ago, ago_or_in, badge
from continuity.admin.identity_page import IdentityPage
from continuity.admin.pages import SEE_CONTENT, url_of
from continuity.errors import NotFound
from continuity.models import Fence, InboxMessage, activity
from continuity.models.messages import IS_RUNNING, kept_at
from continuity.protocol import validation
from continuity.store.messages import lost_turns, reading
from continuity.types import FAILED, RUNNING, WAITING

EXCEPTION_NAME = re.compile(r"(\w+\.)*[A-Z]\w*(?=:|\Z)")
STATES = MessageStateFilter.options | {
    "stopping": gettext_lazy("stopping"),
    "idle": gettext_lazy("running but idle"),
    "taken": gettext_lazy("taken into a turn"),
}
TONES = dict.fromkeys(("late", "lost", "failing", "stopping", "idle", FAILED), "bad") | {
    RUNNING: "good"
}
ACTIONS = {
    "retry": gettext_lazy("Retry"),
    "stop": gettext_lazy("Stop"),
    "cancel": gettext_lazy("Cancel"),
}


def kept(now: datetime) -> QuerySet[Any]:
    """The messages. `status` says more exactly what a waiting or running message is doing."""
    of_filter = partial(MessageStateFilter.condition, now=now)
    conditions = {
        "taken": IS_RUNNING & ~Q(leader=""),
        "lost": of_filter("lost"),
        "stopping": IS_RUNNING & ~Q(interrupted_at=None),
        "idle": IS_RUNNING & activity.has_own(Fence, activity.held_but_idle(now, TROUBLE_AFTER)),
        **{name: of_filter(name) for name in ("failing", "timer", "late", "retrying", "due")},
    }
    statuses = [When(condition, then=Value(name)) for name, condition in conditions.items()]
    return InboxMessage.objects.filter(kept_at(now)).annotate(status=Case(*statuses))


def named_in_query(page: IdentityPage) -> Any:
    message_id = validation.key(page.request.GET.get("id"), "id")
    row = kept(page.lease.now).filter(identity=page.identity, message_id=message_id).first()
    if row is None:
        raise NotFound(_("That message is not kept, or not any more."))
    return row


def state_badge(row: Any) -> str:
    state = row.status or row.state
    return badge(STATES.get(state, state), TONES.get(state, ""))


def due(row: InboxMessage, now: datetime) -> str | None:
    return ago_or_in(row.retry_at or row.due_at, now) if row.state == WAITING else None


def actions_for(row: Any) -> list[str]:
    """A message that take_more() took is retried, stopped or cancelled only with its leader."""
    if row.leader:
        return []
    if row.state == RUNNING:
        return ["cancel"] if row.status == "lost" else ["stop"]
    return {FAILED: ["retry", "cancel"], WAITING: ["cancel"]}.get(row.state, [])


def as_permitted(request: HttpRequest, error: str | None) -> str | None:
    """An error may quote a message, so its text needs the content permission."""
    if not error or error in lost_turns.CAUSES or may(request, SEE_CONTENT):
        return error
    name = EXCEPTION_NAME.match(error)
    return f"{name[0]}: …" if name else _("(needs the permission to view content)")


def errors_of(request: HttpRequest, rows: Sequence[InboxMessage]) -> dict[str, str | None]:
    """By primary key."""
    ids = [row.pk for row in rows]
    errors = read_store(lambda txn: reading.errors_of(txn, ids))
    return {key: as_permitted(request, error) for key, error in errors.items()}


def describe(page: IdentityPage, rows: Sequence[InboxMessage]) -> list[dict[str, object]]:
    def url(row: InboxMessage, name: str) -> str:
        return url_of(page.site, row.identity, name, id=row.message_id, **page.way_back)

    errors, now = errors_of(page.request, rows), page.lease.now
    return [
        {
            "message": row,
            "url": url(row, "message"),
            "other_identity": row.identity != page.identity and row.identity,
            "state": state_badge(row),
            "sent": ago(row.sent_at, now),
            "due": due(row, now),
            "ended": row.ended_at and ago(row.ended_at, now),
            "error": errors.get(row.pk),
            "actions": [
                (ACTIONS[name], url(row, name))
                for name in actions_for(row)
                if page.may(f"{name}_message")
            ],
        }
        for row in rows
    ]
