"""What each route takes, returns and refuses with."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter

from continuity import errors
from continuity.api import (
    events,
    history,
    inbox,
    inbox_inputs,
    inputs,
    leases,
    monitoring,
    records,
    replies,
    snapshots,
)
from continuity.api.base import StoreView
from continuity.api.lists import KeyPagination, ListView
from continuity.api.openapi import examples, shapes
from continuity.protocol import request_ids, validation, wire
from continuity.store.messages.reading import FILTERS
from continuity.types import ENDED_STATES, PENDING_STATES

BYTES = "application/octet-stream"

Refusals = list[type[errors.ContinuityError]]
ALWAYS: Refusals = [
    errors.InvalidRequest,
    errors.NotAuthenticated,
    errors.Forbidden,
    errors.NotFound,
    errors.Throttled,
    errors.QueryFailed,
    errors.Unavailable,
]
BODY: Refusals = [errors.LengthRequired, errors.TooLarge]
JSON_BODY: Refusals = [*BODY, errors.UnsupportedMediaType]
FENCE: Refusals = [errors.StaleFencingToken, errors.LeaseHeld]
BINDING: Refusals = [*FENCE, errors.StaleGeneration, errors.SessionConflict]
COMPARE_AND_SET: Refusals = [errors.BindingMismatch, errors.StaleCheckpointVersion]
UNREADABLE: Refusals = [errors.Corruption, errors.EncryptionKeyMissing]
SAVING: Refusals = [*BODY, *BINDING, *COMPARE_AND_SET, errors.EncryptionKeyMissing]
SENDING: Refusals = [*BODY, errors.MessageConflict, errors.InboxFull, *UNREADABLE]
IN_TURN: Refusals = [errors.StaleFencingToken, *UNREADABLE]


@dataclass(frozen=True)
class Operation:
    name: str
    success: dict[Any, Any]
    request: Any = None
    parameters: list[Any] = field(default_factory=list)
    refusals: Refusals = field(default_factory=list)
    needs_login: bool = True


def _in_path(name: str, schema: dict[str, Any] = inputs.KEY_SCHEMA) -> OpenApiParameter:
    example = {"example": examples.BY_NAME[name]}
    return OpenApiParameter(name, schema | example, OpenApiParameter.PATH)


def _list(name: str, view: type[ListView]) -> Operation:
    return _page(name, view.item_serializer, _filters(view.listing.filters))


def _filters(names: Iterable[str]) -> list[Any]:
    schemas: dict[Any, Any] = {
        validation.boolean: bool,
        validation.key: inputs.KEY_SCHEMA,
        validation.state: {"type": "string", "enum": [*PENDING_STATES, *ENDED_STATES]},
    }
    return [OpenApiParameter(name, schemas.get(validation.FILTERS[name], str)) for name in names]


def _page(name: str, item: type[replies.Reply], parameters: list[Any]) -> Operation:
    page_size = {"type": "integer", "minimum": 1, "default": KeyPagination.page_size}
    parameters += [
        OpenApiParameter("cursor", str, description="Follow `next` instead of building this."),
        OpenApiParameter("page_size", page_size, description="More than 1,000 counts as 1,000."),
    ]
    return Operation(name, {200: shapes.page_of(item)}, parameters=parameters)


def _post(name: str, request: type[inputs.Input], success: dict[Any, Any]) -> Operation:
    return Operation(name, success, request, refusals=JSON_BODY)


IDENTITY, SESSION_ID = _in_path("identity"), _in_path("session_id")
MESSAGE = [IDENTITY, _in_path("message_id")]
ENTRY = _in_path("entry", inputs.NUMBER_SCHEMA)
REQUEST_ID = OpenApiParameter(
    request_ids.HEADER,
    {"type": "string", "pattern": f"^{request_ids.PATTERN}$"},
    OpenApiParameter.HEADER,
    description="A UUIDv7 that a request shares with its repeats, so that none undoes a delete.",
)
INFO_HEADERS = [
    OpenApiParameter(wire.header_for(name), str, OpenApiParameter.HEADER, response=[200])
    for name in replies.SnapshotInfoSerializer().get_fields()
]

OPERATIONS: dict[type[StoreView], dict[str, Operation]] = {
    leases.LeaseListView: {"get": _list("list_leases", leases.LeaseListView)},
    leases.AcquireView: {
        "post": _post("acquire_leases", inputs.AcquireInput, {200: shapes.ACQUIRED})
    },
    leases.RenewView: {"post": _post("renew_leases", inputs.RenewInput, {200: shapes.RENEWED})},
    leases.ReleaseView: {"post": _post("release_leases", inputs.ReleaseInput, {204: None})},
    leases.RevokeView: {"post": _post("revoke_lease", inputs.RevokeInput, {200: shapes.REVOKED})},
    leases.FencingView: {"get": Operation("max_fencing_token", {200: shapes.FENCING})},
    records.ResolveView: {
        "post": _post("resolve_many", inputs.ResolveInput, {200: shapes.RESOLVED})
    },
    records.RecordListView: {"get": _list("list_records", records.RecordListView)},
    records.RecordView: {
        "get": Operation(
            "get_record", {200: replies.FencedRecordSerializer}, parameters=[IDENTITY]
        ),
        "put": Operation(
            "upsert_record",
            {200: replies.RecordSerializer},
            request=inputs.RecordInput,
            parameters=[IDENTITY],
            refusals=[*JSON_BODY, *BINDING],
        ),
        "delete": Operation(
            "delete_record",
            {204: None},
            parameters=[IDENTITY, inputs.DeleteRecordQuery],
            refusals=FENCE,
        ),
    },
    snapshots.CurrentView: {
        "get": Operation(
            "load_current",
            {(200, BYTES): OpenApiTypes.BINARY},
            parameters=[IDENTITY, *INFO_HEADERS],
            refusals=UNREADABLE,
        )
    },
    snapshots.SnapshotListView: {"get": _list("list_snapshots", snapshots.SnapshotListView)},
    snapshots.SnapshotView: {
        "get": Operation(
            "load_snapshot",
            {(200, BYTES): OpenApiTypes.BINARY},
            parameters=[SESSION_ID, *INFO_HEADERS],
            refusals=UNREADABLE,
        ),
        "put": Operation(
            "save_snapshot",
            {200: replies.SnapshotInfoSerializer},
            request={BYTES: OpenApiTypes.BINARY},
            parameters=[SESSION_ID, inputs.SaveQuery, REQUEST_ID],
            refusals=[*SAVING, errors.StaleRequest],
        ),
        "patch": Operation(
            "save_change",
            {200: replies.SnapshotInfoSerializer},
            request={BYTES: OpenApiTypes.BINARY},
            parameters=[SESSION_ID, inputs.SaveChangeQuery, REQUEST_ID],
            refusals=[*SAVING, errors.StaleRequest, errors.ChangeMismatch],
        ),
        "delete": Operation(
            "delete_snapshot",
            {200: shapes.DELETED},
            parameters=[SESSION_ID, inputs.DeleteSnapshotQuery],
            refusals=FENCE,
        ),
    },
    history.HistoryView: {
        "get": _page("list_history", replies.HistoryEntrySerializer, [SESSION_ID])
    },
    history.EntryView: {
        "get": Operation(
            "load_entry",
            {(200, BYTES): OpenApiTypes.BINARY},
            parameters=[SESSION_ID, ENTRY, *INFO_HEADERS],
            refusals=UNREADABLE,
        )
    },
    events.EventListView: {"get": _list("list_events", events.EventListView)},
    inbox.MessageListView: {
        "get": _page("list_messages", replies.MessageSerializer, _filters(FILTERS))
    },
    inbox.MessageView: {
        "put": Operation(
            "send_message",
            {200: replies.MessageSerializer},
            request={BYTES: OpenApiTypes.BINARY},
            parameters=[*MESSAGE, inbox_inputs.SendQuery, REQUEST_ID],
            refusals=[*SENDING, errors.StaleRequest],
        ),
        "get": Operation(
            "get_message",
            {200: replies.MessageSerializer},
            parameters=[*MESSAGE, inbox_inputs.GetQuery],
            refusals=UNREADABLE,
        ),
        "delete": Operation(
            "cancel_message",
            {200: shapes.CANCELLED},
            parameters=[*MESSAGE, REQUEST_ID],
            refusals=[errors.StaleRequest],
        ),
    },
    inbox.RetryView: {"post": Operation("retry_message", {200: shapes.RETRIED}, None, MESSAGE)},
    records.EraseView: {"post": _post("erase", inputs.EraseInput, {200: shapes.ERASED})},
    monitoring.StatsView: {
        "get": Operation(
            "stats", {200: replies.StatsSerializer}, parameters=[monitoring.StatsQuery]
        )
    },
    monitoring.MetricsView: {
        "get": Operation("metrics", {(200, monitoring.METRICS_TYPE): OpenApiTypes.STR})
    },
    monitoring.HealthView: {
        "get": Operation(
            "health", {200: shapes.HEALTHY}, refusals=[errors.Unavailable], needs_login=False
        )
    },
}
