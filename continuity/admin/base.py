import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from django.contrib import admin, messages
from django.db import connections, transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views import View

from continuity.admin import outages
from continuity.db.routing import store_alias
from continuity.db.transactions import Database, T, Transaction
from continuity.errors import InvalidRequest
from continuity.protocol import validation

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

MOST_WORDS = 5
SEE_AGENTS = "view_continuityrecord"


def may(request: HttpRequest, permission: str) -> bool:
    user: Any = request.user
    return bool(user.has_perm(f"continuity.{permission}"))


def tell(request: HttpRequest, message: str, level: int) -> None:
    """Queues a message for the operator, unless it is queued already, as after a double click."""
    queued: Any = messages.get_messages(request)
    is_queued = any(each.message == message for each in queued)
    queued.used = False
    if not is_queued:
        messages.add_message(request, level, message)


def warn_of_wildcard(request: HttpRequest, prefix: str) -> None:
    if warning := validation.wildcard_warning(prefix):
        tell(request, warning, messages.WARNING)


def read_store(read: Callable[[Transaction], T]) -> T:
    return Database(store_alias()).read(read)


def database_now() -> datetime:
    return read_store(lambda txn: txn.now)


def containing(word: str, *fields: str) -> Q:
    return reduce(or_, (Q((f"{field}__regex", _in_any_case(word))) for field in fields))


def _in_any_case(word: str) -> str:
    """A case-insensitive regex. Our columns compare exactly, and LOWER() differs by database."""
    spellings = (sorted({each, each.lower(), each.upper()}) for each in word)
    return "".join(f"({'|'.join(map(re.escape, each))})" for each in spellings)


class KeySearchAdmin(ModelAdmin):
    @property
    def urls(self) -> list[URLPattern]:
        patterns = self.get_urls()
        for each in patterns:
            each.callback = outages.explained(each.callback)
            # A page that says "done" must mean that the change has committed.
            for alias in connections:
                each.callback = transaction.non_atomic_requests(alias)(each.callback)
        return patterns

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        # The lists end a holder that they have cut with an ellipsis.
        words = {word.removesuffix("…") for word in search_term.split()} - {""}
        as_one_id = self._matching_escaped_id(search_term.strip())
        if len(words) <= MOST_WORDS and all(len(word) <= validation.MAX_TEXT for word in words):
            return queryset.filter(Q(*map(self.matching, words)) | as_one_id), False
        if as_one_id and (found := queryset.filter(as_one_id)).exists():
            return found, False
        limits = {"words": MOST_WORDS, "characters": validation.MAX_TEXT}
        problem = _("Search for at most %(words)d words of %(characters)d characters.")
        tell(request, problem % limits, messages.ERROR)
        return queryset.none(), False

    def _matching_escaped_id(self, text: str) -> Q:
        """Adapters escape a framework's id, such as a thread's, to make an identity of it."""
        escaped = re.sub(r"[%/\s]", lambda each: quote(each[0], safe=""), text.strip('"'))
        applies = "identity" in self.search_fields and 0 < len(escaped) <= validation.MAX_TEXT
        return containing(escaped, "identity") if applies and escaped != text else Q()

    def matching(self, word: str) -> Q:
        return containing(word, *self.search_fields)


class ReadOnlyAdmin(KeySearchAdmin):
    """A write from the admin's forms would bypass the fence, so not even a superuser may write."""

    change_list_template = "admin/continuity/list.html"
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    class Media:
        css = {"all": ["continuity/admin.css"]}
        js = ["continuity/tables.js"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any lookup on a model's own fields, which would reveal a payload bit by bit.
        return any(lookup == getattr(each, "parameter_name", None) for each in self.list_filter)

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: str | None = None
    ) -> Any:
        try:
            return super().get_object(request, validation.key(object_id, "id"), from_field)
        except InvalidRequest:
            return None


class AgentsListAdmin(ReadOnlyAdmin):
    """A list for whoever may see the agents, without Django's own pages for each row."""

    pages: ClassVar[Mapping[str, type[View]]] = {}
    """By the name of each page's URL."""
    route = "{}/"

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return may(request, SEE_AGENTS)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def get_urls(self) -> list[URLPattern]:
        urls = [each for each in super().get_urls() if not each.pattern.converters]
        for name, page in self.pages.items():
            view = self.admin_site.admin_view(page.as_view(model_admin=self))
            url_name = f"continuity_{self.opts.model_name}_{name}"
            urls.append(path(self.route.format(name), view, name=url_name))
        return urls
