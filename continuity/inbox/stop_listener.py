"""Hears of the stops of all of a worker's turns, through one subscription."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.latch import Latch
from continuity.concurrency.per_process import PerProcess
from continuity.protocol.backend import Backend
from continuity.protocol.stops import ID_LENGTH, OVER, turn_digest
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import FORBIDDEN, NOTHING, Subscription
from continuity.waking.waker import PAUSE_AFTER_FAILURE, Pause

# In seconds. The subscription outlasts the last turn, so that short turns share one poll.
LINGER = 2

OnStop = Callable[[bool], object]
"""Is told whether the grace is over. It must not block, and may be called again."""

_in_test_case: set["StopListener"] = set()


class _Process(PerProcess):
    """A process's workers share an id, so that a client's open long poll serves the next drain."""

    def _start_afresh(self) -> None:
        self.worker = secrets.token_hex(ID_LENGTH // 2)


_process = _Process()


class StopListener:
    def __init__(self, backend: Backend, delay: float = 0) -> None:
        """It begins to listen `delay` seconds after its first turn has begun."""
        self.worker = _process.worker
        self._backend = backend
        self._delay = delay
        self._lock = threading.Lock()
        self._turns: dict[str, OnStop] = {}
        self._seen = NOTHING
        self._stops: dict[str, bool] = {}
        self._is_running = self._is_closed = False
        self._needed_at = 0.0
        self._latch = Latch()
        # In a TestCase no other thread can see a stop, and only this thread can make one.
        if backend.joins_a_transaction():
            self._is_closed = True
            _in_test_case.add(self)

    def add(self, identity: str, token: int, on_stop: OnStop) -> Callable[[], object]:
        """Returns the function that removes the turn again."""
        digest = turn_digest(identity, token)
        with self._lock:
            self._turns[digest], self._needed_at = on_stop, time.monotonic()
            is_over = self._stops.get(digest)
            if not (self._is_running or self._is_closed):
                with suppress(RuntimeError):  # No thread can be started. The store stops the turn.
                    start_thread("continuity-stops", self._run)
                    self._is_running = True
        # The stop may have been quicker than the reply to the claim.
        if is_over is not None:
            on_stop(is_over)
        return lambda: self._turns.pop(digest, None)

    def close(self) -> None:
        _in_test_case.discard(self)
        self._is_closed = True
        self._latch.set()

    def _run(self) -> None:
        self._latch.wait(self._delay)
        while self._is_needed():
            subscription = Subscription.to_stops(self.worker, self._seen)
            # A pause that ends would make a client send a new long poll, so it lasts while needed.
            pause = Pause(math.inf, [subscription], self._latch)
            try:
                is_polled = self._backend.waker.begin(pause) == math.inf
                while is_polled and not self._latch.wait(LINGER) and self._has_recent_turn():
                    pass
            finally:
                self._backend.waker.forget(pause)
            if pause.changes:
                self._on_state(pause.changes[subscription])
            elif not is_polled:
                time.sleep(PAUSE_AFTER_FAILURE)

    def _has_recent_turn(self) -> bool:
        return bool(self._turns) or time.monotonic() < self._needed_at + LINGER

    def _is_needed(self) -> bool:
        with self._lock:
            # Make a new latch before reading the flag, so that no close() is missed.
            self._latch = Latch()
            self._is_running = not self._is_closed and self._has_recent_turn()
            return self._is_running

    def _on_state(self, state: str) -> None:
        words = [] if state == FORBIDDEN else [each.partition(":") for each in state.split()]
        with self._lock:
            before, self._seen = self._stops, state
            self._stops = {digest: phase == OVER for digest, _, phase in words}
        for digest, is_over in self._stops.items() - before.items():
            if on_stop := self._turns.get(digest):
                # If no thread can be started to hand the turn back, its handler's end does that.
                with suppress(RuntimeError):
                    on_stop(is_over)

    def _poll_now(self) -> None:
        self._on_state(self._backend.run(Poll([Subscription.to_stops(self.worker, "")])).states[0])


def tell_turns_in_test_case(backend: Backend) -> None:
    """Call this after an interrupt. In a TestCase no thread listens, so this polls for stops."""
    if _in_test_case and backend.joins_a_transaction():
        for listener in _in_test_case.copy():
            listener._poll_now()
