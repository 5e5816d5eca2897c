"""Sends an operation. Only those that need more than their declaration have a handler here."""

from dataclasses import replace
from datetime import datetime
from functools import partial, singledispatch
from typing import Any

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.requests import request_for
from continuity.client.transport import Request, Transport
from continuity.errors import ContinuityError, NotFound, StaleCheckpointVersion
from continuity.protocol import operations
from continuity.protocol.operations import (
    LIST_ROUTES,
    BoundGrant,
    HistoryPage,
    ListPage,
    Operation,
    Page,
    Result,
)
from continuity.protocol.routes import PrivateRoute
from continuity.types import (
    Busy,
    HistoryEntry,
    LeaseGrant,
    Record,
    Snapshot,
    SnapshotInfo,
    revision_of,
)

PAGE_SIZE = 1000
# The seconds by which a long poll may be late before it counts as lost.
LONG_POLL_MARGIN = 5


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
    results = transport.send(request_for(asked, read=read))
    for each in results.values():
        if isinstance(each, BoundGrant) and each.snapshot:
            transport.memory.remember(each.identity, each.snapshot.data)
    return results


@send.register
def _renew(asked: operations.Renew, transport: Transport) -> dict[str, LeaseGrant | None]:
    return transport.send(request_for(asked, read=partial(replies.renewals, asked.tokens)))


@send.register
def _resolve(asked: operations.Resolve, transport: Transport) -> dict[str, Record | None]:
    return transport.send(request_for(asked, read=partial(replies.records, asked.identities)))


@send.register
def _release(asked: operations.Release, transport: Transport) -> None:
    transport.memory.forget(asked.tokens)
    transport.send(request_for(asked))


@send.register
def _delete(asked: operations.DeleteRecord | operations.Erase, transport: Transport) -> Any:
    transport.memory.forget([asked.identity])
    return transport.send(request_for(asked))


@send.register
def _save(asked: operations.Save, transport: Transport) -> SnapshotInfo:
    asked = replace(asked, revision=revision_of(asked.data))
    sent = {**vars(asked.at), "fencing_token": asked.fencing_token, "revision": asked.revision}

    def is_this_save(info: SnapshotInfo) -> bool:
        return sent.items() <= vars(info).items()

    def read(response: BaseHTTPResponse) -> SnapshotInfo:
        if not is_this_save(info := replies.value(SnapshotInfo, response)):
            raise ValueError("not the reply to this save")
        return info

    def result_in(refusal: ContinuityError) -> SnapshotInfo | None:
        stored = refusal.snapshot if isinstance(refusal, StaleCheckpointVersion) else None
        return stored if stored and is_this_save(stored) else None

    def result_at(saved_at: datetime) -> SnapshotInfo:
        return SnapshotInfo(**sent, size=len(asked.data), saved_at=saved_at)

    request = whole = replace(
        request_for(asked, read=read), result_in=result_in, result_at=result_at
    )
    if delta := transport.memory.delta_to(asked.at.identity, asked.data):
        request = replace(whole, method=asked.delta_route.method, body=delta, in_full=lambda: whole)
    info = transport.send(request)
    transport.memory.remember(info.identity, asked.data)
    return info


@send.register
def _load(asked: operations.Load, transport: Transport) -> Snapshot | None:
    route = asked.route if asked.entry is None else asked.entry_route
    read = partial(replies.snapshot, "session_id", asked.session_id)
    snapshot = send_or_none(transport, request_for(asked, route, read), session_id=asked.session_id)
    if snapshot and asked.entry is None:
        transport.memory.remember(snapshot.identity, snapshot.data)
    return snapshot


@send.register
def _load_current(asked: operations.LoadCurrent, transport: Transport) -> Snapshot | None:
    read = partial(replies.snapshot, "identity", asked.identity)
    return send_or_none(transport, request_for(asked, read=read), identity=asked.identity)


@send.register(ListPage)
def _list_page(asked: ListPage[Any], transport: Transport) -> Page[Any]:
    route, query = LIST_ROUTES[asked.kind], {**asked.filters, **_paging(asked)}
    read = partial(replies.page, asked.kind)
    return transport.send(Request(route.method, route.path, route.effect, read, query))


@send.register
def _history_page(asked: HistoryPage, transport: Transport) -> Page[HistoryEntry]:
    request = request_for(asked, read=partial(replies.page, HistoryEntry))
    return transport.send(replace(request, query=_paging(asked)))


def _paging(asked: ListPage[Any] | HistoryPage) -> dict[str, object]:
    return {"page_size": asked.size or PAGE_SIZE, "cursor": asked.after}


def send_or_none(transport: Transport, request: Request[Result], **keys: str) -> Result | None:
    """None only for a 404 that names these keys. Any other 404 is about the URL."""
    try:
        return transport.send(request)
    except NotFound as missing:
        if keys.items() <= vars(missing).items():
            return None
        raise
