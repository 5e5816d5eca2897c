"""A thread that was never held counts its writes, so that a run notices an overlapping run.

The count is stored as a write that belongs to no checkpoint, so export and verify cover it.
"""

import json
from collections.abc import Sequence

from continuity.contrib.langgraph.operations import BaseRevision, NewWrite, Task
from continuity.contrib.langgraph.tables import documents, values, writing
from continuity.contrib.langgraph.tables.documents import WriteDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, WRITES, digest
from continuity.errors import StaleCheckpointVersion
from continuity.store.adapters import IdentityRows

# Stored counts depend on this for ever.
REVISION_ID = "continuity: revision"


def read(thread: IdentityRows, writes: Sequence[WriteDocument]) -> tuple[int, str | None]:
    """The count, and the run that wrote last."""
    count, writer = json.loads(values.load(thread, writes[0]["value"])[1]) if writes else (0, None)
    return count, writer


def advance(thread: IdentityRows, base: BaseRevision | None) -> None:
    """Counts a write. Refuses it if another writer has written since the run loaded the thread."""
    stored = thread.fetch(WRITES, checkpoint_id=[REVISION_ID])
    count, writer = read(thread, [documents.write_in(row) for row in stored])
    if base and base.writer != writer and not _is_current(thread, base, count):
        raise StaleCheckpointVersion(
            f"Another run has written {thread.identity!r} since this one loaded it. Run this one "
            "again, or let runs take turns with `saver.hold(thread_id, wait=...)`.",
            identity=thread.identity,
            presented=base.revision or 0,
            current=count,
            snapshot=None,
        )
    if base or stored:
        value = "json", json.dumps([count + 1, base and base.writer]).encode()
        writing.put_writes(thread, Task("", REVISION_ID, "", "", [NewWrite(-1, "", value)]))


def _is_current(thread: IdentityRows, base: BaseRevision, count: int) -> bool:
    if base.revision is None:
        return not thread.select(CHECKPOINTS, namespace=digest("")).exists()
    return base.revision == count
