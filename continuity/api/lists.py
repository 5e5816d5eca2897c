"""Filtered, cursor-paged lists over the store's listings."""

from functools import cache
from typing import Any

from django import forms
from django.db.models import QuerySet
from django_filters import Filter, FilterSet
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import reading
from continuity.api.access import Level
from continuity.api.base import StoreView
from continuity.api.querying import within_call_timeout
from continuity.api.replies import Reply
from continuity.db.values import field_names
from continuity.errors import InvalidRequest
from continuity.protocol import validation
from continuity.store.listing import Listing, column_and_lookup

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class ExactFormField(forms.Field):
    """Unlike Django's own, it neither trims a value nor takes an empty one for none."""

    def clean(self, value: str | None) -> object:
        if value is None:
            return None
        name = str(self.label)
        check = validation.FILTERS[name]
        try:
            return check(
                BOOLEANS.get(value.lower()) if check is validation.boolean else value, name
            )
        except InvalidRequest as error:
            raise forms.ValidationError(error.fields[name]) from None


class ExactFilter(Filter):  # type: ignore[misc]
    field_class = ExactFormField


@cache
def _filterset_for(listing: Listing[Any]) -> Any:
    filters = {name: ExactFilter(*column_and_lookup(name), label=name) for name in listing.filters}
    return type("ListingFilterSet", (FilterSet,), filters)


class KeyPagination(CursorPagination):
    page_size = 100
    max_page_size = 1000
    page_size_query_param = "page_size"

    def __init__(self, ordering: str) -> None:
        self.ordering = ordering

    def get_page_size(self, request: Request) -> int | None:
        if (asked := request.query_params.get("page_size")) is not None:
            validation.number(validation.integer_or_text(asked), "page_size", lowest=1)
        return super().get_page_size(request)

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            if cursor := super().decode_cursor(request):
                self._check_position(cursor.position)
        except (NotFound, InvalidRequest):
            raise validation.invalid("cursor", "must come from a reply's next link") from None
        return cursor

    def _check_position(self, position: Any) -> None:
        validation.key(position, "cursor")


class NumberPagination(KeyPagination):
    def _check_position(self, position: Any) -> None:
        validation.number(validation.integer_or_text(position or ""), "cursor")


class ListView(StoreView):
    listing: Listing[Any]
    item_serializer: type[Reply]
    pagination: type[KeyPagination] = KeyPagination

    def get(self, request: Request) -> Response:
        paginator = self.pagination(self.listing.ordering)
        columns = {self.listing.ordering.removeprefix("-"), *field_names(self.listing.kind)}
        rows = self._rows().values(*sorted(columns))
        page = within_call_timeout(
            rows.db, lambda: paginator.paginate_queryset(rows.all(), request)
        )
        results = self.item_serializer(page, many=True).data
        return Response({"results": results, "next": paginator.get_next_link()})

    def _rows(self) -> QuerySet[Any]:
        rows = self.access.readable(self.listing.rows())
        filterset = _filterset_for(self.listing)(reading.query(self.request), queryset=rows)
        if not filterset.is_valid():
            raise ValidationError(filterset.errors)
        if identity := filterset.form.cleaned_data.get("identity"):
            self.access.require(Level.READ, [identity])
        filtered: QuerySet[Any] = filterset.qs
        return filtered
