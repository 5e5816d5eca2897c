"""What only a real server shows: how bodies are framed, and how paths are decoded."""

import json
import random
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import unquote, urlencode

import pytest

from tests.support.api import BASE, SAVE, segment
from tests.support.calls import AWKWARD_KEYS, nothing_changes, save
from tests.support.concurrency import LONGEST_WAIT

SAVE_ROUTE = f"snapshots/s/?{urlencode(SAVE)}"


@pytest.fixture(params=["gunicorn", "uvicorn"])
def port(request, port_of):
    return port_of(request.param)


@pytest.fixture
def call(port, api_token):
    def call(method, route, body=None):
        with closing(HTTPConnection("127.0.0.1", port, timeout=LONGEST_WAIT)) as connection:
            connection.request(method, BASE + route, body, {"Authorization": f"Token {api_token}"})
            reply = connection.getresponse()
            return reply, reply.read()

    return call


@pytest.fixture
def put_raw(port, api_token):
    def put_raw(header, body, hang_up=False):
        head = f"PUT {BASE}{SAVE_ROUTE} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Authorization: Token {api_token}"
        with socket.create_connection(("127.0.0.1", port), LONGEST_WAIT) as connection:
            # Like curl and urllib3, read the reply even if it came before the upload ended.
            with suppress(ConnectionError):
                connection.sendall(f"{head}\r\n{header}\r\n\r\n".encode() + body)
            if hang_up:
                connection.shutdown(socket.SHUT_WR)
                if not connection.recv(1, socket.MSG_PEEK):
                    return None
            with HTTPResponse(connection) as reply:
                reply.begin()
                return reply.status, json.load(reply)["code"]

    return put_raw


@pytest.mark.parametrize("size", [0, 5_000_000])
def test_snapshots_round_trip(call, size):
    data = random.Random(1).randbytes(size)
    assert call("PUT", SAVE_ROUTE, data)[0].status == 200
    assert call("GET", "snapshots/s/")[1] == data


def test_a_chunked_body_does_not_erase_the_snapshot(store, put_raw):
    save(store, 0)
    with nothing_changes():
        reply = put_raw("Transfer-Encoding: chunked", b"3\r\nnew\r\n0\r\n\r\n")
    assert reply == (411, "length_required")


def test_a_short_body_does_not_replace_the_snapshot(request, store, put_raw):
    save(store, 0)
    with nothing_changes():
        reply = put_raw("Content-Length: 100", b"only this", hang_up=True)
    # An ASGI server drops a request whose sender hung up, before any view sees it.
    assert reply == (None if "uvicorn" in request.node.name else (400, "invalid_request"))


def test_one_byte_over_the_limit_is_a_json_error(put_raw):
    size = 64 * 2**20 + 1
    with nothing_changes():
        assert put_raw(f"Content-Length: {size}", bytes(size)) == (413, "too_large")


def test_awkward_keys_survive_the_servers_decoding(call):
    for key in AWKWARD_KEYS:
        route = f"snapshots/{segment(key)}/"
        call("PUT", f"{route}?{urlencode(SAVE | {'identity': key})}", b"state")
        reply, _ = call("GET", route)
        assert unquote(reply.headers["Continuity-Session-Id"]) == key
        assert unquote(reply.headers["Continuity-Identity"]) == key


def test_a_path_that_is_not_utf8_is_not_taken_for_another_key(store, call):
    for session in ("caf%E9", "caf\ufffd"):
        save(store, 0, session=session)
    with nothing_changes():
        for route, field in (("snapshots", "session_id"), ("records", "identity")):
            for method in ("GET", "PUT"):
                reply, body = call(method, f"{route}/caf%E9/?{urlencode(SAVE)}")
                assert (reply.status, list(json.loads(body)["fields"])) == (400, [field])
