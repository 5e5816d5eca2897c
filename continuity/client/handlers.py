"""Which request each operation is, and whether that may be repeated."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial, singledispatch
from typing import Any
from urllib.parse import quote

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.requests import request_for
from continuity.client.transport import Request, Transport
from continuity.errors import ContinuityError, NotFound, StaleCheckpointVersion
from continuity.protocol import operations
from continuity.protocol.operations import BoundGrant, HistoryPage, ListPage, Operation, Page
from continuity.protocol.routes import Effect, PrivateRoute
from continuity.types import (
    Busy,
    Event,
    FencedRecord,
    HistoryEntry,
    LeaseGrant,
    LeaseInfo,
    Message,
    Record,
    Snapshot,
    SnapshotInfo,
    Stats,
    Tokens,
    revision_of,
)

PAGE_SIZE = 1000
# Text cut to this still matches no snapshot, and fits in a URL.
LONGER_THAN_ANY_REVISION = 100
# The seconds by which a long poll may be late before it counts as lost.
LONG_POLL_MARGIN = 5
LIST_ROUTES = {
    FencedRecord: "records/",
    LeaseInfo: "leases/",
    SnapshotInfo: "snapshots/",
    Event: "events/",
    Message: "inbox/",
}


@singledispatch
def send(operation: Operation[Any], transport: Transport) -> Any:
    route = operation.route
    if isinstance(route, PrivateRoute) and route.is_long_poll:
        margin = min(transport.read_timeout, LONG_POLL_MARGIN)
        transport = replace(transport, read_timeout=vars(operation)["wait_ms"] / 1000 + margin)
    return transport.send(request_for(operation))


@send.register
def _acquire(asked: operations.Acquire, transport: Transport) -> dict[str, LeaseGrant | Busy]:
    read = partial(replies.acquisitions, asked.identities)
    results = transport.send(
        Request("POST", "leases/acquire/", Effect.IDEMPOTENT, read, json=vars(asked))
    )
    for each in results.values():
        if isinstance(each, BoundGrant) and each.snapshot:
            transport.memory.remember(each.identity, each.snapshot.data)
    return results


@send.register
def _renew(asked: operations.Renew, transport: Transport) -> dict[str, LeaseGrant | None]:
    body = _grants(asked.tokens) | {"ttl_ms": asked.ttl_ms, "lock_wait_ms": asked.lock_wait_ms}
    if asked.removes_hidden:
        body["removes_hidden"] = True
    read = partial(replies.renewals, asked.tokens)
    return transport.send(Request("POST", "leases/renew/", Effect.IDEMPOTENT, read, json=body))


@send.register
def _release(asked: operations.Release, transport: Transport) -> None:
    transport.memory.forget(asked.tokens)
    body = _grants(asked.tokens)
    transport.send(
        Request("POST", "leases/release/", Effect.IDEMPOTENT, replies.nothing, json=body)
    )


@send.register
def _revoke(asked: operations.Revoke, transport: Transport) -> bool:
    read = partial(replies.field, "revoked", bool)
    return transport.send(
        Request("POST", "leases/revoke/", Effect.NOT_IDEMPOTENT, read, json=vars(asked))
    )


@send.register
def _highest_fence(asked: operations.HighestFence, transport: Transport) -> int:
    read = partial(replies.field, "max_fencing_token", int)
    return transport.send(Request("GET", "fencing/", Effect.READ_ONLY, read))


@send.register
def _resolve(asked: operations.Resolve, transport: Transport) -> dict[str, Record | None]:
    read = partial(replies.results, asked.identities, replies.resolved)
    return transport.send(Request("POST", "resolve/", Effect.READ_ONLY, read, json=vars(asked)))


@send.register
def _upsert_record(asked: operations.UpsertRecord, transport: Transport) -> Record:
    body = {**vars(asked.record), "fencing_token": asked.fencing_token}
    route, read = route_to("records", body.pop("identity")), partial(replies.whole, Record)
    return transport.send(Request("PUT", route, Effect.NOT_IDEMPOTENT, read, json=body))


@send.register
def _delete_record(asked: operations.DeleteRecord, transport: Transport) -> None:
    transport.memory.forget([asked.identity])
    route = route_to("records", asked.identity)
    query = {"fencing_token": asked.fencing_token, "undoable": "true" if asked.undoable else None}
    transport.send(Request("DELETE", route, Effect.NOT_IDEMPOTENT, replies.nothing, query))


@send.register
def _erase(asked: operations.Erase, transport: Transport) -> bool:
    transport.memory.forget([asked.identity])
    read = partial(replies.field, "erased", bool)
    return transport.send(Request("POST", "erase/", Effect.NOT_IDEMPOTENT, read, json=vars(asked)))


@send.register
def _read_stats(asked: operations.ReadStats, transport: Transport) -> Stats:
    read = partial(replies.whole, Stats)
    return transport.send(Request("GET", "stats/", Effect.READ_ONLY, read, vars(asked)))


@send.register
def _save(asked: operations.Save, transport: Transport) -> SnapshotInfo:
    sent = {
        **vars(asked.at),
        "fencing_token": asked.fencing_token,
        "revision": revision_of(asked.data),
    }

    def is_this_save(info: SnapshotInfo) -> bool:
        return sent.items() <= vars(info).items()

    def read(response: BaseHTTPResponse) -> SnapshotInfo:
        if not is_this_save(info := replies.whole(SnapshotInfo, response)):
            raise ValueError("not the reply to this save")
        return info

    def recognise(refusal: ContinuityError) -> SnapshotInfo | None:
        stored = refusal.snapshot if isinstance(refusal, StaleCheckpointVersion) else None
        return stored if stored and is_this_save(stored) else None

    def first_answer(saved_at: datetime) -> SnapshotInfo:
        return SnapshotInfo(**sent, size=len(asked.data), saved_at=saved_at)

    route, query = route_to("snapshots", asked.at.session_id), sent | {"session_id": None}
    if not asked.keep_history:
        query["keep_history"] = "false"
    whole = Request("PUT", route, Effect.IDEMPOTENT, read, query, data=asked.data)
    request = whole = replace(whole, recognise=recognise, first_answer=first_answer)
    if change := transport.memory.change_to(asked.at.identity, asked.data):
        request = replace(whole, method="PATCH", data=change, in_full=lambda: whole)
    info = transport.send(request)
    transport.memory.remember(info.identity, asked.data)
    return info


@send.register
def _load(asked: operations.Load, transport: Transport) -> Snapshot | None:
    route = route_to("snapshots", asked.session_id)
    if asked.entry is not None:
        route += f"history/{asked.entry}/"
    read = partial(replies.snapshot, "session_id", asked.session_id)
    try:
        snapshot = transport.send(Request("GET", route, Effect.READ_ONLY, read))
    except NotFound as missing:
        # Any other 404 is about the URL, and says nothing of the snapshot.
        if missing.session_id != asked.session_id:
            raise
        return None
    if asked.entry is None:
        transport.memory.remember(snapshot.identity, snapshot.data)
    return snapshot


@send.register
def _load_current(asked: operations.LoadCurrent, transport: Transport) -> Snapshot | None:
    route = route_to("current", asked.identity)
    read = partial(replies.snapshot, "identity", asked.identity)
    try:
        return transport.send(Request("GET", route, Effect.READ_ONLY, read))
    except NotFound as missing:
        if missing.identity != asked.identity:
            raise
        return None


@send.register
def _delete_snapshot(asked: operations.DeleteSnapshot, transport: Transport) -> bool:
    query = {
        "revision": asked.revision[:LONGER_THAN_ANY_REVISION],
        "fencing_token": asked.fencing_token,
    }
    route, read = route_to("snapshots", asked.session_id), partial(replies.field, "deleted", bool)
    return transport.send(Request("DELETE", route, Effect.NOT_IDEMPOTENT, read, query))


@send.register(ListPage)
def _list_page(asked: ListPage[Any], transport: Transport) -> Page[Any]:
    query, read = {**asked.filters, **_paging(asked)}, partial(replies.page, asked.kind)
    return transport.send(Request("GET", LIST_ROUTES[asked.kind], Effect.READ_ONLY, read, query))


@send.register
def _history_page(asked: HistoryPage, transport: Transport) -> Page[HistoryEntry]:
    route = route_to("snapshots", asked.session_id) + "history/"
    read = partial(replies.page, HistoryEntry)
    return transport.send(Request("GET", route, Effect.READ_ONLY, read, _paging(asked)))


def route_to(collection: str, *keys: str) -> str:
    return "/".join([collection, *(quote(key, safe="") for key in keys), ""])


def _paging(asked: ListPage[Any] | HistoryPage) -> Mapping[str, object]:
    return {"page_size": asked.size or PAGE_SIZE, "cursor": asked.after}


def _grants(tokens: Tokens) -> dict[str, object]:
    grants = [
        {"identity": identity, "fencing_token": token}
        for identity, presented in tokens.items()
        for token in presented
    ]
    return {"grants": grants}
