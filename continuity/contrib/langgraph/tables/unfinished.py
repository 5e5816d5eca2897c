"""A thread that copy_from() has not finished has a marker, so that no run uses its old state.

The marker is stored as a write that belongs to no checkpoint, so export and verify cover it.
"""

from continuity.contrib.langgraph.operations import NewWrite, Task
from continuity.contrib.langgraph.tables.rows import WRITES
from continuity.errors import InvalidRequest
from continuity.store.adapters import IdentityRows

# Stored markers depend on this for ever.
MARK_ID = "continuity: partly copied"
MARK = Task("", MARK_ID, "", "", [NewWrite(0, "", ("null", b""))])


def is_marked(thread: IdentityRows) -> bool:
    return bool(thread.fetch(WRITES, checkpoint_id=[MARK_ID]))


def unmark(thread: IdentityRows) -> None:
    markers = thread.select(WRITES, checkpoint_id=MARK_ID)
    thread.delete(WRITES, list(markers.values_list("pk", flat=True)))


def refusal(thread: IdentityRows) -> InvalidRequest:
    return InvalidRequest(
        f"{thread.identity!r} is only partly copied. Let copy_from() finish, or run it again, "
        "or delete the thread."
    )
