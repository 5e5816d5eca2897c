"""A checkpoint as one JSON document, which the admin then shows as it does a snapshot."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from continuity.admin import exact_json
from continuity.admin.content import Content
from continuity.conf import config
from continuity.contrib.langgraph.admin.queries import Fetched, OverLimit, StoredCheckpoint
from continuity.contrib.langgraph.admin.transcoding import TooMuch, Transcoder
from continuity.contrib.langgraph.operations import Serialised

# About 150,000 of LangChain's messages.
MOST_VALUES = 4_000_000
ROOM_FOR_NAMES = 1024 * 1024


@dataclass(frozen=True)
class Document:
    data: bytes
    omissions: list[str]
    """The reasons why some values were left out."""


@dataclass(frozen=True)
class _Joined:
    """Lists to be written as one. A value that is not a list counts as one item."""

    values: list[Fetched]


def document_of(stored: StoredCheckpoint) -> Document:
    pending = [
        {"task": [write["task_path"], write["task_id"]], "writes": {write["channel"]: value}}
        for write, value in stored.writes
    ]
    return _written({"values": _values(stored), "pending_writes": pending, **stored.own})


def state_of(stored: StoredCheckpoint) -> Document:
    """For comparing. A parent's pending writes would make what a step added look removed."""
    return _written(_values(stored))


def _values(stored: StoredCheckpoint) -> dict[str, object]:
    """Sorted, because the order of the channels differs from one checkpoint to the next."""
    values = stored.channels | {name: _Joined(each) for name, each in stored.updates.items()}
    return {name: values[name] for name in sorted(values)}


def _written(fields: dict[str, object]) -> Document:
    (writer := _Writer(MOST_VALUES)).write(fields)
    return Document(bytes(writer.out), list(writer.omissions))


def fields_of(value: Fetched | None) -> dict[str, Any]:
    """The fields of a small value that is a dict. Empty for any other value."""
    with suppress(ValueError):
        (writer := _Writer(exact_json.MOST_VALUES)).write(value)
        fields = exact_json.parse(bytes(writer.out), slice(0, len(writer.out)))
        return fields if isinstance(fields, dict) else {}
    return {}


class _Writer:
    def __init__(self, most_values: int) -> None:
        self.out = bytearray()
        self.omissions: dict[str, None] = {}
        most_bytes = 3 * config().max_snapshot_bytes + ROOM_FOR_NAMES
        self._transcoder = Transcoder(self.out, most_values, most_bytes)

    def write(self, value: object) -> None:
        match value:
            case dict():
                self.out += b"{"
                for name, each in value.items():
                    self.out += json.dumps(name).encode() + b":"
                    self.write(each)
                    self.out += b","
                self._close(b"}")
            case list():
                self._list(value, is_joined=False)
            case _Joined(values):
                self._list(values, is_joined=True)
            case tuple():
                self._serialised(value)
            case OverLimit() | TooMuch():
                self._omit(_("A value is too large or too deeply nested to show."))
            case Exception():
                self._omit(str(value))
            case _:
                self.out += json.dumps(value).encode()

    def _list(self, values: Iterable[object], is_joined: bool) -> None:
        self.out += b"["
        for each in values:
            start = len(self.out)
            self.write(each)
            if is_joined and self.out.startswith(b"[", start):
                del self.out[-1], self.out[start]
            self.out += b"," * (len(self.out) > start)
        self._close(b"]")

    def _close(self, bracket: bytes) -> None:
        self.out[len(self.out) - self.out.endswith(b",") :] = bracket

    def _serialised(self, value: Serialised) -> None:
        kind, data = value
        start = len(self.out)
        try:
            if kind == "msgpack":
                self._transcoder.msgpack(data)
            elif kind == "json":
                self.out += _checked_json(data)
            elif kind in ("bytes", "bytearray"):
                self._transcoder.binary(data)
            elif kind == "null":
                self.out += b"null"
            else:
                self._omit(_why_unknown(kind))
        except TooMuch as error:
            del self.out[start:]
            self.write(error)
        except ValueError:
            del self.out[start:]
            self._omit(_("A value is not valid %s.") % kind)

    def _omit(self, reason: str) -> None:
        self.omissions[reason] = None
        self.write({"$not shown": reason})


def _checked_json(data: bytes) -> bytes:
    data = data.strip()
    if (
        Content(data if data.startswith((b"[", b"{")) else b"[%b]" % data).kind != "json"
        or not data
    ):
        raise ValueError("no JSON")
    return data


def _why_unknown(kind: str) -> str:
    if kind == "pickle":
        return _("A value is a pickle. The admin never loads one, because that can run code.")
    if "+" in kind:
        return _("A value is encrypted by the graph's serialiser, whose key the admin lacks.")
    return _("A value has the type %.40r, which only the graph's serialiser can read.") % kind
