"""The admin's Tokens page. DRF's own shows every key to whoever may view tokens."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from rest_framework.authtoken import admin as drf
from rest_framework.authtoken.models import Token, TokenProxy

HAS_TOKEN = (
    "This user has a token already, and its key is shown only once. If you have missed the key, "
    "as after a double click on Save, delete that token and add another."
)


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        error_messages = {"user": {"unique": HAS_TOKEN}}


class TokenAdmin(drf.TokenAdmin):
    form = TokenForm
    list_display = ("user", "created")
    list_filter = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Whoever makes a user's token can act as that user."""
        return bool(getattr(request.user, "is_superuser", False))

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        """A known key could be moved to another user."""
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """`?key__startswith=` would reveal a key bit by bit."""
        return False

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().add_view(request, *args, **kwargs)
        except IntegrityError:
            # The first click of a double click has committed meanwhile, as the form will now say.
            return super().add_view(request, *args, **kwargs)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: str | None = None
    ) -> HttpResponse:
        page = {"title": str(obj), "key": obj.key, "opts": self.opts}
        context = self.admin_site.each_context(request) | page
        return TemplateResponse(request, "admin/new_token.html", context)


def _name_without_key(token: Token) -> str:
    return f"Token of {token.user}"


def show_each_key_once() -> None:
    # A token's name is its key, and is in titles, in the admin's log and on a user's Delete page.
    Token.__str__ = _name_without_key  # type: ignore[method-assign,assignment]
    admin.site.unregister(TokenProxy)
    admin.site.register(TokenProxy, TokenAdmin)
