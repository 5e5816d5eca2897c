"""Worker processes, which call the store in process or over HTTP until they are killed."""

import itertools
import multiprocessing
import os
import random
import threading
import time
from contextlib import nullcontext, suppress

import time_machine
from django.db import connections

from continuity.client import ContinuityClient
from continuity.store import ContinuityStore
from devtools.processes import Process
from tests.faults.recording import Log
from tests.faults.traffic import interrupts, traps

forking = multiprocessing.get_context("forkserver")
forking.set_forkserver_preload(["tests.faults.preload"])
_numbers = itertools.count()


def over_http(url, api_token):
    return ContinuityClient(url, api_token, read_timeout=1.5, retries=2)


class WorkerProcess(Process):
    """Each start is a new holder. `connect` makes the store or client, in the new process."""

    def __init__(
        self, directory, seed, role, connect=ContinuityStore, identities=None, rest=0, **database
    ):
        """Keywords override the settings of its database."""
        self._directory, self.role, self.database = directory, role, database
        self._plan = (directory, seed, role, connect, identities or role.identities, rest, database)

    def start(self):
        self.name = f"worker{next(_numbers)}"
        self.trap = self._directory / f"{self.name}.trap"
        theirs, self._skews = forking.Pipe(duplex=False)
        arguments = (self.name, self.trap, theirs, *self._plan)
        self._process = forking.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    def kill(self):
        assert self._process.is_alive(), f"{self.name} ended by itself"
        super().kill()
        self._process.join()
        self._skews.close()

    def interrupt(self):
        os.kill(self.pid, interrupts.SIGNAL)

    def skew_clock(self, seconds):
        self._skews.send(seconds)


def _work(name, trap, skews, directory, seed, role, connect, identities, rest, database):
    # Otherwise a server that restarts would get no share of the processors.
    os.nice(10)
    connections.settings["default"].update(database)
    traps.install(trap)
    traps.GroupTrap(directory.parent).install()
    threading.Thread(target=_follow_skews, args=(skews,), daemon=True).start()
    traffic = role(connect(), Log(directory, name), random.Random(f"{seed} {name}"), identities)
    while True:
        try:
            interrupts.allow_one()
            traffic.step()
            interrupts.forbid()
            time.sleep(random.uniform(0, 2 * rest))
        except interrupts.KINDS:
            pass


def _follow_skews(skews):
    skew = 0
    with suppress(EOFError):
        while True:
            with time_machine.travel(time.time() + skew) if skew else nullcontext():
                skew = skews.recv()
