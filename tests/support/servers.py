"""Real processes of the runnable host, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.concurrency import PATIENCE, eventually

ROOT = Path(__file__).resolve().parents[2]


def environment(**variables):
    return {**os.environ, "DJANGO_SETTINGS_MODULE": "project.settings", **variables}


def run_python(*arguments, check=True, cwd=ROOT, timeout=4 * PATIENCE, **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def program(name):
    """Skips the test if it is not installed, except in CI."""
    # Debian keeps servers off the PATH.
    hidden = [
        "/usr/sbin",
        *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True),
    ]
    if (found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *hidden]))) is None:
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, *, stdout=None, **variables):
    def accepts():
        assert process.poll() is None, f"{command} exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(
        list(map(str, command)), cwd=ROOT, env=environment(**variables), stdout=stdout
    )
    try:
        eventually(accepts)
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)


@contextmanager
def app_server(kind, database_url, *options, **continuity):
    address = f"127.0.0.1:{(port := free_port())}"
    arguments = {
        "gunicorn": ["project.wsgi", f"--bind={address}", "--threads=8", "--no-control-socket"],
        "uvicorn": ["project.asgi:application", "--port", port],
    }[kind]
    with listening(
        [sys.executable, "-m", kind, *arguments, "--log-level", "error", *options],
        port,
        DJANGO_SETTINGS_MODULE="tests.settings",
        DATABASE_URL=database_url,
        TEST_CONTINUITY=json.dumps(continuity),
        # Under ASGI each request has a new thread, so a kept connection would only leak.
        TEST_CONN_MAX_AGE="60" if kind == "gunicorn" else "0",
    ):
        yield port


def api_url(port):
    return f"http://127.0.0.1:{port}/api/continuity/"
