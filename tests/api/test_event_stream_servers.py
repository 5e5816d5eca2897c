"""Event streams from real servers to real clients."""

import subprocess

import pytest

from continuity.inbox import RetryLater
from tests.support.api import BASE
from tests.support.concurrency import LONGEST_WAIT
from tests.support.event_streams import ROUTE, running_turn, values_in, writes_of
from tests.support.servers import program


@pytest.fixture(params=["gunicorn", "uvicorn"])
def port(request, port_of):
    return port_of(request.param)


@pytest.mark.by_version
def test_curl_gets_each_event_while_the_turn_still_runs(store, port, api_token):
    command = [program("curl"), "-q", "--silent", "--no-buffer", "--compressed", "--noproxy", "*"]
    command += ["--max-time", str(LONGEST_WAIT), "--header", f"Authorization: Token {api_token}"]
    command += [f"http://127.0.0.1:{port}{BASE}{ROUTE}"]
    with running_turn(store) as tell, subprocess.Popen(command, stdout=subprocess.PIPE) as curl:
        values = values_in(writes_of(curl.stdout))
        for order, value in [
            ("one", b"one"),
            (RetryLater(0), "reset"),
            (b"\xff" * 300_000, b"\xff" * 300_000),
            (None, "done"),
        ]:
            tell(order)
            assert next(values) == value
        assert list(values) == []
    assert curl.returncode == 0
