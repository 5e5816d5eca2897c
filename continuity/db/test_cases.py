"""Tells, in any thread, whether a test has wrapped a database in a transaction."""

import threading
from weakref import WeakValueDictionary

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.db.libraries.django_state import is_in_test_case

# Tests run in the main thread, whose connections Django hides from threads and coroutines.
_of_main_thread: WeakValueDictionary[str, BaseDatabaseWrapper] = WeakValueDictionary()


def note_connection(connection: BaseDatabaseWrapper, **signal: object) -> None:
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and connection in connections.all(initialized_only=True):
        _of_main_thread[connection.alias] = connection


def is_rolled_back_after_test(alias: str) -> bool:
    connection = _of_main_thread.get(alias)
    return connection is not None and is_in_test_case(connection)
