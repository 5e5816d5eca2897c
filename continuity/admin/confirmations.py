"""The base of every action: ask, act on the state that the page showed, and report the outcome."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from continuity.admin.pages import IdentityPage
from continuity.errors import ContinuityError


class Refused(Exception):
    """Says why nothing was changed."""


class Confirmation(IdentityPage, ABC):
    title: ClassVar[Any]
    name: ClassVar[str]

    @abstractmethod
    def question(self) -> dict[str, object]:
        """The template's context. Raises Refused if there is nothing to confirm."""

    @abstractmethod
    def act(self) -> str:
        """Returns what to tell the operator. A double click calls this twice."""

    def get(self, request: HttpRequest) -> HttpResponse:
        try:
            return self.render(self.name, str(self.title), **self.question())
        except Refused as refusal:
            self.tell(str(refusal), messages.WARNING)
            return HttpResponseRedirect(self.url())

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            self.tell(self.act())
        except (Refused, ContinuityError) as error:
            if isinstance(error, ContinuityError) and error.outcome_unknown:
                said = _("%s This page shows whether the change was made.")
            else:
                said = _("Nothing was changed. %s")
            self.tell(said % error, messages.ERROR)
        return HttpResponseRedirect(self.url())
