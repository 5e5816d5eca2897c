"""Stops a process inside a transaction, after a random statement that holds a lock."""

import json
import random
import signal
import threading
from contextlib import suppress

from django.db import connections
from django.db.backends.signals import connection_created

from continuity.protocol.turns import EndTurns
from continuity.store.backend import StoreBackend
from tests.faults.traffic.groups import attempts_in


def install(trap):
    """From now on this process stops itself, once, whenever the file `trap` is made."""

    def spring(sql):
        if random.random() < 0.3:
            with suppress(FileNotFoundError):
                trap.unlink()
                stop_here()

    after_each_lock(spring)


class GroupTrap:
    """Once it is set, stops the first process that is committing two or more turns together."""

    def __init__(self, directory):
        self._set, self._sprung = directory / "group.trap", directory / "group.sprung"

    def set(self):
        self._sprung.unlink(missing_ok=True)
        self._set.touch()

    def caught(self):
        """The attempts in the group, once a process has stopped."""
        return json.loads(self._sprung.read_text())

    def spring(self, turns):
        with suppress(FileNotFoundError):
            self._set.rename(self._sprung)
            self._sprung.write_text(json.dumps(attempts_in(turns)))
            stop_here()

    def install(self):
        """In a process that runs the store. Any statement that holds a lock is about as likely."""

        def run(backend, operation):
            nonlocal usual_length
            if not isinstance(operation, EndTurns) or len(operation.turns) < 2:
                return unwatched(backend, operation)
            now.turns, now.length, now.stop_at = operation.turns, 0, random.randint(1, usual_length)
            try:
                return unwatched(backend, operation)
            finally:
                now.turns, usual_length = None, max(now.length, 1)

        def count(sql):
            if getattr(now, "turns", None):
                now.length += 1
                if now.length == now.stop_at:
                    self.spring(now.turns)

        now, usual_length = threading.local(), 5
        unwatched, StoreBackend.run = StoreBackend.run, run
        after_each_lock(count)


def after_each_lock(act):
    """From now on, calls act(sql) after each statement that takes a lock in a transaction."""

    def watch(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        locking = sql.startswith(("INSERT", "UPDATE", "DELETE")) or "FOR UPDATE" in sql
        if locking and context["connection"].in_atomic_block:
            act(sql)
        return result

    def add(connection, **kwargs):
        if watch not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, watch)

    connection_created.connect(add, weak=False)
    for each in connections.all(initialized_only=True):
        add(each)


def stop_here():
    # Signal this thread, which might run on if another thread got the signal.
    signal.raise_signal(signal.SIGSTOP)
