"""Stores what all of a worker's turns emit, many chunks and many turns in each request."""

import math
import threading
import time
from collections import deque
from contextlib import suppress

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.concurrency.logs import logger
from continuity.concurrency.wakeup import Wakeup
from continuity.errors import Throttled, Unavailable
from continuity.inbox.output import Output
from continuity.protocol import streams
from continuity.protocol.backend import Backend
from continuity.protocol.backoff import backoff
from continuity.protocol.streams import MAX_PIECE_BYTES, Append, AppendToStreams

# In seconds. A chunk waits this long for others, which leaves 20 of its 50 ms for the request.
GATHER = 0.03
# In seconds. The backoff after a locked fence or an error.
FIRST_BACKOFF, LONGEST_BACKOFF_IF_LOCKED, LONGEST_BACKOFF = 0.005, GATHER, 1


class StreamWriter:
    """Its thread starts with the first chunk. What it has not stored goes with each turn's end."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._wakeup = Wakeup()
        self._pending: dict[Output, None] = {}
        self._due_at = math.inf
        self._is_running = self._is_closed = False
        self._failures = self._locked_rounds = 0

    def add(self, output: Output, delay: float = GATHER) -> None:
        due_at = time.monotonic() + delay
        with self._lock:
            self._pending[output] = None
            if is_sooner := due_at < self._due_at:
                self._due_at = due_at
            if not (self._is_running or self._is_closed):
                # If no thread can be started, the next add() tries again.
                with suppress(RuntimeError):
                    start_thread("continuity-streams", self._run)
                    self._is_running = True
        if is_sooner:
            self._wakeup.notify()

    def close(self) -> None:
        self._is_closed = True
        self._wakeup.notify()

    def _run(self) -> None:
        while self._is_needed():
            if self._due_at <= time.monotonic():
                self._store_pending()
            self._sleep_until(self._due_at)

    def _is_needed(self) -> bool:
        """The thread also ends by itself, because an interrupt can keep close() from running."""
        with self._lock:
            self._is_running = bool(self._pending) and not self._is_closed
            return self._is_running

    def _sleep_until(self, at: float) -> None:
        seconds = min(at - time.monotonic(), IDLE_SECONDS)
        self._wakeup.wait_for(lambda: self._is_closed or self._due_at < at, seconds)

    def _store_pending(self) -> None:
        with self._lock:
            left, self._pending, self._due_at = deque(self._pending), {}, math.inf
        locked: list[Output] = []
        while batch := _next_batch(left):
            try:
                locked += self._store(batch)
            except Exception as error:
                self._pause_after(error)
                for output in (*locked, *left, *batch):
                    self.add(output, 0)
                return
            self._failures = 0
        self._locked_rounds = self._locked_rounds + 1 if locked else 0
        for output in locked:
            self.add(output, backoff(self._locked_rounds, FIRST_BACKOFF, LONGEST_BACKOFF_IF_LOCKED))

    def _store(self, batch: dict[Output, Append]) -> list[Output]:
        """Returns the outputs whose fences were locked."""
        asked, locked = AppendToStreams(list(batch.values())), []
        # In the backend's threads, which have connections already.
        job = self._backend.threads.calls.submit(lambda: self._backend.run(asked), urgent=True)
        for (output, append), answer in zip(batch.items(), job.result(), strict=True):
            if answer == streams.STORED:
                output.mark_stored(append.piece)
                if len(append.piece.data) == MAX_PIECE_BYTES:
                    self.add(output, 0)
            elif answer == streams.REFUSED:
                output.mark_refused()
            else:
                locked.append(output)
        return locked

    def _pause_after(self, error: Exception) -> None:
        # The worker's claims and renewals report an outage.
        if not (self._failures or isinstance(error, Unavailable | Throttled)):
            logger.warning("Chunks could not be stored, and wait for another try: %r", error)
        self._failures += 1
        pause = backoff(self._failures, GATHER, LONGEST_BACKOFF)
        self._wakeup.wait_for(lambda: self._is_closed, pause)


def _next_batch(left: deque[Output]) -> dict[Output, Append]:
    batch: dict[Output, Append] = {}
    room = streams.MAX_APPENDED_BYTES
    while left and len(batch) < streams.MAX_APPENDS and room >= MAX_PIECE_BYTES:
        if piece := (output := left.popleft()).next_piece(MAX_PIECE_BYTES):
            batch[output] = Append(*output.key, piece)
            room -= len(piece.data)
    return batch
