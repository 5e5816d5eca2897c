"""The base of every action: ask, act on the state that the page showed, and report the outcome."""

import secrets
from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import timedelta
from typing import Any, ClassVar

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from continuity.admin.base import database_now
from continuity.admin.pages import Page
from continuity.db.transactions import Actor
from continuity.errors import ContinuityError
from continuity.models import AuditEvent
from continuity.protocol import validation

# The same page's form, sent again this soon after its change, is a double click.
DOUBLE_CLICK = timedelta(seconds=10)


class Refused(Exception):
    """Says why nothing was changed."""


class Confirmation(Page, ABC):
    """Each showing of the page has a random id, which the events of its action record."""

    title: ClassVar[Any]
    name: ClassVar[str]

    @abstractmethod
    def question(self) -> dict[str, object]:
        """The template's context. Raises Refused if there is nothing to confirm."""

    @abstractmethod
    def act(self) -> None:
        """Raises Refused if nothing was changed."""

    @abstractmethod
    def done(self) -> str:
        """What to tell the operator, also after the second click of a double click."""

    def get(self, request: HttpRequest) -> HttpResponse:
        try:
            context = self.question() | {"confirmation": secrets.token_hex(8)}
            return self.render(self.name, str(self.title), **context)
        except Refused as refusal:
            self.tell(str(refusal), messages.WARNING)
            return HttpResponseRedirect(self.back_url)

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            self._act_once()
        except (Refused, ContinuityError) as error:
            if isinstance(error, ContinuityError) and error.outcome_unknown:
                said = _("%s This page shows whether the change was made.")
            else:
                said = _("Nothing was changed. %s")
            self.tell(said % error, messages.ERROR)
        else:
            self.tell(self.done())
        return HttpResponseRedirect(self.back_url)

    @property
    def actor(self) -> Actor:
        if self.request.method != "POST":
            return super().actor
        given = validation.key(self.request.POST.get("confirmation"), "confirmation")
        return replace(super().actor, confirmation=given)

    def own_events(self, within: timedelta = DOUBLE_CLICK) -> QuerySet[AuditEvent]:
        """What this showing of the page has done."""
        recent = AuditEvent.objects.filter(at__gt=database_now() - within, by_operator=True)
        return recent.filter(actor=self.actor.name, details__confirmation=self.actor.confirmation)

    def _act_once(self) -> None:
        if self.own_events().exists():
            return
        try:
            self.act()
        except Refused:
            # The first click may have committed while the second waited for its lock.
            if not self.own_events().exists():
                raise
