import re
from datetime import datetime
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from continuity import validation
from continuity.errors import InvalidRequest

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

MOST_WORDS = 5


def in_utc(instant: datetime | None) -> str | None:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC" if instant else None


def _in_any_case(word: str) -> str:
    """Our columns' collations fold no case, and each database's LOWER() folds differently."""
    spellings = (sorted({each, each.lower(), each.upper()}) for each in word)
    return "".join(f"({'|'.join(map(re.escape, each))})" for each in spellings)


class KeySearchAdmin(ModelAdmin):
    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        words = set(search_term.split())
        if len(words) > MOST_WORDS or any(len(word) > validation.MAX_TEXT for word in words):
            limits = {"words": MOST_WORDS, "characters": validation.MAX_TEXT}
            problem = _("Search for at most %(words)d words of %(characters)d characters.")
            self.message_user(request, problem % limits, messages.ERROR)
            return queryset.none(), False
        for pattern in map(_in_any_case, words):
            matches = [(f"{field}__regex", pattern) for field in self.get_search_fields(request)]
            queryset = queryset.filter(reduce(or_, map(Q, matches)))
        return queryset, False


class ReadOnlyAdmin(KeySearchAdmin):
    """A write from here would go around the fence, so not even a superuser may make one."""

    show_full_result_count = False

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
