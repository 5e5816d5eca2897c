"""A checkpoint as one JSON document, which the admin then shows as it does a snapshot."""

import hashlib
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from continuity.admin import exact_json
from continuity.admin.exact_json import TooLargeToParse
from continuity.admin.reading.shapes import ChatMessage, ChatPart, Kind
from continuity.contrib.langgraph.admin.queries import Fetched, OverLimit, StoredCheckpoint
from continuity.contrib.langgraph.admin.transcoding import Transcoder, tagged_bytes

# Decoded, a byte of msgpack can take 40 bytes of memory even if it opens no container.
LARGEST_VALUE = 4 * 1024 * 1024
MOST_VALUES = exact_json.MOST_VALUES
KNOWN_TYPES = ("msgpack", "json", "bytes", "bytearray", "null")
PENDING_KINDS: dict[str, Kind] = {"__error__": "error", "__interrupt__": "question"}


@dataclass(frozen=True)
class Document:
    data: bytes
    omissions: list[str]
    """The reasons why some values were left out."""


def document_of(stored: StoredCheckpoint, for_download: bool = False) -> Document:
    """A download has the stored bytes of each value that is too large to decode."""
    decoder = _Decoder(keeps_large_values=for_download)
    own = {name: decoder.decode(value) for name, value in stored.own.items()}
    values = decoder.channels(stored)
    pending = [
        {
            "task": [write["task_path"], write["task_id"]],
            "writes": {write["channel"]: decoder.decode(value)},
        }
        for write, value in stored.writes
    ]
    return decoder.document({"values": values, "pending_writes": pending, **own})


def state_of(stored: StoredCheckpoint) -> Document:
    """For comparing. A parent's pending writes would make what a step added look removed."""
    decoder = _Decoder()
    return decoder.document(decoder.channels(stored))


def unanswered(stored: StoredCheckpoint) -> list[ChatMessage]:
    """The exceptions and the questions of the nodes that ran after this checkpoint."""
    decoder, found = _Decoder(), []
    for write, value in stored.writes:
        if kind := PENDING_KINDS.get(write["channel"]):
            parts = [ChatPart(kind, each) for each in _payloads(decoder.decode(value))]
            # A task's path ends with the name of its node.
            found.append(
                ChatMessage("assistant", write["task_path"].rpartition(", ")[2], parts, {})
            )
    return found


def _payloads(value: object) -> list[object]:
    """What a node gave to interrupt(), without LangGraph's wrappers around it."""
    match value:
        case list():
            return [payload for each in value for payload in _payloads(each)]
        case {"$type": "langgraph.types.Interrupt", "value": {"value": question}}:
            return [question]
    return [value]


def fields_of(value: Fetched | None) -> dict[str, Any]:
    """The fields of a value that is a dict. Empty for any other value."""
    fields = value and _Decoder().decode(value)
    return fields if isinstance(fields, dict) else {}


class _Decoder:
    """Decodes the values of one document, within limits that they share."""

    def __init__(self, keeps_large_values: bool = False) -> None:
        self._keeps_large_values = keeps_large_values
        self._bytes_left = exact_json.MOST_BYTES
        self._transcoder = Transcoder(MOST_VALUES)
        self._omissions: dict[str, None] = {}

    def document(self, fields: dict[str, object]) -> Document:
        return Document(exact_json.write(fields), list(self._omissions))

    def channels(self, stored: StoredCheckpoint) -> dict[str, object]:
        """Sorted, because the order of the channels differs from one checkpoint to the next."""
        return {
            name: self._joined(stored.updates[name])
            if name in stored.updates
            else self.decode(stored.channels[name])
            for name in sorted(stored.channels | stored.updates)
        }

    def _joined(self, updates: list[Fetched]) -> list[object]:
        """One list of all the updates' items. An update that is not a list counts as one item."""
        decoded = map(self.decode, updates)
        return [item for each in decoded for item in (each if isinstance(each, list) else [each])]

    def decode(self, value: Fetched) -> object:
        too_large = _("A value is too large or too deeply nested to show.")
        if isinstance(value, Exception):
            return self._omit(too_large if isinstance(value, OverLimit) else str(value))
        kind, data = value
        try:
            if kind in KNOWN_TYPES:
                return self._decode(kind, data)
            reason = _why_unknown(kind)
        except TooLargeToParse:
            if self._keeps_large_values:
                return tagged_bytes(data, kind)
            reason = f"{too_large} {_('The download has its stored bytes.')}"
        except ValueError:
            reason = _("A value is not valid %s.") % kind
        # With its digest, a value that is left out still shows in a comparison if it has changed.
        return self._omit(reason) | {"sha256": hashlib.sha256(data).hexdigest()}

    def _decode(self, kind: str, data: bytes) -> object:
        if len(data) > min(LARGEST_VALUE, self._bytes_left):
            raise TooLargeToParse
        self._bytes_left -= len(data)
        if kind == "msgpack":
            return self._transcoder.msgpack(data)
        if kind == "json":
            self._transcoder.count(exact_json.count_values(data))
            (value,) = exact_json.parse(data)
            return value
        return None if kind == "null" else tagged_bytes(data)

    def _omit(self, reason: str) -> dict[str, object]:
        self._omissions[reason] = None
        return {"$not shown": reason}


def _why_unknown(kind: str) -> str:
    if kind == "pickle":
        return _("A value is a pickle. The admin never loads one, because that can run code.")
    if "+" in kind:
        return _("A value is encrypted by the graph's serialiser, whose key the admin lacks.")
    return _("A value has the type %.40r, which only the graph's serialiser can read.") % kind
