from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import Contains
from django.http import HttpRequest

from continuity import validation
from continuity.errors import InvalidRequest

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


def in_utc(instant: datetime | None) -> str | None:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC" if instant else None


class KeySearchAdmin(ModelAdmin):
    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        # Django's icontains follows the column's collation, and ours are exact.
        for word in search_term.split():
            found = Q()
            for field in self.get_search_fields(request):
                found |= Q(Contains(F(field), word)) | Q(Contains(Lower(field), word.lower()))
            queryset = queryset.filter(found)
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
