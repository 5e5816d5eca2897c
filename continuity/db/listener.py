"""Waits for notifications, from the database or from this process's other threads."""

import selectors
import socket
from contextlib import suppress
from typing import Any

from continuity.db.dialects.base import Dialect
from continuity.db.libraries import drivers


class Listener:
    def __init__(self) -> None:
        self._woken, self._waking = socket.socketpair()
        self._woken.setblocking(False)
        self._waking.setblocking(False)
        self._received: set[str] = set()
        self._tried: Any = None
        self._listening: Any = None

    @property
    def is_listening(self) -> bool:
        return self._listening is not None

    def listen_on(self, dialect: Dialect) -> None:
        """Does nothing unless the connection is a new one."""
        if (driver := dialect.connection.connection) is not self._tried:
            self._listening = None
            if dialect.listen():
                drivers.pass_on_notifications(driver, self._received.add)
                self._listening = driver
            self._tried = driver

    def notify(self, key: str) -> None:
        """From any thread."""
        self._received.add(key)
        # A full socket wakes the listener anyway, and a closed one means that nobody listens.
        with suppress(OSError):
            self._waking.send(b".")

    def wait(self, seconds: float) -> set[str]:
        """Returns the keys that were notified, as soon as there are any."""
        self._read_notifications()
        if not self._received and seconds > 0:
            with selectors.DefaultSelector() as selector:
                selector.register(self._woken, selectors.EVENT_READ)
                if self._listening is not None:
                    selector.register(self._listening.fileno(), selectors.EVENT_READ)
                selector.select(seconds)
            self._read_notifications()
        with suppress(BlockingIOError):
            self._woken.recv(65536)
        return {self._received.pop() for _ in range(len(self._received))}

    def close(self) -> None:
        self._woken.close()
        self._waking.close()

    def _read_notifications(self) -> None:
        if (driver := self._listening) is not None:
            try:
                self._received.update(drivers.read_notifications(driver))
            except driver.Error:
                # The next query finds the connection dead, and replaces it.
                self._listening = None
