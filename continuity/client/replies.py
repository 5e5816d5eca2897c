"""Turns replies into values and errors. What Continuity did not write raises MALFORMED."""

import json
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
from urllib3 import BaseHTTPResponse

from continuity.errors import ContinuityError, Corruption
from continuity.protocol import wire
from continuity.protocol.operations import BoundGrant, Page
from continuity.types import Busy, LeaseGrant, Record, Snapshot, SnapshotInfo, revision_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
V = TypeVar("V", bound="DataclassInstance")

# What reading a reply of the wrong shape runs into.
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError, msgspec.DecodeError)
ERROR_CODE = re.compile(r"[a-z][a-z0-9_]{0,63}")
# Only a proxy answers with these, even if its JSON looks like ours.
GATEWAY_STATUSES = (502, 504)


def body(response: BaseHTTPResponse) -> Any:
    return json.loads(response.data)


def exactly(kind: type[T], value: object) -> T:
    if type(value) is not kind:
        raise TypeError(f"not a {kind.__name__}")
    return value


def nothing(response: BaseHTTPResponse) -> None:
    if response.status != 204:
        raise ValueError("not an empty reply")


def value(kind: type[V], data: Mapping[str, Any]) -> V:
    """Fields that a later server adds are ignored."""

    def read(annotation: Any, raw: Any) -> object:
        if isinstance(annotation, UnionType):
            return None if raw is None else read(get_args(annotation)[0], raw)
        if annotation is bytes:
            return b64decode(raw, validate=True)
        if isinstance(annotation, type) and is_dataclass(annotation):
            return value(annotation, raw)
        if annotation is datetime:
            return datetime.fromisoformat(raw)
        if get_origin(annotation) is dict:
            return exactly(dict, raw)
        return exactly(annotation if isinstance(annotation, type) else str, raw)

    return kind(**{each.name: read(each.type, data[each.name]) for each in fields(kind)})


def whole(kind: type[V], response: BaseHTTPResponse) -> V:
    return value(kind, body(response))


def field(name: str, kind: type[T], response: BaseHTTPResponse) -> T:
    return exactly(kind, body(response)[name])


def results(
    identities: Iterable[str], read: Callable[[dict[str, Any]], T], response: BaseHTTPResponse
) -> dict[str, T]:
    entries = body(response)["results"]
    return {identity: read({**entries[identity], "identity": identity}) for identity in identities}


def acquisitions(
    identities: Iterable[str], response: BaseHTTPResponse
) -> dict[str, LeaseGrant | Busy]:
    def read(entry: dict[str, Any]) -> LeaseGrant | Busy:
        if entry["status"] != "acquired":
            return value(Busy, entry)
        if "record" not in entry:
            return value(LeaseGrant, entry)
        grant = value(BoundGrant, {"snapshot": None, **entry})
        if grant.snapshot and not _is_intact(grant.snapshot, grant.record):
            return replace(grant, snapshot=None)
        return grant

    return {
        identity: read(entry)
        for identity, entry in results(identities, dict, response).items()
        if entry["status"] != "skipped"
    }


def renewals(identities: Iterable[str], response: BaseHTTPResponse) -> dict[str, LeaseGrant | None]:
    return {
        identity: None if entry["status"] == "lost" else value(LeaseGrant, entry)
        for identity, entry in results(identities, dict, response).items()
        if entry["status"] != "skipped"
    }


def resolved(entry: dict[str, Any]) -> Record | None:
    return None if entry["state"] == "uninitialized" else value(Record, entry["record"])


def page(kind: type[V], response: BaseHTTPResponse) -> Page[V]:
    """Only the cursor is taken from `next`: behind a proxy, its host may not be the server's."""
    data = body(response)
    cursor = None if data["next"] is None else parse_qs(urlsplit(data["next"]).query)["cursor"][0]
    return Page([value(kind, item) for item in exactly(list, data["results"])], cursor)


def snapshot(asked_by: str, key: str, response: BaseHTTPResponse) -> Snapshot:
    """`asked_by` is the field that has to equal the key."""

    def header(name: str, annotation: object) -> object:
        text = unquote(response.headers[wire.header_for(name)])
        return int(text) if annotation is int else text

    info = value(SnapshotInfo, {f.name: header(f.name, f.type) for f in fields(SnapshotInfo)})
    if (getattr(info, asked_by), info.size) != (key, len(response.data)):
        raise ValueError("not the whole of the snapshot that was asked for")
    if revision_of(response.data) != info.revision:
        raise Corruption(f"The bytes that arrived for {key!r} do not match their revision.")
    return Snapshot(**vars(info), data=response.data)


def error(response: BaseHTTPResponse) -> ContinuityError:
    data = body(response)
    if (kind := wire.ERRORS.get(data["code"])) is None:
        return _error_of_a_later_server(data, response.status)
    if kind.status != response.status:
        raise ValueError("not that code's status")
    carried = {name: data[name] for name in wire.carried_names(kind) if name in data}
    if carried.get("snapshot") is not None:
        carried["snapshot"] = value(SnapshotInfo, carried["snapshot"])
    return kind(**carried)


def _is_intact(given: Snapshot, record: Record) -> bool:
    return given.session_id == record.session_id and revision_of(given.data) == given.revision


def _error_of_a_later_server(data: Mapping[str, Any], status: int) -> ContinuityError:
    if status < 400 or status in GATEWAY_STATUSES or not ERROR_CODE.fullmatch(data["code"]):
        raise ValueError("not an error of Continuity's")
    unknown = ContinuityError(exactly(str, data["detail"]))
    vars(unknown).update(code=data["code"], status=status)
    return unknown
