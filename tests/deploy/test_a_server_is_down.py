"""nginx skips a server that it cannot reach, and repeats no request that a server received."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from devtools.processes import listens
from tests.deploy.conftest import gunicorn
from tests.support.calls import bind, save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.servers import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def bound():
    """bound() is a socket with a port of its own, which refuses connections until it listens."""

    def bind_one():
        server = sockets.enter_context(socket.socket())
        server.bind(("127.0.0.1", 0))
        server.settimeout(LONGEST_WAIT)
        return server

    with ExitStack() as sockets:
        yield bind_one


def port_of(server):
    return server.getsockname()[1]


def status_of(port, method, body=None):
    with closing(HTTPConnection("127.0.0.1", port, LONGEST_WAIT)) as proxy:
        proxy.request(method, "/", body)
        return proxy.getresponse().status


def test_an_erase_gets_past_a_stopped_server(store, connect, nginx, app_port, bound):
    bind(store)
    client = connect(nginx(port_of(bound()), app_port), retries=0)
    assert client.erase("a")


def test_a_save_gets_past_a_stopped_server_with_its_body_and_its_awkward_key(
    store, connect, nginx, app_port, bound
):
    bind(store, session_id="a%2Fb?")
    client, state = connect(nginx(port_of(bound()), app_port), retries=0), b"large" * 100_000
    save(client, session="a%2Fb?", data=state)
    assert store.load_current("a").data == state


def test_an_erase_gets_past_a_machine_that_is_silent(store, connect, nginx, app_port, bound):
    bind(store)
    (silent := bound()).listen(0)
    # Linux ignores further connections while the backlog is full.
    bound().connect(silent.getsockname())
    assert connect(nginx(port_of(silent), app_port), retries=0).erase("a")


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
def test_a_request_that_a_server_has_received_is_not_repeated(nginx, bound, method):
    servers = [bound(), bound()]
    for each in servers:
        each.listen()
    port = nginx(*map(port_of, servers))
    with (
        in_background(lambda: status_of(port, method)) as status,
        servers[0].accept()[0] as request,
    ):
        assert request.recv(65536).startswith(method.encode())
    assert status.result() == 502
    for each in servers:
        each.setblocking(False)
        with pytest.raises(BlockingIOError):
            each.accept()


def test_with_every_server_down_the_answer_is_502(nginx, bound):
    assert status_of(nginx(port_of(bound()), port_of(bound())), "PUT", b"state") == 502


def test_a_gunicorn_that_stops_finishes_its_requests_and_takes_no_more(api_token, tmp_path):
    body = b'{"identities": ["a"]}'
    head = (
        "POST /api/continuity/v1/resolve/ HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        f"Authorization: Token {api_token}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with (
        gunicorn(port := free_port(), tmp_path) as server,
        socket.create_connection(("127.0.0.1", port), LONGEST_WAIT) as unfinished,
    ):
        unfinished.sendall(head.encode())
        assert b" 100 " in unfinished.recv(100)
        assert list(tmp_path.iterdir()) == [], "it shares a control socket with other gunicorns"
        server.terminate()
        eventually(lambda: not listens(port))
        unfinished.sendall(body)
        assert b" 200 " in unfinished.recv(100)
