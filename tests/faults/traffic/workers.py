"""Worker processes, which call the store in process or over HTTP until they are killed."""

import itertools
import multiprocessing
import time
from contextlib import nullcontext

import time_machine

from continuity.client import ContinuityClient
from continuity.store import ContinuityStore
from tests.faults.recording import Log
from tests.faults.traffic import traps
from tests.faults.traffic.caller import Caller
from tests.faults.traffic.calls import Worker
from tests.support.processes import Process

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.django_ready", __name__])
_numbers = itertools.count()


def over_http(url, api_token):
    return ContinuityClient(url, api_token, read_timeout=1.5, retries=2)


class WorkerProcess(Process):
    """Each start is a new holder. `connect` makes the store or client, in the new process."""

    def __init__(self, directory, seed, identities, connect=ContinuityStore):
        self._directory = directory
        self._plan = (directory, seed, identities, connect)

    def start(self):
        self.name = f"worker{next(_numbers)}"
        self.trap = self._directory / f"{self.name}.trap"
        theirs, self._skews = _context.Pipe(duplex=False)
        arguments = (self.name, self.trap, theirs, *self._plan)
        self._process = _context.Process(target=_work, args=arguments, daemon=True)
        self._process.start()
        theirs.close()
        self.pid = self._process.pid

    def kill(self):
        assert self._process.is_alive(), f"{self.name} ended by itself"
        super().kill()
        self._process.join()
        self._skews.close()

    def skew_clock(self, seconds):
        self._skews.send(seconds)


def _work(name, trap, skews, directory, seed, identities, connect):
    traps.install(trap)
    worker = Worker(Caller(connect(), Log(directory, name)), seed, identities)
    skew = 0
    while True:
        with time_machine.travel(time.time() + skew) if skew else nullcontext():
            while not skews.poll():
                worker.take_a_turn()
        skew = skews.recv()
