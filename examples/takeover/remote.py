"""Starts a worker in its own process, and steers it."""

import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

from examples.takeover.transcript import Message
from examples.takeover.worker import LONGEST_WAIT, work


def freeze(pid: int, database: Path) -> None:
    """Holds SQLite's one lock meanwhile: a worker that froze with it would stop all the others."""
    with closing(sqlite3.connect(database, timeout=LONGEST_WAIT)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        os.kill(pid, signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)


class Worker:
    def __init__(self, name: str, database: Path, messages: list[Message]) -> None:
        self.name = name
        self._database = database
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=work, args=(name, database, messages, theirs))
        self._process.start()
        theirs.close()
        self.pid = int(self._process.pid or 0)

    def report(self) -> object:
        """None if the worker died or hangs."""
        try:
            return self._pipe.recv() if self._pipe.poll(LONGEST_WAIT) else None
        except EOFError:
            return None

    def take_turn(self) -> object:
        self._pipe.send(True)
        return self.report()

    def freeze(self) -> None:
        freeze(self.pid, self._database)

    def wake(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
