"""Event streams from real servers to real clients."""

import socket
import subprocess
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from django.conf import settings
from playwright.sync_api import sync_playwright

from continuity.inbox import RetryLater
from tests.factories import UserFactory
from tests.support.api import BASE
from tests.support.chromium import OFFLINE
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import database_url, kill_connections, other_connections
from tests.support.event_streams import (
    ROUTE,
    opened,
    running_turn,
    values_in,
    writes_of,
)
from tests.support.servers import app_process, app_server, program

pytestmark = pytest.mark.slow

SITE = "tests.api.site_settings"
# More than PostgreSQL allows connections by default.
READERS = 150
# A page's own code, which collects what it would show.
FOLLOW = """(url) => {
    window.seen = [];
    window.source = new EventSource(url);
    source.onmessage = () => seen.push("an event without a name");
    for (const name of ["data", "reset", "end"])
        source.addEventListener(name, (event) => seen.push([name, JSON.parse(event.data)]));
}"""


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


@pytest.mark.only_on("postgresql", "mysql")
def test_an_open_stream_outlives_its_servers_database_connections(store, port, api_token):
    with running_turn(store) as tell, opened(port, api_token) as reply:
        values = values_in(writes_of(reply))
        tell("before")
        assert next(values) == b"before"
        kill_connections(other_connections())
        tell("after")
        tell(None)
        assert list(values) == [b"after", "done"]


@pytest.mark.only_on("postgresql", "sqlite")
@pytest.mark.parametrize(
    ("kind", "room"), [("uvicorn", 0), ("gunicorn", 1), ("gunicorn", 0)], ids=str
)
def test_event_source_follows_a_reply_with_a_session_behind_gzip_and_stops_at_its_end(
    store, client, kind, room
):
    """Without room under WSGI it has to come back for each event. ASGI needs no room."""
    text = "\ufeffé\0\r\n\nevent: end\ndata: {}\n\n"
    steps = [
        (text, ["data", {"text": text}]),
        (RetryLater(0), ["reset", {}]),
        (b"\xff", ["data", {"base64": "/w=="}]),
        (None, ["end", {"state": "done"}]),
    ]
    client.force_login(UserFactory(superuser=True))
    login, statuses = client.cookies[settings.SESSION_COOKIE_NAME], []
    with (
        app_server(kind, database_url(), settings=SITE, MAX_LONG_POLLS=room) as port,
        running_turn(store) as tell,
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE) as browser,
    ):
        page, site = browser.new_page(), f"http://127.0.0.1:{port}"
        page.set_default_timeout(LONGEST_WAIT * 1000)
        page.context.add_cookies([{"name": login.key, "value": login.value, "url": site}])
        page.on("response", lambda reply: ROUTE in reply.url and statuses.append(reply.status))
        page.goto(f"{site}{BASE}health/")
        page.evaluate(FOLLOW, BASE + ROUTE)
        for number, (order, _) in enumerate(steps):
            tell(order)
            page.wait_for_function(f"() => seen.length > {number}")
        page.wait_for_function("() => source.readyState === EventSource.CLOSED")
        assert page.evaluate("seen") == [event for _, event in steps]
    assert (statuses.count(200) > 1) == (kind == "gunicorn" and not room)


def count_of(process, what):
    return len(list(Path(f"/proc/{process.pid}/{what}").iterdir()))


def ask_for_stream(port, api_token):
    reader = socket.create_connection(("127.0.0.1", port), 4 * LONGEST_WAIT)
    head = f"GET {BASE}{ROUTE} HTTP/1.0\nHost: localhost\nAuthorization: Token {api_token}\n\n"
    reader.sendall(head.replace("\n", "\r\n").encode())
    return reader


def body_of(reader):
    with reader.makefile("rb") as reply:
        assert reply.readline().split()[1] == b"200"
        while reply.readline().strip():
            pass
        yield from writes_of(reply)


@pytest.mark.by_version
@pytest.mark.on_lowest
@pytest.mark.parametrize("host", ["tests.settings", SITE], ids=["sync middleware", "async"])
def test_open_streams_under_asgi_take_no_threads_or_connections_and_saves_go_on(
    store, api_token, connect, host
):
    def watch_connections():
        while not all_open.wait(0.01):
            counts.append(len(other_connections() - others))

    with (
        app_process("uvicorn", database_url(), settings=host) as (port, server),
        running_turn(store) as tell,
        connect(port).hold("b", ttl=3600) as agent,
        ExitStack() as readers,
    ):
        others, files, counts, all_open = (
            other_connections(),
            count_of(server, "fd"),
            [],
            threading.Event(),
        )
        with in_background(watch_connections):
            try:
                sockets = [
                    readers.enter_context(ask_for_stream(port, api_token)) for _ in range(READERS)
                ]
                tell("one")
                streams = [
                    values_in(readers.enter_context(closing(body_of(each)))) for each in sockets
                ]
                assert [next(each) for each in streams] == [b"one"] * READERS
            finally:
                all_open.set()
        assert max(counts) < READERS / 3
        eventually(lambda: count_of(server, "task") < 30)
        assert agent.save(b"state").checkpoint_version == 1
        tell("two")
        assert [next(each) for each in streams] == [b"two"] * READERS
        readers.close()
        eventually(lambda: count_of(server, "fd") < files + READERS / 3)
