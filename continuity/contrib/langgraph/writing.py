"""Storing checkpoints and writes. The caller has passed the fence check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from uuid import uuid4

from continuity.contrib.langgraph import documents, values
from continuity.contrib.langgraph.documents import Channel, CheckpointDocument, WriteDocument
from continuity.contrib.langgraph.rows import (
    CHECKPOINTS,
    TABLES,
    WRITES,
    ThreadRows,
    body_of,
    digest,
)
from continuity.contrib.langgraph.values import Serialised
from continuity.errors import InvalidRequest
from continuity.store import fences, records
from continuity.store.storage.adapter_tables import RowKey
from continuity.types import Record


@dataclass(frozen=True)
class NewCheckpoint:
    id: str
    namespace: str
    parent: str | None
    run_id: str | None
    enclosing: list[str]
    delta_channels: Collection[str]
    checkpoint: Serialised
    metadata: Serialised
    versions: Mapping[str, str | int | float]
    changed: Collection[str]
    values: Mapping[str, Callable[[], Serialised]]
    """Called only for those that the parent does not have already."""


@dataclass(frozen=True)
class NewWrite:
    number: int
    """Below 0 for the special channels, whose writes replace earlier ones."""
    channel: str
    value: Serialised


@dataclass(frozen=True)
class Task:
    namespace: str
    checkpoint_id: str
    id: str
    path: str


def put_checkpoint(thread: ThreadRows, new: NewCheckpoint) -> None:
    namespace = digest(new.namespace)
    near = thread.fetch(CHECKPOINTS, namespace=[namespace], checkpoint_id=[new.id, new.parent])
    found = {row.key[0]: row for row in near}
    if parent := found.get(new.parent or ""):
        channels = _channels(thread, new, documents.checkpoint_in(parent)["channels"])
    else:
        ensure_record(thread)
        channels = _channels(thread, new, {})
    document: CheckpointDocument = {
        "id": new.id,
        "namespace": new.namespace,
        "parent": new.parent,
        "enclosing": new.enclosing,
        "replayed": sorted(set(new.delta_channels) & new.versions.keys() - channels.keys()),
        "checkpoint": values.store(thread, new.checkpoint),
        "metadata": values.store(thread, new.metadata),
        "channels": channels,
    }
    key = new.id, namespace, "" if new.run_id is None else digest(new.run_id)
    if same := found.get(new.id):
        thread.replace(CHECKPOINTS, same.key, key, documents.encode(document))
    else:
        thread.insert(CHECKPOINTS, [(key, documents.encode(document))])


def put_writes(thread: ThreadRows, task: Task, writes: Sequence[NewWrite]) -> None:
    place = task.checkpoint_id, digest(task.namespace), digest(task.id)
    taken: set[object] = set()
    # For the others, it is enough that the insert passes over those that are stored.
    if any(write.number < 0 or not values.fits_inline(write.value) for write in writes):
        same = {name: [value] for name, value in zip(WRITES.key, place, strict=False)}
        taken = {row.key[-1] for row in thread.fetch(WRITES, newest=False, **same)}
    fresh: dict[RowKey, bytes] = {}
    for write in {each.number: each for each in writes}.values():
        key = *place, write.number
        if write.number not in taken:
            fresh[key] = _encode_write(thread, task, write)
        elif write.number < 0:
            thread.replace(WRITES, key, key, _encode_write(thread, task, write))
    thread.insert_missing(WRITES, fresh.items())


def copy(source: ThreadRows, target: ThreadRows) -> None:
    if any(target.select(table).exists() for table in TABLES):
        raise InvalidRequest(f"{target.identity!r} is not empty, and a copy replaces nothing.")
    ensure_record(target)
    for table in TABLES:
        for row in source.all_of(table):
            target.insert(table, [(row.key, body_of(row))])


def ensure_record(thread: ThreadRows) -> None:
    """It is the record that shows a thread in the admin and the API."""
    transaction, identity = thread.transaction, thread.identity
    if records.current(transaction, identity) is None:
        record = Record(identity, str(uuid4()), str(uuid4()), 0, 0)
        records.upsert(transaction, record, fences.lock(transaction, identity).fence)


def _channels(
    thread: ThreadRows, new: NewCheckpoint, of_parent: Mapping[str, Channel]
) -> dict[str, Channel]:
    """Versions are only compared with the parent's: two forks may use one for different values."""
    channels: dict[str, Channel] = {}
    for name in {**new.values, **new.versions}:
        version, before = new.versions.get(name), of_parent.get(name)
        unchanged = version is not None and name not in new.changed
        if before and unchanged and before["version"] == version:
            channels[name] = before
        elif name in new.values:
            value = values.store(thread, new.values[name](), before["value"] if before else None)
            channels[name] = {"version": version, "value": value}
    return channels


def _encode_write(thread: ThreadRows, task: Task, write: NewWrite) -> bytes:
    document: WriteDocument = {
        "task_id": task.id,
        "task_path": task.path,
        "number": write.number,
        "channel": write.channel,
        "value": values.store(thread, write.value),
    }
    return documents.encode(document)
