"""Filtered lists, in pages that link to the next."""

from collections.abc import Callable
from functools import cache
from typing import Any

from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api.base import StoreView
from continuity.api.inputs import FilterField, Input
from continuity.api.replies import Reply
from continuity.errors import InvalidRequest
from continuity.protocol import operations, validation
from continuity.store.listing import Listing

Fetch = Callable[[operations.Cursor | None, int], operations.Page[Any]]
"""Is given where the page begins, and its size."""


class KeyPagination(CursorPagination):
    """DRF's cursors and links, for pages that the store reads."""

    page_size = 100
    max_page_size = 1000
    page_size_query_param = "page_size"

    def respond(self, request: Request, fetch: Fetch, serializer: type[Reply]) -> Response:
        size = self._size(request)
        page, link = fetch(self._start(request), size), None
        if page.next is not None:
            self.base_url = request.build_absolute_uri()
            link = self.encode_cursor(Cursor(0, False, page.next))  # type: ignore[arg-type]
        return Response({"results": [serializer.of(item) for item in page.items], "next": link})

    def _size(self, request: Request) -> int:
        if (asked := request.query_params.get("page_size")) is not None:
            validation.number(validation.integer_or_text(asked), "page_size", lowest=1)
        return self.get_page_size(request) or self.page_size

    def _start(self, request: Request) -> operations.Cursor | None:
        try:
            cursor = self.decode_cursor(request)
            return None if cursor is None else self._checked(cursor.position)
        except (NotFound, InvalidRequest):
            raise validation.invalid("cursor", "must come from a reply's next link") from None

    def _checked(self, position: Any) -> operations.Cursor:
        return validation.key(position, "cursor")


class NumberPagination(KeyPagination):
    def _checked(self, position: Any) -> operations.Cursor:
        return validation.number(validation.integer_or_text(position or ""), "cursor")


class ListView(StoreView):
    listing: Listing[Any]
    item_serializer: type[Reply]
    pagination: type[KeyPagination] = KeyPagination

    def get(self, request: Request) -> Response:
        def fetch(after: operations.Cursor | None, size: int) -> operations.Page[Any]:
            return self.backend.run(operations.ListPage(self.listing.kind, filters, after, size))

        filters = self.read_query(query_with(self.listing.filters))
        return self.pagination().respond(request, fetch, self.item_serializer)


@cache
def query_with(filters: tuple[str, ...]) -> type[Input]:
    return type("ListQuery", (Input,), {name: FilterField() for name in filters})
