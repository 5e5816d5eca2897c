"""Stores checkpoints and writes. The caller has passed the fence check."""

from collections.abc import Mapping

from continuity.contrib.langgraph.operations import NewCheckpoint, NewWrite, Task
from continuity.contrib.langgraph.tables import documents, rows, unfinished, values
from continuity.contrib.langgraph.tables.documents import Channel, CheckpointDocument, WriteDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, WRITES, digest
from continuity.errors import InvalidRequest
from continuity.store.adapters import AdapterRow, IdentityRows, RowKey


def put_checkpoint(thread: IdentityRows, new: NewCheckpoint, *, is_copy: bool = False) -> bool:
    """False, with nothing stored, if the parent lacks a value that was left out."""
    namespace, last = digest(new.namespace), _parent_if_it_has_the_last_id(thread, new)
    ids = [new.id, new.parent]
    near = last or thread.fetch(CHECKPOINTS, namespace=[namespace], checkpoint_id=ids)
    found = {row.key[0]: row for row in near}
    parent = found.get(new.parent or "")
    before = documents.checkpoint_in(parent) if parent else None
    of_parent = before["channels"] if before else {}
    if (channels := _channels(thread, new, of_parent)) is None:
        return False
    if parent is None:
        thread.ensure_record()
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
    if new.long_thread_id is not None:
        document["thread"] = new.long_thread_id
    key = new.id, namespace, "" if new.run_id is None else digest(new.run_id)
    if same := found.get(new.id):
        rows.replace(thread, CHECKPOINTS, same.key, key, documents.encode(document))
        return True
    if document["replayed"] and not is_copy and (before is None or "trimmed" in before):
        _refuse_if_parent_was_pruned(thread, new)
    is_late = not (last or is_copy) and _is_late(thread, new, parent)
    rows.insert(thread, CHECKPOINTS, key, documents.encode(document))
    if is_late:
        _move_to_old_end(thread, key, new.parent)
    return True


def put_writes(thread: IdentityRows, task: Task, *, is_copy: bool = False) -> None:
    """A copied write never replaces a write that was made in this store."""
    place = task.checkpoint_id, digest(task.namespace), digest(task.id)
    taken: dict[object, AdapterRow] = {}
    # Small, ordinary writes need no read first: the insert skips any that are already stored.
    if any(write.number < 0 or not values.fits_inline(write.value) for write in task.writes):
        same = {name: [value] for name, value in zip(WRITES.key, place, strict=False)}
        taken = {row.key[-1]: row for row in thread.fetch(WRITES, newest=False, **same)}
    fresh: dict[RowKey, bytes] = {}
    for write in {each.number: each for each in task.writes}.values():
        key, stored = (*place, write.number), taken.get(write.number)
        if stored is None:
            body = _encode_write(thread, task, write, is_copy)
            fresh[key] = rows.payload_for(WRITES, thread.identity, key, body)
        elif write.number < 0 and (not is_copy or "copied" in documents.write_in(stored)):
            rows.replace(thread, WRITES, key, key, _encode_write(thread, task, write, is_copy))
    thread.insert_missing(WRITES, fresh.items())


def _parent_if_it_has_the_last_id(thread: IdentityRows, new: NewCheckpoint) -> list[AdapterRow]:
    """The parent, if it has the highest stored id. In an ordinary run this is the only query."""
    if new.parent is None or new.id <= new.parent:
        return []
    namespace = digest(new.namespace)
    found = thread.fetch_from(CHECKPOINTS, "checkpoint_id", new.parent, 2, namespace=namespace)
    return found if [row.key[0] for row in found] == [new.parent] else []


def _refuse_if_parent_was_pruned(thread: IdentityRows, new: NewCheckpoint) -> None:
    """The new DeltaChannels would load empty. A copy made newest first adds the parent later."""
    newest = thread.fetch(CHECKPOINTS, newest=True, namespace=[digest(new.namespace)])
    if new.parent and newest and new.id > str(newest[0].key[0]):
        raise InvalidRequest(
            f"Checkpoint {new.parent!r} of {thread.identity!r} has been removed, so nothing that "
            "rebuilds a DeltaChannel from it can be stored. Begin at a checkpoint that is listed."
        )


def _is_late(thread: IdentityRows, new: NewCheckpoint, parent: AdapterRow | None) -> bool:
    """Whether newer checkpoints were stored first, as when a thread is copied newest first.

    An early id alone does not show that, because a run's clock may be wrong. A checkpoint from such
    a run has a stored parent and no stored child, and is not late.
    """
    namespace = digest(new.namespace)
    newest = thread.fetch(CHECKPOINTS, newest=True, namespace=[namespace])
    if unfinished.is_marked(thread):
        raise unfinished.refusal(thread)
    if not newest or (parent is None and new.id < str(newest[0].key[0])):
        return bool(newest)
    stored = thread.select(CHECKPOINTS, namespace=namespace).values_list(
        *CHECKPOINTS.key, "payload"
    )
    # A child has a later id, unless a wrong clock made it. Then it is the newest or the oldest row.
    others = *stored.filter(checkpoint_id__gt=new.id), *stored.order_by("pk")[:1]
    candidates = *newest, *thread.as_rows(CHECKPOINTS, others)
    return any(documents.checkpoint_in(row)["parent"] == new.id for row in candidates)


def _move_to_old_end(thread: IdentityRows, key: RowKey, parent: str | None) -> None:
    """Also moves the ancestors, so that the newest checkpoint never has a stored child."""
    while thread.move_to_old_end(CHECKPOINTS, key) and parent:
        if not (found := thread.fetch(CHECKPOINTS, namespace=[key[1]], checkpoint_id=[parent])):
            return
        key, parent = found[0].key, documents.checkpoint_in(found[0])["parent"]


def _channels(
    thread: IdentityRows, new: NewCheckpoint, of_parent: Mapping[str, Channel]
) -> dict[str, Channel] | None:
    """Compares only with the parent's versions: two forks may use a version for two values."""
    changed = set(new.changed)
    channels = {
        name: before
        for name, before in of_parent.items()
        if name not in changed and before["version"] is not None
        if before["version"] == new.versions.get(name)
    }
    given = {name: value for name, value in new.values.items() if value and name not in channels}
    if new.values.keys() - channels.keys() - given.keys():
        return None
    for name, value in given.items():
        base = of_parent[name]["value"] if name in of_parent else None
        channels[name] = {
            "version": new.versions.get(name),
            "value": values.store(thread, value, base),
        }
    return {name: channels[name] for name in {**new.values, **new.versions} if name in channels}


def _encode_write(thread: IdentityRows, task: Task, write: NewWrite, is_copy: bool) -> bytes:
    document: WriteDocument = {
        "task_id": task.id,
        "task_path": task.path,
        "number": write.number,
        "channel": write.channel,
        "value": values.store(thread, write.value),
    }
    if is_copy:
        document["copied"] = True
    return documents.encode(document)
