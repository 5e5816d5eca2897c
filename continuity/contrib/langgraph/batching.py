"""Under a hold, a task's writes wait briefly for the step's checkpoint, and commit with it.

That saves each step a transaction, and over HTTP a request. put_writes() still returns only after
the commit. Storing a task's writes is idempotent, so their two possible writers need no lock.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from continuity.concurrency.latch import Latch
from continuity.contrib.langgraph.operations import NewCheckpoint, Task
from continuity.errors import TooLarge, Unavailable
from continuity.holding.lease import HeldLease

# In seconds.
MAX_WAIT = 0.02
# In bytes. Larger writes are worth a transaction of their own.
MAX_BATCHED_BYTES = 64 * 1024

PutWithTasks = Callable[[list[Task]], bool]
"""Stores one checkpoint, with these tasks."""


@dataclass(frozen=True)
class WaitingTask:
    task: Task
    caller_has_left: Latch
    """Once this is set, the task must not be stored: a later run may have loaded without it."""
    stored: Latch = field(default_factory=Latch)


class Batch:
    """One hold's waiting tasks. Only the thread's write queue uses them, one call at a time."""

    def __init__(self, *, is_open: bool) -> None:
        self._waiting: list[WaitingTask] = []
        self._last_parent = ""
        self._is_open = is_open
        self._unanswered: PutWithTasks | None = None

    def admit(self, task: Task, caller_has_left: Latch) -> WaitingTask | None:
        """Adds the task to the batch, or returns None if it should be stored at once."""
        is_overtaken = task.checkpoint_id <= self._last_parent
        is_large = sum(len(each.value[1]) for each in task.writes) > MAX_BATCHED_BYTES
        # An error or an interrupt replaces an earlier write, and no checkpoint follows it.
        if not self._is_open or is_overtaken or is_large or task.has_special_write:
            return None
        self._waiting.append(waiting := WaitingTask(task, caller_has_left))
        return waiting

    def put(self, new: NewCheckpoint, send: PutWithTasks) -> bool:
        if self._unanswered:
            # Retry the unanswered put first, or it could arrive late and become the newest
            # checkpoint.
            self._send(self._unanswered, [])
        self._last_parent = new.parent or ""
        waiting = [each for each in self._waiting if not each.caller_has_left.is_set]
        self._waiting = []
        try:
            is_stored = self._send(send, [each.task for each in waiting])
        except TooLarge:
            if not waiting:
                raise
            return self._send(send, [])
        for each in waiting if is_stored else ():
            each.stored.set()
        return is_stored

    def close(self) -> None:
        """Ends batching after a timeout, because each waiting task blocks a thread of the run."""
        self._is_open = False
        self._waiting = []

    def _send(self, send: PutWithTasks, tasks: list[Task]) -> bool:
        earlier, self._unanswered = self._unanswered, None
        try:
            return send(tasks)
        except Unavailable as error:
            self._unanswered = send if error.outcome_unknown else earlier
            raise


_batches: WeakKeyDictionary[HeldLease, Batch] = WeakKeyDictionary()


def batch_of(lease: HeldLease | None) -> Batch:
    return _batches.setdefault(lease, Batch(is_open=True)) if lease else Batch(is_open=False)
