"""The log of the runs that a thread's latest turn made, and the notes of those runs.

Both are stored as writes that belong to no checkpoint. The log's channel is its version, and a
note's channel is the id of its run. Only the saver can deserialise their values, so a second write
beside the log has a JSON summary for pruning.
"""

import json
from dataclasses import dataclass

from continuity.contrib.langgraph.operations import (
    RUNS_ID,
    NewWrite,
    PendingWrite,
    ReviseRuns,
    Task,
)
from continuity.contrib.langgraph.tables import documents, reading, removal, values, writing
from continuity.contrib.langgraph.tables.rows import PARTS, WRITES, digest
from continuity.contrib.turns import message_id_in, unique_id_of
from continuity.store.adapters import IdentityRows

# The numbers of the two writes that have no task.
LOG, SUMMARY = 0, 1


@dataclass(frozen=True)
class LatestTurn:
    may_be_retried: bool
    began_at: str | None
    last_run_began_at: str | None


def load(thread: IdentityRows) -> list[PendingWrite]:
    writes = reading.writes_of(thread, "", [RUNS_ID])[RUNS_ID]
    return [reading.pending(thread, each) for each in writes if each["number"] != SUMMARY]


def latest_turn(thread: IdentityRows) -> LatestTurn | None:
    for row in thread.fetch(WRITES, checkpoint_id=[RUNS_ID], task=[digest("")], number=[SUMMARY]):
        summary = json.loads(values.load(thread, documents.write_in(row)["value"])[1])
        unique_ids, began_at = summary["messages"], summary["began_at"] or [None]
        unfinished = thread.unfinished_messages([message_id_in(each) for each in unique_ids])
        may_be_retried = any(unique_id_of(*each) in unique_ids for each in unfinished)
        return LatestTurn(may_be_retried, began_at[0], began_at[-1])
    return None


def note_ids(thread: IdentityRows) -> list[int]:
    notes = thread.select(WRITES, checkpoint_id=RUNS_ID).exclude(task=digest(""))
    return list(notes.values_list("pk", flat=True))


def revise(thread: IdentityRows, asked: ReviseRuns) -> bool:
    logs = thread.fetch(WRITES, checkpoint_id=[RUNS_ID], task=[digest("")])
    version = documents.write_in(logs[0])["channel"] if logs else None
    if version != asked.replaces:
        return version == asked.version
    _delete_writes(thread, "", RUNS_ID, "channel", asked.runs)
    summary = "json", json.dumps({"messages": asked.messages, "began_at": asked.began_at}).encode()
    writes = [NewWrite(LOG, asked.version, asked.log), NewWrite(SUMMARY, asked.version, summary)]
    writing.put_writes(thread, Task("", RUNS_ID, "", "", writes))
    for reset in asked.resets:
        _delete_writes(thread, reset.namespace, reset.checkpoint_id, "task_id", reset.finished)
        for task in reset.paused:
            writing.put_writes(thread, task)
    if asked.undone:
        removal.remove(thread, {(each, digest(namespace)) for namespace, each in asked.undone})
    return True


def _delete_writes(
    thread: IdentityRows, namespace: str, checkpoint_id: str, field: str, kept: list[str]
) -> None:
    """Deletes a checkpoint's writes, unless that field of a write has one of the `kept` values."""
    rows = thread.select(WRITES, namespace=digest(namespace), checkpoint_id=checkpoint_id)
    to_delete = {}
    for pk, *columns in rows.values_list("pk", *WRITES.key, "payload"):
        write = documents.write_in(thread.as_rows(WRITES, [columns])[0])
        if write.get(field) not in kept:
            to_delete[pk] = write["value"]
    thread.delete(WRITES, list(to_delete))
    # A write's value is never the base of a delta, so its parts can be deleted.
    blobs = {blob for blob, _ in values.parts_needed_by(to_delete.values())}
    for some in thread.chunks(list(blobs)):
        parts = thread.select(PARTS, blob__in=some)
        thread.delete(PARTS, list(parts.values_list("pk", flat=True)))
