"""The changes of a message's state that are allowed. docs/inbox.md has this table."""

from continuity.types import CANCELLED, DONE, FAILED, RUNNING, WAITING

TRANSITIONS = {
    (WAITING, RUNNING),
    (WAITING, CANCELLED),
    (RUNNING, RUNNING),
    (RUNNING, DONE),
    (RUNNING, WAITING),
    (RUNNING, FAILED),
    (RUNNING, CANCELLED),
    (FAILED, WAITING),
    (FAILED, CANCELLED),
}


def check(before: str, after: str) -> None:
    if (before, after) not in TRANSITIONS:
        raise RuntimeError(f"A message that is {before} cannot become {after}.")
