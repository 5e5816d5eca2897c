"""PostgreSQL, etcd and gunicorn on loopback. Both stores sync their log before they reply."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60
# PostgreSQL does not run as root.
DATABASE_USER = "nobody" if os.geteuid() == 0 else None


@contextmanager
def postgresql(scratch: Path) -> Iterator[str]:
    port, data = _free_port(), scratch / "postgresql"
    data.mkdir()
    if DATABASE_USER:
        scratch.chmod(0o711)
        shutil.chown(data, DATABASE_USER)
    initdb = [_program("initdb"), "-D", str(data), "-U", "postgres", "-A", "trust", "-E", "UTF8"]
    subprocess.run(
        [*initdb, "--no-locale"],
        check=True,
        stdout=subprocess.DEVNULL,
        cwd=data,
        user=DATABASE_USER,
    )
    command = [_program("postgres"), "-D", str(data), "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    durable = ["-c", "fsync=on", "-c", "synchronous_commit=on"]
    ready = "ready to accept connections"
    with _serving([*command, *durable], scratch / "postgresql.log", ready, data, DATABASE_USER):
        yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


@contextmanager
def etcd(scratch: Path) -> Iterator[str]:
    address, peer = f"127.0.0.1:{_free_port()}", f"http://127.0.0.1:{_free_port()}"
    command = [
        _program("etcd"),
        f"--data-dir={scratch / 'etcd'}",
        f"--listen-client-urls=http://{address}",
        f"--advertise-client-urls=http://{address}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        f"--quota-backend-bytes={8 * 1024**3}",
    ]
    with _serving(command, scratch / "etcd.log", "ready to serve client requests", scratch):
        yield address


@contextmanager
def gunicorn(scratch: Path) -> Iterator[str]:
    address = f"127.0.0.1:{_free_port()}"
    command = [sys.executable, "-m", "gunicorn", "--config=deploy/gunicorn.py", f"--bind={address}"]
    with _serving(command, scratch / "gunicorn.log", "Booting worker", ROOT):
        yield f"http://{address}/api/continuity/"


def versions() -> list[str]:
    asked = [[_program(name), "--version"] for name in ("postgres", "etcd")]
    return [subprocess.check_output(each, text=True).splitlines()[0] for each in asked]


@contextmanager
def _serving(
    command: list[str], log: Path, ready: str, directory: Path, user: str | None = None
) -> Iterator[None]:
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, cwd=directory, user=user)
    try:
        give_up_at = time.monotonic() + PATIENCE
        while ready not in log.read_text():
            if server.poll() is not None or time.monotonic() > give_up_at:
                raise SystemExit(f"{log.stem} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        # On SIGTERM, they would wait for their clients to leave.
        server.send_signal(signal.SIGINT)
        server.wait()


def _program(name: str) -> str:
    # Debian keeps PostgreSQL's programs off the PATH.
    places = [os.environ["PATH"], *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    if (found := shutil.which(name, path=os.pathsep.join(places))) is None:
        raise SystemExit(f"{name} is missing. On Debian, install postgresql and etcd-server.")
    return found


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
