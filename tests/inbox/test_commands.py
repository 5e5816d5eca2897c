"""Workers as their own processes."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from django.core.management import CommandError, call_command

from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import database_url
from tests.support.inbox import ended, send, states
from tests.support.servers import ROOT, api_url, environment

INBOX = "tests.inbox.agents.inbox"
MANAGE = ["manage.py", "continuity_worker"]
PLAIN = ["-X", "importtime", "-m", "continuity.inbox"]


@contextmanager
def worker(tmp_path, command, *options, **variables):
    env = environment(DJANGO_SETTINGS_MODULE="tests.settings", DATABASE_URL=database_url())
    arguments = [sys.executable, *command, INBOX, *options]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(arguments, cwd=ROOT, env=env | variables, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["manage.py and SIGTERM", "no Django and Ctrl-C twice"])
def test_a_worker_logs_its_turns_and_stops_cleanly(local, store, tmp_path, way, request):
    command, options, server = MANAGE, ["--grace", "0.2"], {}
    if "no Django" in way:
        command, options = PLAIN, ["--grace", "600", "--concurrency", "2"]
        server["CONTINUITY_URL"] = api_url(request.getfixturevalue("port_of")("gunicorn"))
        server["CONTINUITY_TOKEN"] = request.getfixturevalue("api_token")
    for identity in ("slow", "quick"):
        send(local, "m", identity=identity)
    with worker(tmp_path, command, *options, **server) as process:
        assert ended(local, "m", "quick").result == b"done"
        eventually(lambda: states(local, "slow") == {"m": "running"})
        if server:
            process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
        process.send_signal(signal.SIGINT if server else signal.SIGTERM)
        assert process.wait(LONGEST_WAIT) == 0
    log = (tmp_path / "log").read_text()
    assert log.count("Turn of 'quick' on message 'm', attempt 1: done after") == 1
    assert log.count("Turn of 'slow' on message 'm', attempt 1: handed back") == 1
    assert "Traceback" not in log
    assert "django" not in log
    slow = local.get("slow", "m")
    assert (slow.state, slow.attempts, list(store.list_leases())) == ("waiting", 0, [])


@pytest.mark.slow
def test_a_worker_whose_slots_are_all_stuck_exits_with_an_error(local, tmp_path):
    send(local, "m", identity="stuck")
    with worker(tmp_path, MANAGE, "--concurrency", "1") as process:
        assert process.wait(LONGEST_WAIT) == 1
    assert "CommandError: All 1 of this worker's slots" in (tmp_path / "log").read_text()
    assert "max_duration" in local.get("stuck", "m").error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.inbox"], "No module named 'nowhere'"),
        (["inbox"], "Cannot import 'inbox'"),
        (["tests.inbox.agents.missing"], "has no attribute 'missing'"),
        (["tests.inbox.agents.slow"], "is a function, and not an Inbox"),
        ([INBOX, "--concurrency", "0"], "concurrency must be an integer from 1"),
        ([INBOX, "--grace", "nan"], "grace must be from 0"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(arguments, cause, caplog):
    # Restores the log level that the command sets.
    caplog.set_level("NOTSET", "continuity")
    with pytest.raises(CommandError, match=cause):
        call_command("continuity_worker", *arguments)
