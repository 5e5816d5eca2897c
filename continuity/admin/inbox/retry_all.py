"""Retries all the failed messages of a list, as it is filtered."""

import time
from collections.abc import Iterator
from copy import copy
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from continuity.admin.base import database_now
from continuity.admin.confirmations import DOUBLE_CLICK, Confirmation, Refused
from continuity.admin.inbox import rows
from continuity.admin.pages import LIST_FILTERS
from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.errors import ContinuityError
from continuity.models.messages import IS_FAILED
from continuity.store.maintenance.inbox_interventions import RetryMessage

# In seconds, so that the request ends before a server or a proxy gives up on it.
TIME_LIMIT = 20
AT_ONCE = 500
EXAMPLES = 5


def retriable(listed: QuerySet[Any]) -> QuerySet[Any]:
    """A message that take_more() took goes with its leader."""
    return listed.filter(IS_FAILED, leader="")


class RetryAllPage(Confirmation):
    name, permission = "retry_all", "retry_message"
    title = gettext_lazy("Retry all failed messages")
    _retried = 0

    def question(self) -> dict[str, object]:
        now = database_now()
        failed = self._listed().filter(ended_at__lte=now)
        if not (count := failed.count()):
            raise Refused(_("This list has no failed message."))
        errors = rows.errors_of(self.request, examples := list(failed[:EXAMPLES]))
        return {
            "count": count,
            "agents": failed.order_by().values("identity").distinct().count(),
            "examples": [(each, errors.get(each.pk)) for each in examples],
            "seen": {"until": to_epoch_ms(now)},
        }

    def act(self) -> None:
        """Each message has its own transaction, so that no agent's sends wait for the others."""
        give_up_at = time.monotonic() + TIME_LIMIT
        try:
            for key in self._in_order():
                self._retried += self.backend.run(RetryMessage(*key))
                if self._retried and time.monotonic() > give_up_at:
                    break
        except ContinuityError as error:
            if not self._retried:
                raise
            self.tell(error.detail, messages.ERROR)
        if not self._retried:
            raise Refused(_("Those messages have been retried or cancelled since you looked."))

    def done(self) -> str:
        if self._retried and (left := self._seen().count()):
            said = _("This request did not get to the other %d. Retry all once more.")
            self.tell(said % left, messages.WARNING)
        both_clicks = self.own_events(DOUBLE_CLICK + timedelta(seconds=TIME_LIMIT))
        count = max(self._retried, both_clicks.count())
        return (
            ngettext(
                "%d message was put back in the queue.",
                "%d messages were put back in the queue.",
                count,
            )
            % count
        )

    def _in_order(self) -> Iterator[tuple[str, str, int]]:
        """Each agent's messages keep their order."""
        failed = self._seen().values_list("identity", "message_id", "number")
        after = Q()
        while some := list(failed.filter(after)[:AT_ONCE]):
            yield from some
            identity, _message_id, number = some[-1]
            after = Q(identity__gt=identity) | Q(identity=identity, number__gt=number)

    def _seen(self) -> QuerySet[Any]:
        """Not those that have failed since the page was shown, perhaps for a second time."""
        until = min(self.number("until"), to_epoch_ms(database_now()))
        return self._listed().filter(ended_at__lte=from_epoch_ms(until))

    def _listed(self) -> QuerySet[Any]:
        request: Any = copy(self.request)
        request.GET = QueryDict(self.way_back.get(LIST_FILTERS), mutable=True)
        # The list's page number means nothing here, and may be past its end by now.
        request.GET.pop("p", None)
        try:
            listed = self.model_admin.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Refused(_("The list's filters are not valid.")) from None
        return retriable(listed).order_by("identity", "number")
