"""Copies a thread: within the store, or checkpoint by checkpoint from another saver."""

from typing import Any

from continuity.contrib.langgraph.operations import CheckpointName, CopyIn, CopyThread, Heads
from continuity.contrib.langgraph.tables import documents, rows, unfinished, writing
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, TABLES, WRITES, body_of, digest
from continuity.errors import InvalidRequest
from continuity.store.adapters import AdapterRow, IdentityRows


def has_checkpoints(thread: IdentityRows) -> bool:
    return thread.select(CHECKPOINTS).exists()


def copy_thread(target: IdentityRows, asked: CopyThread) -> None:
    if any(target.select(table).exists() for table in TABLES):
        raise InvalidRequest(f"{target.identity!r} is not empty, and a copy never overwrites.")
    target.ensure_record()
    for table in TABLES:
        for row in target.of(asked.source).all_of(table):
            body = _renamed(row, asked.long_thread_id) if table == CHECKPOINTS else body_of(row)
            rows.insert(target, table, row.key, body)


def heads(thread: IdentityRows) -> Heads:
    namespaces = thread.select(CHECKPOINTS).values_list("namespace", flat=True).distinct()
    newest = dict(filter(None, (_last(thread, namespace=[each]) for each in namespaces)))
    has_own_writes = any(
        "copied" not in documents.write_in(row)
        for namespace, checkpoint_id in newest.items()
        for row in thread.fetch(
            WRITES, namespace=[digest(namespace)], checkpoint_id=[checkpoint_id]
        )
    )
    is_deleted = not newest and thread.was_deleted()
    return Heads(newest, _last(thread), has_own_writes, unfinished.is_marked(thread), is_deleted)


def copy_in(thread: IdentityRows, asked: CopyIn) -> bool | None:
    new = asked.checkpoint
    # After a lost reply, this checkpoint may already be the last.
    if _last(thread) not in (asked.after, (new.namespace, new.id)):
        return None
    if not thread.fetch(CHECKPOINTS, namespace=[digest(new.namespace)], checkpoint_id=[new.id]):
        if not writing.put_checkpoint(thread, new, is_copy=True):
            return False
        writing.put_writes(thread, unfinished.MARK)
    for task in asked.tasks:
        writing.put_writes(thread, task, is_copy=True)
    if asked.is_last:
        unfinished.unmark(thread)
    return True


def _last(thread: IdentityRows, **wanted: Any) -> CheckpointName | None:
    for row in thread.fetch(CHECKPOINTS, newest=True, **wanted):
        document = documents.checkpoint_in(row)
        return document["namespace"], document["id"]
    return None


def _renamed(row: AdapterRow, long_thread_id: str | None) -> bytes:
    document = documents.checkpoint_in(row)
    document.pop("thread", None)
    if long_thread_id is not None:
        document["thread"] = long_thread_id
    return documents.encode(document)
