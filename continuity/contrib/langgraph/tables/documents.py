"""What the row of a checkpoint or of a write holds: compressed JSON that refers to its values."""

import json
from typing import Any, NotRequired, TypedDict

from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, body_of
from continuity.contrib.langgraph.tables.values import Value
from continuity.errors import TooLarge
from continuity.store.adapters import AdapterRow, codec, reading

SIZE_BYTES = 4


class Channel(TypedDict):
    version: str | int | float | None
    value: Value


class CheckpointDocument(TypedDict):
    id: str
    namespace: str
    parent: str | None
    enclosing: list[str]
    """For a subgraph, the checkpoints that the enclosing graphs were at."""
    replayed: list[str]
    """The DeltaChannels that have to be rebuilt from the checkpoint's ancestors."""
    checkpoint: Value
    metadata: Value
    channels: dict[str, Channel]
    thread: NotRequired[str]
    """The thread's escaped id, if its identity was shortened."""
    trimmed: NotRequired[bool]
    """Present if the checkpoint was pruned down to what a later checkpoint's DeltaChannels need."""


class WriteDocument(TypedDict):
    task_id: str
    task_path: str
    number: int
    channel: str
    value: Value
    copied: NotRequired[bool]
    """Present if copy_from() made the write."""


def encode(document: CheckpointDocument | WriteDocument) -> bytes:
    text = json.dumps(document, separators=(",", ":")).encode()
    if len(text) > codec.PART_SIZE:
        raise TooLarge(
            f"The names and small values of one checkpoint or write take {len(text)} bytes, "
            f"and may take {codec.PART_SIZE}.",
            limit=codec.PART_SIZE,
        )
    (part,) = codec.encode(text)
    return len(text).to_bytes(SIZE_BYTES) + part


def checkpoint_in(row: AdapterRow) -> CheckpointDocument:
    document: CheckpointDocument = _decode(row)
    return document


def write_in(row: AdapterRow) -> WriteDocument:
    document: WriteDocument = _decode(row)
    return document


def values_in(row: AdapterRow) -> list[Value]:
    if row.table != CHECKPOINTS:
        return [write_in(row)["value"]]
    document = checkpoint_in(row)
    channels = (each["value"] for each in document["channels"].values())
    return [document["checkpoint"], document["metadata"], *channels]


def _decode(row: AdapterRow) -> Any:
    body = body_of(row)
    with reading(str(row)):
        return json.loads(codec.decode([body[SIZE_BYTES:]], int.from_bytes(body[:SIZE_BYTES])))
