"""Finds programs, and starts, freezes and kills processes of our own, each with its children."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP
from typing import Any, Self, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
# In seconds.
LONGEST_WAIT = 60


def eventually(condition: Callable[[], T], timeout: float = LONGEST_WAIT, every: float = 0.02) -> T:
    give_up_at = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(every)
    return result


def search_path() -> str:
    """PATH, and the directories where Debian keeps its servers."""
    postgresql = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return os.pathsep.join([os.environ["PATH"], "/usr/sbin", *postgresql])


def program(name: str) -> str:
    if (found := shutil.which(name, path=search_path())) is None:
        raise FileNotFoundError(f"{name} is not installed.")
    return found


def run(*command: object, **options: Any) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done


def succeeds(*command: object) -> bool:
    return subprocess.run(list(map(str, command)), capture_output=True).returncode == 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int, address: str = "127.0.0.1") -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Process:
    """Freezing and killing read Linux's /proc."""

    pid = 0
    """0 until it has started."""

    def freeze(self) -> list[int]:
        """Stops the parent first, so that it starts no other child meanwhile."""
        assert self.pid, "It has not been started."
        _signal(self.pid, SIGSTOP)
        eventually(lambda: _state(self.pid) in ("T", "Z", None))
        return [pid for pid in _family(self.pid) if _signal(pid, SIGSTOP)]

    def thaw(self) -> None:
        for pid in _family(self.pid):
            _signal(pid, SIGCONT)

    def kill(self) -> None:
        family = self.freeze()
        for pid in family:
            _signal(pid, SIGKILL)
        eventually(lambda: all(map(_is_dead, family)))

    def has_stopped(self) -> bool:
        return any(_state(pid) == "T" for pid in _family(self.pid))

    def restart(self) -> None:
        self.kill()
        self.start()

    def start(self) -> None:
        raise NotImplementedError


class Server(Process):
    """start() returns once `ready` is true. A `with` block starts the server and stops it."""

    # On SIGTERM, most servers would wait for their clients to leave.
    stop_signal = SIGINT

    def __init__(
        self,
        command: Iterable[object],
        log: Path,
        ready: Callable[[], object],
        cwd: Path = ROOT,
        user: str | None = None,
        **variables: str,
    ) -> None:
        self.log = log
        self._command, self._ready = list(map(str, command)), ready
        self._options: dict[str, Any] = {"cwd": cwd, "user": user, "env": os.environ | variables}
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> None:
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        self.pid = self._process.pid
        try:
            eventually(self._is_ready)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._process:
            self._process.send_signal(self.stop_signal)
            self._process.wait(LONGEST_WAIT)

    def kill(self) -> None:
        if self.is_running():
            super().kill()
        if self._process:
            self._process.wait()

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _is_ready(self) -> object:
        assert self.is_running(), f"{self._command[0]} exited:\n{self.log.read_text()[-2000:]}"
        return self._ready()


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(FileNotFoundError, ProcessLookupError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _family(int(child))


def _signal(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
        return True
    return False


def _state(pid: int) -> str | None:
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return None


def _is_dead(pid: int) -> bool:
    """A process's sockets and locks are only free once its last thread has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return len(os.listdir(f"/proc/{pid}/task")) == 1 and _state(pid) == "Z"
    return True
