"""Starts, freezes and kills a test's own processes, each with its children."""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

from tests.support.concurrency import eventually
from tests.support.servers import ROOT


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done


def succeeds(*command):
    return subprocess.run(list(map(str, command)), capture_output=True).returncode == 0


def listens(port, address="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Process:
    pid = None

    def freeze(self):
        """The parent first, so that it starts no other child meanwhile."""
        _signal(self.pid, SIGSTOP)
        eventually(lambda: _state(self.pid) in ("T", "Z", None))
        return [pid for pid in _family(self.pid) if _signal(pid, SIGSTOP)]

    def thaw(self):
        for pid in _family(self.pid):
            _signal(pid, SIGCONT)

    def kill(self):
        family = self.freeze()
        for pid in family:
            _signal(pid, SIGKILL)
        eventually(lambda: all(map(_is_dead, family)))

    def has_stopped(self):
        return any(_state(pid) == "T" for pid in _family(self.pid))

    def restart(self):
        self.kill()
        self.start()

    def start(self):
        raise NotImplementedError


class Server(Process):
    def __init__(self, command, log, ready, cwd=ROOT, **variables):
        self._command, self._log, self._ready = list(map(str, command)), log, ready
        self._options = {"cwd": cwd, "env": os.environ | variables, "stderr": subprocess.STDOUT}

    def start(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, **self._options)
        self.pid = self._process.pid
        eventually(self._is_ready)

    def kill(self):
        if self.is_running():
            super().kill()
        self._process.wait()

    def is_running(self):
        return self._process.poll() is None

    def _is_ready(self):
        assert self.is_running(), f"{self._command[0]} exited: see {self._log.name}"
        return self._ready()


def _family(pid):
    yield pid
    with suppress(FileNotFoundError, ProcessLookupError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _family(int(child))


def _signal(pid, number):
    with suppress(ProcessLookupError):
        os.kill(pid, number)
        return True
    return False


def _state(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return None


def _is_dead(pid):
    """Its sockets and locks are only free once its last thread has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return len(os.listdir(f"/proc/{pid}/task")) == 1 and _state(pid) == "Z"
    return True
