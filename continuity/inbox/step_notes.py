"""Numbers an attempt's steps, and queues the times of the steps that raised or were skipped."""

import time
from collections import deque
from contextlib import suppress
from itertools import count

from continuity.errors import ContinuityError
from continuity.protocol import validation
from continuity.protocol.attempts import NoteSteps, StepNote
from continuity.protocol.backend import Backend


class StepNotes:
    """A step may raise or be skipped on an event loop, so its note waits for the next write."""

    def __init__(self) -> None:
        self._positions = count(1)
        self._skipped: dict[str, int] = {}
        self._unsent: deque[tuple[int, float, str | None]] = deque()

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def begin(self, step: str) -> int:
        """The step's position. A task can be skipped and then run again, but is listed once."""
        return self._skipped.pop(step, None) or next(self._positions)

    def skip(self, step: str) -> None:
        self._skipped[step] = position = next(self._positions)
        self._unsent.append((position, time.monotonic(), step))

    def end(self, position: int) -> None:
        """For a step that has begun, and will record no result."""
        self._unsent.append((position, time.monotonic(), None))

    def send(self, backend: Backend, key: tuple[str, str, int]) -> None:
        """Call this under the lease's write lock. No turn fails because its notes were lost."""
        with suppress(ContinuityError):
            while size := min(len(self._unsent), validation.MAX_INBOX_BATCH):
                some, now = [self._unsent.popleft() for _ in range(size)], time.monotonic()
                notes = [StepNote(each, int((now - at) * 1000), step) for each, at, step in some]
                backend.run(NoteSteps(*key, notes))
