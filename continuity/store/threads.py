"""Closes a thread's connections when it ends.

Django closes them at the end of a request. A thread that serves none leaves them to the garbage
collector, which may not come before the database runs out of connections.
"""

import os
import threading
from contextlib import suppress

from django import db
from django.db.backends.base.base import BaseDatabaseWrapper


def _here() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


class _Closer:
    def __init__(self) -> None:
        self.connections: set[BaseDatabaseWrapper] = set()
        self._home = _here()

    def __del__(self) -> None:
        # After a fork or at exit, locals are dropped by a thread that does not own them.
        if _here() == self._home:
            for connection in self.connections:
                with suppress(db.Error):
                    connection.close()


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.closer = _Closer()


_state = _ThreadState()


def close_with_this_thread(connection: BaseDatabaseWrapper) -> None:
    if threading.current_thread() is not threading.main_thread():
        _state.closer.connections.add(connection)
