"""Real processes of the runnable host, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from devtools import processes
from devtools.processes import ROOT as ROOT
from devtools.processes import free_port as free_port
from tests.support.concurrency import LONGEST_WAIT, eventually


def environment(**variables):
    return {**os.environ, "DJANGO_SETTINGS_MODULE": "project.settings", **variables}


def run_python(*arguments, check=True, cwd=ROOT, timeout=4 * LONGEST_WAIT, **variables):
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
    try:
        return processes.program(name)
    except FileNotFoundError as missing:
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(str(missing))


@contextmanager
def listening(command, port, *, stdout=None, **variables):
    def accepts():
        assert process.poll() is None, f"{command} exited"
        return processes.listens(port)

    process = subprocess.Popen(
        list(map(str, command)), cwd=ROOT, env=environment(**variables), stdout=stdout
    )
    try:
        eventually(accepts)
        yield process
    finally:
        process.terminate()
        process.wait(LONGEST_WAIT)


@contextmanager
def app_process(kind, database_url, *options, settings="tests.settings", **continuity):
    """Yields the port and the process."""
    address = f"127.0.0.1:{(port := free_port())}"
    arguments = {
        "gunicorn": ["project.wsgi", f"--bind={address}", "--threads=8", "--no-control-socket"],
        "uvicorn": ["project.asgi:application", "--port", port],
    }[kind]
    with listening(
        [sys.executable, "-m", kind, *arguments, "--log-level", "error", *options],
        port,
        DJANGO_SETTINGS_MODULE=settings,
        DATABASE_URL=database_url,
        TEST_CONTINUITY=json.dumps(continuity),
        # Under ASGI each request has a new thread, so a kept connection would only leak.
        TEST_CONN_MAX_AGE="60" if kind == "gunicorn" else "0",
    ) as process:
        yield port, process


@contextmanager
def app_server(*arguments, **options):
    with app_process(*arguments, **options) as (port, _):
        yield port


def api_url(port):
    return f"http://127.0.0.1:{port}/api/continuity/"
