"""The changes of a message's state that are allowed. docs/inbox.md draws this table."""

from continuity.types import CANCELLED, DONE, FAILED, RUNNING, WAITING

TRANSITIONS = {
    (WAITING, RUNNING): "claimed, or taken",
    (WAITING, CANCELLED): "cancel",
    (RUNNING, RUNNING): "claimed after a crash",
    (RUNNING, DONE): "commit",
    (RUNNING, WAITING): "error, postponed or handed back",
    (RUNNING, FAILED): "Fail, or the last attempt",
    (FAILED, WAITING): "retry",
    (FAILED, CANCELLED): "cancel",
}


def check(before: str, after: str) -> None:
    if (before, after) not in TRANSITIONS:
        raise RuntimeError(f"A message that is {before} cannot become {after}.")
