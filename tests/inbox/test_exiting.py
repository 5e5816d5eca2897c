"""A worker's process ends on time, and so do the children of its handlers."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import database_url
from tests.support.inbox import ended, send
from tests.support.servers import ROOT, environment

pytestmark = [pytest.mark.slow, pytest.mark.by_version]


@contextmanager
def worker(notes, *options):
    command = ["manage.py", "continuity_worker", "tests.inbox.unruly_agents.inbox", *options]
    env = environment(
        DJANGO_SETTINGS_MODULE="tests.settings", DATABASE_URL=database_url(), NOTES=str(notes)
    )
    with (
        (notes / "log").open("w") as log,
        subprocess.Popen(
            [sys.executable, *command], cwd=ROOT, env=env, stderr=log, process_group=0
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_sigterm_ends_a_worker_whose_tools_hang_in_executors(local, tmp_path):
    names = "default", "asgiref", "own"
    for name in names:
        send(local, "m", identity=f"hang:{name}")
    with worker(tmp_path, "--grace", "0") as process:
        eventually(lambda: all((tmp_path / name).exists() for name in names))
        process.terminate()
        assert process.wait(LONGEST_WAIT / 2) == 0
    assert {(each.state, each.attempts) for each in local.list_messages()} == {("waiting", 0)}
    assert "The worker has stopped." in (tmp_path / "buffered").read_text()
    assert (tmp_path / "atexit").exists()


def test_a_worker_whose_only_slot_hangs_in_an_executor_exits_with_an_error(local, tmp_path):
    send(local, "m", identity="overdue:asgiref")
    with worker(tmp_path, "--concurrency", "1") as process:
        assert process.wait(LONGEST_WAIT / 2) == 1
    assert "CommandError: All 1 of this worker's slots" in (tmp_path / "log").read_text()
    assert (tmp_path / "atexit").exists()


def test_a_worker_whose_loop_stays_blocked_exits_with_an_error(local, tmp_path):
    send(local, "m", identity="block")
    with worker(tmp_path, "--grace", "600") as process:
        assert process.wait(LONGEST_WAIT / 2) == 1
    assert "CommandError: The turn of 'block' has blocked" in (tmp_path / "log").read_text()
    assert "max_duration" in local.get("block", "m").error


def test_an_atexit_hook_that_hangs_does_not_keep_a_worker_or_its_log(local, tmp_path):
    send(local, "m", identity="hook")
    with worker(tmp_path) as process:
        ended(local, "m", "hook")
        process.terminate()
        assert process.wait(LONGEST_WAIT / 2) == 0
    assert (tmp_path / "hook").exists()
    assert "without waiting for its atexit hooks" in (tmp_path / "buffered").read_text()


def test_a_worker_stops_for_a_signal_that_did_not_interrupt_its_wait(local, tmp_path):
    send(local, "m", identity="signal")
    with worker(tmp_path) as process:
        assert process.wait(LONGEST_WAIT / 2) == 0


def test_sigterm_ends_a_handlers_forked_children_and_still_stops_the_worker(local, tmp_path):
    for identity in ("fork", "pool"):
        send(local, "m", identity=identity)
    with worker(tmp_path, "--concurrency", "1") as process:
        assert ended(local, "m", "fork").result == b"({-15}, set())"
        assert ended(local, "m", "pool").result == b"left"
        process.terminate()
        assert process.wait(LONGEST_WAIT / 2) == 0
