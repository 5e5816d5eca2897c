"""A thread that copy_from() has not finished has a mark, so that no run builds on its old state.

The mark is a write that belongs to no checkpoint, so it is exported and verified like any other.
"""

from continuity.contrib.langgraph.operations import NewWrite, Task
from continuity.contrib.langgraph.tables.rows import WRITES
from continuity.errors import InvalidRequest
from continuity.store.adapters import IdentityRows

# Stored marks depend on this for ever.
MARK_ID = "continuity: partly copied"
MARK = Task("", MARK_ID, "", "", [NewWrite(0, "", ("null", b""))])


def is_marked(thread: IdentityRows) -> bool:
    return bool(thread.fetch(WRITES, checkpoint_id=[MARK_ID]))


def unmark(thread: IdentityRows) -> None:
    marks = thread.select(WRITES, checkpoint_id=MARK_ID)
    thread.delete(WRITES, list(marks.values_list("pk", flat=True)))


def refusal(thread: IdentityRows) -> InvalidRequest:
    return InvalidRequest(
        f"{thread.identity!r} is only partly copied. Let copy_from() finish, or run it again, "
        "or delete the thread."
    )
