"""Filtered lists, in pages that link to the next."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from rest_framework import exceptions
from rest_framework.pagination import Cursor, CursorPagination

from continuity.api import reading
from continuity.api.endpoints import EndpointView, serves
from continuity.errors import InvalidRequest, NotFound
from continuity.protocol import validation
from continuity.protocol.arguments import KEY, Holder, Identity, Prefix, Rule, SessionId
from continuity.protocol.messages import MessagePage
from continuity.protocol.operations import LIST_ROUTES, HistoryPage, ListPage, Page
from continuity.protocol.routes import Effect, PublicRoute
from continuity.protocol.schedules import SchedulePage
from continuity.store import listing
from continuity.store.messages.reading import FILTERS as MESSAGE_FILTERS
from continuity.store.messages.schedules import FILTERS as SCHEDULE_FILTERS
from continuity.types import (
    ENDED_STATES,
    PENDING_STATES,
    Event,
    FencedRecord,
    LeaseInfo,
    Message,
    Schedule,
    SnapshotInfo,
)

_STATE = Rule(validation.state, {"type": "string", "enum": [*PENDING_STATES, *ENDED_STATES]})

CheckCursor = Callable[[str], str | int]


@dataclass(frozen=True)
class Filters:
    """Each list takes some of these."""

    prefix: Prefix | None = None
    identity: Identity | None = None
    session_id: SessionId | None = None
    holder: Holder | None = None
    live: bool | None = None
    kind: Annotated[str, KEY] | None = None
    state: Annotated[str, _STATE] | None = None


class Pagination(CursorPagination):
    """DRF's cursors and links, for pages that the store reads."""

    page_size = 100
    max_page_size = 1000
    page_size_query_param = "page_size"

    def read_page(
        self, view: EndpointView, first: ListPage[Any] | HistoryPage, check_cursor: CheckCursor
    ) -> dict[str, Any]:
        request = view.request
        if (asked := request.query_params.get("page_size")) is not None:
            validation.number(validation.integer_or_text(asked), "page_size", lowest=1)
        try:
            cursor = self.decode_cursor(request)
            after = None if cursor is None else check_cursor(str(cursor.position or ""))
        except (exceptions.NotFound, InvalidRequest):
            raise validation.invalid("cursor", "must come from a reply's next link") from None
        page = view.backend.run(replace(first, after=after, size=self.get_page_size(request)))
        if page.next is None:
            return {"results": page.items, "next": None}
        self.base_url = request.build_absolute_uri()
        link = self.encode_cursor(Cursor(0, False, page.next))  # type: ignore[arg-type]
        return {"results": page.items, "next": link}


_key_cursor = partial(validation.key, field="cursor")


def _number_cursor(text: str) -> int:
    return validation.number(validation.integer_or_text(text), "cursor")


def _message_cursor(text: str) -> str:
    identity, _, number = text.partition("/")
    _number_cursor(number)
    return f"{_key_cursor(identity)}/{number}"


def _schedule_cursor(text: str) -> str:
    identity, _, name = text.partition("/")
    return f"{_key_cursor(identity)}/{_key_cursor(name)}"


def _serve_list(
    kind: Any,
    filters: Collection[str],
    check_cursor: CheckCursor,
    operation: type[ListPage[Any]] = ListPage,
) -> None:
    unused = [name for name in Filters.__annotations__ if name not in filters]

    @serves(Filters, replace(LIST_ROUTES[kind], omits=unused), Page[kind])
    def serve(view: EndpointView) -> dict[str, Any]:
        return Pagination().read_page(view, operation(kind, view.read_arguments()), check_cursor)


_serve_list(FencedRecord, listing.RECORDS.filters, _key_cursor)
_serve_list(LeaseInfo, listing.LEASES.filters, _key_cursor)
_serve_list(SnapshotInfo, listing.SNAPSHOTS.filters, _key_cursor)
_serve_list(Event, listing.EVENTS.filters, _number_cursor)
_serve_list(Message, MESSAGE_FILTERS, _message_cursor, MessagePage)
_serve_list(Schedule, SCHEDULE_FILTERS, _schedule_cursor, SchedulePage)


@serves(HistoryPage)
def list_history(view: EndpointView) -> dict[str, Any]:
    first = HistoryPage(**view.read_arguments())
    reading.query(view.request)
    return Pagination().read_page(view, first, _number_cursor)


@dataclass(frozen=True)
class RecordArguments:
    """Read a record and its identity's fence."""

    identity: Identity


_GET_RECORD = PublicRoute("records/{identity}/", Effect.READ_ONLY, method="GET", name="get_record")


@serves(RecordArguments, _GET_RECORD, FencedRecord)
def get_record(view: EndpointView) -> FencedRecord:
    only = view.read_arguments()
    if not (found := view.backend.run(ListPage(FencedRecord, only)).items):
        raise NotFound(f"{only['identity']!r} has no record.", **only)
    return found[0]
