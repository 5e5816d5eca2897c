"""Serialised values: a small value stays in its document, and a large value becomes a delta.

A channel's nth large value is a delta against number `n & (n - 1)`. So reading it takes about
log2(n) blobs. Pruning may rewrite a delta as a full blob, but what a blob decodes to never changes.
"""

from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NotRequired, TypedDict
from uuid import uuid4

from continuity.conf import config
from continuity.contrib.langgraph.operations import Serialised
from continuity.contrib.langgraph.tables import rows
from continuity.contrib.langgraph.tables.blob_cache import BlobCache
from continuity.contrib.langgraph.tables.rows import PARTS, body_of
from continuity.errors import Corruption
from continuity.protocol import validation
from continuity.store.adapters import IdentityRows, RowKey, codec

MAX_INLINE_BYTES = 2048

_cache = BlobCache()


class Blob(TypedDict):
    id: str
    size: int


class Value(TypedDict):
    type: str
    base64: NotRequired[str]
    number: NotRequired[int]
    chain: NotRequired[list[Blob]]
    """A full blob, and then deltas, each against the blob before it."""


def fits_inline(serialised: Serialised) -> bool:
    return len(serialised[1]) <= MAX_INLINE_BYTES


def store(thread: IdentityRows, serialised: Serialised, previous: Value | None = None) -> Value:
    kind, data = serialised
    validation.snapshot_size(len(data), config().max_snapshot_bytes)
    if fits_inline(serialised):
        return {"type": kind, "base64": b64encode(data).decode()}
    number, chain, base = _base_after(thread, previous)
    blob: Blob = {"id": uuid4().hex, "size": len(data)}
    for at, part in enumerate(codec.encode(data, base)):
        rows.insert(thread, PARTS, (blob["id"], at), part)
    _cache.add(thread.identity, blob["id"], bytes(data))
    return {"type": kind, "number": number, "chain": [*chain, blob]}


def load(thread: IdentityRows, value: Value) -> Serialised:
    if "chain" in value:
        return value["type"], _decode(thread, value["chain"])
    return value["type"], b64decode(value["base64"])


def parts_needed_by(values: Iterable[Value]) -> set[RowKey]:
    return {key for value in values for blob in value.get("chain", ()) for key in _parts_of(blob)}


class Rebaser:
    """Rewrites values so that they need no pruned base, which may contain removed text."""

    def __init__(self, thread: IdentityRows, kept_blobs: Collection[str]) -> None:
        self._thread = thread
        self._kept = kept_blobs
        self._made_whole: set[str] = set()

    def rebased(self, value: Value) -> Value:
        chain = value.get("chain", [])
        start = max((n + 1 for n, b in enumerate(chain) if b["id"] not in self._kept), default=0)
        if not start:
            return value
        if (first := chain[start]["id"]) not in self._made_whole:
            for at, part in enumerate(codec.encode(_decode(self._thread, chain[: start + 1]))):
                rows.replace(self._thread, PARTS, (first, at), (first, at), part)
            self._made_whole.add(first)
        return {**value, "chain": chain[start:]}


def _base_after(
    thread: IdentityRows, previous: Value | None
) -> tuple[int, list[Blob], bytes | None]:
    """The next value's number, and its base as a chain and as bytes."""
    if previous and "chain" in previous:
        number = previous["number"] + 1
        chain = previous["chain"][: number.bit_count()]
        with suppress(Corruption):
            base = _cache.get(thread.identity, chain[-1]["id"]) or _decode(thread, chain)
            return number, chain, base
    return 0, [], None


def _decode(thread: IdentityRows, chain: Sequence[Blob]) -> bytes:
    found = {row.key: row for row in thread.fetch(PARTS, blob=[blob["id"] for blob in chain])}
    data = b""
    for blob in chain:
        bodies = (body_of(found[key]) if key in found else b"" for key in _parts_of(blob))
        try:
            data = codec.decode(bodies, blob["size"], data)
        except codec.Damage as damage:
            raise Corruption(f"Blob {blob['id']} of {thread.identity!r} {damage}.") from None
        _cache.add(thread.identity, blob["id"], data)
    return data


def _parts_of(blob: Blob) -> Iterator[RowKey]:
    return ((blob["id"], number) for number in range(len(codec.offsets(blob["size"]))))
