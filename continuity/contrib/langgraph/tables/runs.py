"""The log of the runs that a thread's latest turn made, and the notes of those runs.

They are writes that belong to no checkpoint. The log's channel is its version, and a note's channel
is the id of its run. Their values are the client's business.
"""

from collections.abc import Callable

from continuity.contrib.langgraph.operations import (
    RUNS_ID,
    NewWrite,
    PendingWrite,
    ReviseRuns,
    Task,
)
from continuity.contrib.langgraph.tables import documents, reading, removal, values, writing
from continuity.contrib.langgraph.tables.documents import WriteDocument
from continuity.contrib.langgraph.tables.rows import PARTS, WRITES, digest
from continuity.store.adapters import IdentityRows


def load(thread: IdentityRows) -> list[PendingWrite]:
    return [
        reading.pending(thread, each) for each in reading.writes_of(thread, "", [RUNS_ID])[RUNS_ID]
    ]


def revise(thread: IdentityRows, asked: ReviseRuns) -> bool:
    logs = thread.fetch(WRITES, checkpoint_id=[RUNS_ID], task=[digest("")])
    version = documents.write_in(logs[0])["channel"] if logs else None
    if version != asked.replaces:
        return version == asked.version
    _delete_writes(thread, "", RUNS_ID, lambda write: write["channel"] in asked.runs)
    writing.put_writes(thread, Task("", RUNS_ID, "", "", [NewWrite(0, asked.version, asked.log)]))
    for reset in asked.resets:
        _delete_writes(thread, reset.namespace, reset.checkpoint_id, _is_of(reset.finished))
        for task in reset.paused:
            writing.put_writes(thread, task)
    if asked.undone:
        removal.remove(thread, {(each, digest(namespace)) for namespace, each in asked.undone})
    return True


def _is_of(task_ids: list[str]) -> Callable[[WriteDocument], bool]:
    return lambda write: write["task_id"] in task_ids


def _delete_writes(
    thread: IdentityRows,
    namespace: str,
    checkpoint_id: str,
    is_kept: Callable[[WriteDocument], bool],
) -> None:
    rows = thread.select(WRITES, namespace=digest(namespace), checkpoint_id=checkpoint_id)
    doomed = {}
    for pk, *columns in rows.values_list("pk", *WRITES.key, "payload"):
        if not is_kept(write := documents.write_in(thread.as_rows(WRITES, [columns])[0])):
            doomed[pk] = write["value"]
    thread.delete(WRITES, list(doomed))
    # No value is a delta against a write's.
    for blobs in thread.chunks(list({blob for blob, _ in values.parts_needed_by(doomed.values())})):
        parts = thread.select(PARTS, blob__in=blobs)
        thread.delete(PARTS, list(parts.values_list("pk", flat=True)))
