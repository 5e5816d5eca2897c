"""Judges a request's credentials again, long after its view has returned."""

from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from functools import partial
from typing import Any

from django.contrib import auth
from django.db.models import Model
from django.utils.functional import SimpleLazyObject
from rest_framework.authentication import BasicAuthentication
from rest_framework.request import Request

from continuity.api.base import within_call_timeout
from continuity.db.routing import grants_alias
from continuity.errors import NotAuthenticated


class Reauthentication:
    """Make it in the view. It may then run in any thread."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._alias = grants_alias()
        # A router may find its tenant in a variable that middleware resets after the view.
        self._context = copy_context()

    def run(self, check: Callable[[Request], None]) -> None:
        """Gives `check` a copy of the request, with the user whom its credentials name now."""
        self._context.copy().run(self._run, check)

    def _run(self, check: Callable[[Request], None]) -> None:
        if grants_alias() != self._alias:
            raise NotAuthenticated("Only a new request can find this tenant's users.")
        within_call_timeout(self._alias, lambda: check(self._authenticated()))

    def _authenticated(self) -> Request:
        old = self._request
        # Only this one, because another might accept the user that DRF has left in the request.
        used: Any = old.successful_authenticator
        plain: Any = copy(old._request)
        # The request has passed the CSRF check, and its body cannot be read again.
        plain.csrf_processing_done = True
        plain.user = SimpleLazyObject(self._stored_user)
        if (session := getattr(plain, "session", None)) is not None:
            plain.session = type(session)(session.session_key)
            if session.accessed and auth.SESSION_KEY in session:
                plain.user = SimpleLazyObject(partial(auth.get_user, plain))
        new = Request(plain, authenticators=[copy(used)] if used else [])
        if isinstance(used, BasicAuthentication) and (user := self._user_with_same_password()):
            # Hashing the password again would take a large part of a second.
            new.user = user
            new._authenticator = used  # type: ignore[attr-defined]
        elif new.user is old.user:
            new.user = self._stored_user()
        return new

    def _stored_user(self) -> Any:
        user = self._request.user
        if not isinstance(user, Model) or user._state.adding:
            return user
        if found := user._meta.base_manager.using(self._alias).filter(pk=user.pk).first():
            return found
        raise NotAuthenticated("The user has been deleted.")

    def _user_with_same_password(self) -> Any:
        """None if the name or the password has changed, or another system keeps the password."""
        old: Any = self._request.user
        if (new := self._stored_user()) is old or not old.has_usable_password():
            return None
        is_same = (new.get_username(), new.password) == (old.get_username(), old.password)
        return new if is_same else None
