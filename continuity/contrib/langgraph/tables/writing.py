"""Storing checkpoints and writes. The caller has passed the fence check."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from continuity.contrib.langgraph.tables import documents, rows, values
from continuity.contrib.langgraph.tables.documents import Channel, CheckpointDocument, WriteDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, TABLES, WRITES, body_of, digest
from continuity.contrib.langgraph.tables.values import Serialised
from continuity.errors import InvalidRequest
from continuity.store.adapters import IdentityRows, RowKey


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
    """Each serialises a channel, and is called only if the parent lacks that value."""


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


def put_checkpoint(thread: IdentityRows, new: NewCheckpoint) -> None:
    namespace = digest(new.namespace)
    near = thread.fetch(CHECKPOINTS, namespace=[namespace], checkpoint_id=[new.id, new.parent])
    found = {row.key[0]: row for row in near}
    if parent := found.get(new.parent or ""):
        channels = _channels(thread, new, documents.checkpoint_in(parent)["channels"])
    else:
        thread.ensure_record()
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
        rows.replace(thread, CHECKPOINTS, same.key, key, documents.encode(document))
    else:
        rows.insert(thread, CHECKPOINTS, key, documents.encode(document))


def put_writes(thread: IdentityRows, task: Task, writes: Sequence[NewWrite]) -> None:
    place = task.checkpoint_id, digest(task.namespace), digest(task.id)
    taken: set[object] = set()
    # Small, ordinary writes need no look first: the insert skips those that are already stored.
    if any(write.number < 0 or not values.fits_inline(write.value) for write in writes):
        same = {name: [value] for name, value in zip(WRITES.key, place, strict=False)}
        taken = {row.key[-1] for row in thread.fetch(WRITES, newest=False, **same)}
    fresh: dict[RowKey, bytes] = {}
    for write in {each.number: each for each in writes}.values():
        key = *place, write.number
        if write.number not in taken:
            body = _encode_write(thread, task, write)
            fresh[key] = rows.payload_for(WRITES, thread.identity, key, body)
        elif write.number < 0:
            rows.replace(thread, WRITES, key, key, _encode_write(thread, task, write))
    thread.insert_missing(WRITES, fresh.items())


def copy(source: IdentityRows, target: IdentityRows) -> None:
    if any(target.select(table).exists() for table in TABLES):
        raise InvalidRequest(f"{target.identity!r} is not empty, and a copy never overwrites.")
    target.ensure_record()
    for table in TABLES:
        for row in source.all_of(table):
            rows.insert(target, table, row.key, body_of(row))


def _channels(
    thread: IdentityRows, new: NewCheckpoint, of_parent: Mapping[str, Channel]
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


def _encode_write(thread: IdentityRows, task: Task, write: NewWrite) -> bytes:
    document: WriteDocument = {
        "task_id": task.id,
        "task_path": task.path,
        "number": write.number,
        "channel": write.channel,
        "value": values.store(thread, write.value),
    }
    return documents.encode(document)
