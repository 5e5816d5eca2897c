"""Turns replies into values and errors. A reply that is not Continuity's raises MALFORMED."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from types import NoneType
from typing import Any, TypeVar
from urllib.parse import parse_qs, unquote, urlsplit

from msgspec import DecodeError, convert, msgpack
from urllib3 import BaseHTTPResponse

from continuity.errors import ContinuityError, Corruption
from continuity.protocol import codec, wire
from continuity.protocol.operations import BoundGrant, Page
from continuity.protocol.routes import PublicRoute, Route
from continuity.types import Busy, LeaseGrant, Record, Snapshot, SnapshotInfo, revision_of

T = TypeVar("T")

# The errors that a reply of the wrong shape can raise.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError, DecodeError)
ERROR_CODE = re.compile(r"[a-z][a-z0-9_]{0,63}")
# Only a proxy answers with these statuses, even if its JSON looks like ours.
GATEWAY_STATUSES = (502, 504)


def result(route: Route, kind: Any, response: BaseHTTPResponse) -> Any:
    """Fields that a later server adds are ignored."""
    if kind is NoneType:
        if response.status != 204:
            raise ValueError("not an empty reply")
        return None
    if isinstance(route, PublicRoute):
        reply = json.loads(response.data)
        return convert(reply[route.reply_field] if route.reply_field else reply, kind)
    # Almost any single byte is valid msgpack, so a foreign reply could pass for a result.
    if response.headers.get("Content-Type") != codec.MSGPACK:
        raise ValueError("not msgpack")
    return msgpack.decode(response.data, type=kind)


def value(kind: type[T], response: BaseHTTPResponse) -> T:
    return convert(json.loads(response.data), kind)


def acquisitions(
    identities: Iterable[str], response: BaseHTTPResponse
) -> dict[str, LeaseGrant | Busy]:
    def read(entry: dict[str, Any]) -> LeaseGrant | Busy:
        if entry["status"] != "acquired":
            return convert(entry, Busy)
        if "record" not in entry:
            return convert(entry, LeaseGrant)
        grant = convert(entry, BoundGrant)
        if grant.snapshot and not _is_intact(grant.snapshot, grant.record):
            return replace(grant, snapshot=None)
        return grant

    return {entry["identity"]: read(entry) for entry in _entries(identities, response)}


def renewals(identities: Iterable[str], response: BaseHTTPResponse) -> dict[str, LeaseGrant | None]:
    return {
        entry["identity"]: None if entry["status"] == "lost" else convert(entry, LeaseGrant)
        for entry in _entries(identities, response)
    }


def records(identities: Iterable[str], response: BaseHTTPResponse) -> dict[str, Record | None]:
    def read(entry: dict[str, Any]) -> Record | None:
        return None if entry["state"] == "uninitialized" else convert(entry["record"], Record)

    results = json.loads(response.data)["results"]
    return {identity: read(results[identity]) for identity in identities}


def _entries(identities: Iterable[str], response: BaseHTTPResponse) -> Iterator[dict[str, Any]]:
    """The result for each identity that was not skipped."""
    results = json.loads(response.data)["results"]
    for identity in identities:
        if results[identity]["status"] != "skipped":
            yield {**results[identity], "identity": identity}


def page(kind: Any, response: BaseHTTPResponse) -> Page[Any]:
    """Only the cursor is taken from `next`: behind a proxy, its host may not be the server's."""
    data = json.loads(response.data)
    cursor = None if data["next"] is None else parse_qs(urlsplit(data["next"]).query)["cursor"][0]
    return Page(convert(data["results"], list[kind]), cursor)


def snapshot(asked_by: str, key: str, response: BaseHTTPResponse) -> Snapshot:
    """`asked_by` is the field that has to equal the key."""
    names = (field.name for field in codec.fields_of(SnapshotInfo))
    texts = {name: unquote(response.headers[wire.header_for(name)]) for name in names}
    info = convert(texts, SnapshotInfo, strict=False)
    if (getattr(info, asked_by), info.size) != (key, len(response.data)):
        raise ValueError("not the whole of the snapshot that was asked for")
    if revision_of(response.data) != info.revision:
        raise Corruption(f"The bytes that arrived for {key!r} do not match their revision.")
    return Snapshot(**vars(info), data=response.data)


def error(response: BaseHTTPResponse) -> ContinuityError:
    data = json.loads(response.data)
    if (kind := wire.ERRORS.get(data["code"])) is None:
        return _error_of_a_later_server(data, response.status)
    if kind.status != response.status:
        raise ValueError("not that code's status")
    carried = {name: data[name] for name in wire.carried_names(kind) if name in data}
    if carried.get("snapshot") is not None:
        carried["snapshot"] = convert(carried["snapshot"], SnapshotInfo)
    return kind(**carried)


def _is_intact(given: Snapshot, record: Record) -> bool:
    return given.session_id == record.session_id and revision_of(given.data) == given.revision


def _error_of_a_later_server(data: Mapping[str, Any], status: int) -> ContinuityError:
    if status < 400 or status in GATEWAY_STATUSES or not ERROR_CODE.fullmatch(data["code"]):
        raise ValueError("not an error of Continuity's")
    unknown = ContinuityError(convert(data["detail"], str))
    vars(unknown).update(code=data["code"], status=status)
    return unknown
