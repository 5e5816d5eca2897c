"""Stops a process inside a transaction, after a random statement that holds a lock."""

import random
import signal
from contextlib import suppress

from django.db.backends.signals import connection_created


def install(trap):
    """From now on this process stops itself, once, whenever the file `trap` is made."""

    def watch(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        locking = sql.startswith(("INSERT", "UPDATE", "DELETE")) or "FOR UPDATE" in sql
        if locking and context["connection"].in_atomic_block and random.random() < 0.3:
            with suppress(FileNotFoundError):
                trap.unlink()
                # Signal this thread, which might run on if another thread got the signal.
                signal.raise_signal(signal.SIGSTOP)
        return result

    def add(connection, **kwargs):
        if watch not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, watch)

    connection_created.connect(add, weak=False)
