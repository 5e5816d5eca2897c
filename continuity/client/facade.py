"""ContinuityClient: which request each call is, and whether it may be repeated."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Self
from urllib.parse import quote

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.connections import Connections
from continuity.client.transport import Effect, Request, Transport
from continuity.concurrency.keeper import ConnectionKeeper
from continuity.errors import ContinuityError, NotFound, StaleCheckpointVersion
from continuity.holding.background import Background
from continuity.protocol import validation
from continuity.protocol.calls import Listed, Portable
from continuity.types import (
    Busy,
    Duration,
    Event,
    FencedRecord,
    HistoryEntry,
    LeaseGrant,
    LeaseInfo,
    Position,
    Record,
    Snapshot,
    SnapshotInfo,
    Tokens,
    revision_of,
)

ASYNC_THREADS = 6
PAGE_SIZE = 1000
# Text cut to this still matches no snapshot, and fits in a URL.
LONGER_THAN_ANY_REVISION = 100
LIST_ROUTES = {
    FencedRecord: "records/",
    LeaseInfo: "leases/",
    SnapshotInfo: "snapshots/",
    Event: "events/",
}


class ContinuityClient(Portable):
    """The store at `url`, where continuity.urls is mounted. Threads and tasks may share one."""

    def __init__(
        self,
        url: str,
        api_token: str | None = None,
        *,
        connect_timeout: Duration = 5,
        read_timeout: Duration = 30,
        retries: int = 7,
        ca_file: str | PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._transport = Transport(
            Connections(url, api_token, headers or {}, ca_file),
            validation.timeout(connect_timeout, "connect_timeout"),
            validation.timeout(read_timeout, "read_timeout"),
            validation.number(retries, "retries"),
        )
        self._threads = Background(ASYNC_THREADS, ConnectionKeeper())

    def __repr__(self) -> str:
        return f"ContinuityClient({self._transport.connections.url.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and keep none open from now on."""
        self._transport.connections.close()

    def max_fencing_token(self) -> int:
        read = partial(replies.field, "max_fencing_token", int)
        return self._transport.send(Request("GET", "fencing/", Effect.NONE, read))

    def _acquire(
        self, identities: Sequence[str], holder: str, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | Busy]:
        asked = {"identities": identities, "holder": holder, "ttl_ms": ttl_ms}
        asked |= {"lock_wait_ms": lock_wait_ms}
        read = partial(replies.acquisitions, identities)
        return self._transport.send(
            Request("POST", "leases/acquire/", Effect.REPEATABLE, read, json=asked)
        )

    def _renew(
        self, tokens: Tokens, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | None]:
        asked = {"grants": _grants(tokens), "ttl_ms": ttl_ms, "lock_wait_ms": lock_wait_ms}
        read = partial(replies.renewals, tokens)
        return self._transport.send(
            Request("POST", "leases/renew/", Effect.REPEATABLE, read, json=asked)
        )

    def _release(self, tokens: Tokens) -> None:
        asked = {"grants": _grants(tokens)}
        self._transport.send(
            Request("POST", "leases/release/", Effect.REPEATABLE, replies.nothing, json=asked)
        )

    def _revoke(self, identity: str, token: int, holder: str | None) -> bool:
        asked = {"identity": identity, "fencing_token": token, "holder": holder}
        read = partial(replies.field, "revoked", bool)
        return self._transport.send(
            Request("POST", "leases/revoke/", Effect.ONCE, read, json=asked)
        )

    def _resolve(self, identities: Sequence[str]) -> dict[str, Record | None]:
        read = partial(replies.results, identities, replies.resolved)
        asked = {"identities": identities}
        return self._transport.send(Request("POST", "resolve/", Effect.NONE, read, json=asked))

    def _upsert(self, record: Record, token: int) -> Record:
        asked = {**vars(record), "fencing_token": token}
        route = _route("records", asked.pop("identity"))
        read = partial(replies.whole, Record)
        return self._transport.send(Request("PUT", route, Effect.ONCE, read, json=asked))

    def _delete_record(self, identity: str, token: int) -> None:
        route, query = _route("records", identity), {"fencing_token": token}
        self._transport.send(Request("DELETE", route, Effect.ONCE, replies.nothing, query))

    def _save(self, at: Position, data: bytes, token: int) -> SnapshotInfo:
        ours = {**vars(at), "fencing_token": token, "revision": revision_of(data)}

        def is_ours(info: SnapshotInfo) -> bool:
            return ours.items() <= vars(info).items()

        def read(response: BaseHTTPResponse) -> SnapshotInfo:
            if not is_ours(info := replies.whole(SnapshotInfo, response)):
                raise ValueError("not the reply to this save")
            return info

        def recognise(refusal: ContinuityError) -> SnapshotInfo | None:
            stored = refusal.snapshot if isinstance(refusal, StaleCheckpointVersion) else None
            return stored if stored and is_ours(stored) else None

        route, query = _route("snapshots", at.session_id), ours | {"session_id": None}
        return self._transport.send(
            Request("PUT", route, Effect.REPEATABLE, read, query, data=data, recognise=recognise)
        )

    def _load(self, session_id: str, entry: int | None) -> Snapshot | None:
        route = _route("snapshots", session_id) + ("" if entry is None else f"history/{entry}/")
        read = partial(replies.snapshot, session_id)
        try:
            return self._transport.send(Request("GET", route, Effect.NONE, read))
        except NotFound as missing:
            # Any other 404 is about the URL, and says nothing of the snapshot.
            if missing.session_id != session_id:
                raise
            return None

    def _delete_snapshot(self, session_id: str, revision: str, token: int | None) -> bool:
        route, query = (
            _route("snapshots", session_id),
            {"revision": revision[:LONGER_THAN_ANY_REVISION], "fencing_token": token},
        )
        read = partial(replies.field, "deleted", bool)
        return self._transport.send(Request("DELETE", route, Effect.ONCE, read, query))

    def _list(self, kind: type[Listed], wanted: Mapping[str, object]) -> Iterator[Listed]:
        return self._pages(kind, LIST_ROUTES[kind], wanted)

    def _list_history(self, session_id: str) -> Iterator[HistoryEntry]:
        return self._pages(HistoryEntry, _route("snapshots", session_id) + "history/", {})

    def _pages(
        self, kind: type[replies.V], route: str, wanted: Mapping[str, object]
    ) -> Iterator[replies.V]:
        query, read = {**wanted, "page_size": PAGE_SIZE}, partial(replies.page, kind)
        while True:
            page, cursor = self._transport.send(Request("GET", route, Effect.NONE, read, query))
            yield from page
            if cursor is None:
                return
            query["cursor"] = cursor

    def _impatient(self, seconds: float) -> Self:
        twin = copy.copy(self)
        twin._transport = replace(self._transport, patience=seconds)
        return twin

    @property
    def _background(self) -> Background:
        return self._threads


def _route(collection: str, key: str) -> str:
    return f"{collection}/{quote(key, safe='')}/"


def _grants(tokens: Tokens) -> list[dict[str, object]]:
    return [
        {"identity": identity, "fencing_token": token}
        for identity, presented in tokens.items()
        for token in presented
    ]
