"""Ends a call that hangs on a socket, by shutting the socket down from another thread."""

import _socket
import time
from contextlib import closing, suppress

from continuity.concurrency.greenlets import unpatched
from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.concurrency.per_process import PerProcess

# In seconds.
CHECK_EVERY = 0.05


class SocketDeadline:
    """A deadline for the sockets of one call."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._ends_at = time.monotonic() + seconds
        self.has_passed = False
        self._descriptors: list[int] = []
        """Only the thread that pops a descriptor may use it, so none is shut down after stop()."""

    @property
    def left(self) -> float:
        return self._ends_at - time.monotonic()

    def cover(self, descriptor: int | None) -> None:
        if descriptor is not None:
            _watchdog.add(self)
            # A duplicate: by the deadline, the original's number may belong to another socket.
            self._descriptors.extend(map(_socket.dup, [descriptor]))

    def stop(self) -> None:
        _watchdog.discard(self)
        with suppress(IndexError):
            while True:
                _socket.close(self._descriptors.pop())

    def shut_down_sockets(self) -> None:
        with suppress(IndexError):
            while self._descriptors:
                self.has_passed = True
                shut_down(descriptor := self._descriptors.pop())
                _socket.close(descriptor)


def shut_down(descriptor: int) -> None:
    """Wakes whoever waits on the socket. Closing the descriptor would not."""
    with suppress(OSError), closing(_socket.socket(fileno=_socket.dup(descriptor))) as copy:
        copy.shutdown(_socket.SHUT_RDWR)


class _Watchdog(PerProcess):
    """A real thread, because under gevent a driver that is written in C blocks every greenlet."""

    def _start_afresh(self) -> None:
        self._lock = unpatched("_thread", "allocate_lock")()
        self._deadlines: set[SocketDeadline] = set()
        self._is_running = False
        self._needed_at = 0.0

    def _leave_parent(self) -> None:
        for deadline in self._deadlines.copy():
            deadline.stop()
        super()._leave_parent()

    def add(self, deadline: SocketDeadline) -> None:
        with self._lock:
            self._deadlines.add(deadline)
            self._needed_at = time.monotonic()
            if not self._is_running:
                # A process at its limit of threads still gets to save. The next call tries again.
                with suppress(RuntimeError):
                    unpatched("_thread", "start_new_thread")(self._run, ())
                    self._is_running = True

    def discard(self, deadline: SocketDeadline) -> None:
        self._deadlines.discard(deadline)

    def _run(self) -> None:
        sleep = unpatched("time", "sleep")
        while True:
            sleep(CHECK_EVERY)
            for deadline in self._deadlines.copy():
                if deadline.left <= 0:
                    deadline.shut_down_sockets()
            with self._lock:
                if not self._deadlines and time.monotonic() > self._needed_at + IDLE_SECONDS:
                    self._is_running = False
                    return


_watchdog = _Watchdog()
