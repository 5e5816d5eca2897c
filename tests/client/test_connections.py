"""Pooling, timeouts, TLS, and the secrecy of the token."""

import logging
import socket
import traceback

import pytest
import trustme

from continuity.client import ContinuityClient
from continuity.errors import Forbidden, InvalidRequest, NotAuthenticated, Unavailable
from tests.factories import TokenFactory
from tests.support.calls import bind, refused, resolve, save
from tests.support.concurrency import eventually
from tests.support.databases import database_url
from tests.support.proxy import hang
from tests.support.servers import api_url, app_server

pytestmark = [pytest.mark.by_version, pytest.mark.on_lowest]


def test_calls_share_a_connection(remote, proxy):
    bind(remote)
    for version in range(1, 11):
        save(remote, version)
    assert len(proxy.connections) == 1


def test_even_a_call_that_is_never_retried_survives_a_closed_idle_connection(remote, proxy):
    resolve(remote)
    proxy.close_connections()
    assert bind(remote) == resolve(remote)


def test_a_closed_client_keeps_no_connection(remote, proxy):
    resolve(remote)
    remote.close()
    resolve(remote)
    assert len(proxy.connections) == 2
    eventually(lambda: all(connection.fileno() == -1 for connection in proxy.connections))


def test_the_read_timeout_applies(connect, proxy):
    proxy.on("", [hang])
    with pytest.raises(Unavailable, match="ReadTimeout"):
        resolve(connect(proxy.port, read_timeout=0.1, retries=0))


def test_the_connect_timeout_applies(connect):
    # A listener whose backlog is full leaves the next connection unanswered.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        client = connect(listener.getsockname()[1], connect_timeout=0.1, retries=0)
        with socket.create_connection(listener.getsockname()), refused(Unavailable) as caught:
            bind(client)
    assert "connect timeout=0.1" in str(caught.value)


def test_headers_carry_other_schemes(connect, proxy, api_token):
    extra = {"Authorization": f"Token {api_token}", "X-Tenant": "blue"}
    assert resolve(connect(proxy.port, None, headers=extra)) is None
    assert b"X-Tenant: blue" in proxy.requests[0].head


def test_refused_credentials_are_not_retried(connect, proxy):
    with refused(NotAuthenticated):
        save(connect(proxy.port, "wrong"))
    with refused(Forbidden):
        connect(proxy.port, TokenFactory().key).load_session_snapshot("s")
    assert len(proxy.requests) == 2


@pytest.mark.slow
def test_tls_is_verified_against_the_given_authority(api_token, tmp_path):
    authority, certificate = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    with app_server("uvicorn", database_url(), "--ssl-certfile", certificate) as port:
        url = api_url(port).replace("http:", "https:")
        other_name = url.replace("127.0.0.1", "localhost")
        for doubted in (
            ContinuityClient(url, api_token),
            ContinuityClient(other_name, api_token, ca_file=tmp_path / "ca.pem"),
        ):
            with doubted, refused(Unavailable) as caught:
                bind(doubted)
            assert "certificate" in str(caught.value)
        with ContinuityClient(url, api_token, ca_file=tmp_path / "ca.pem") as client:
            assert save(client).size == 5


def test_the_token_shows_in_no_repr_log_or_error(connect, proxy, api_token, caplog):
    caplog.set_level(logging.DEBUG)
    client = connect(proxy.port, retries=0, read_timeout=0.2)
    with client.hold("a") as agent:
        proxy.on("PUT|release", [hang, hang])
        with pytest.raises(Unavailable) as caught:
            agent.save(b"state")
    shown = [client, vars(client), vars(agent), traceback.format_exception(caught.value)]
    assert "Could not release" in caplog.text
    assert api_token not in repr(shown) + caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"url": "127.0.0.1:8000/api"},
        {"url": "ftp://127.0.0.1/"},
        {"url": "http://user:secret@127.0.0.1/"},
        {"url": "http://127.0.0.1/?key=secret"},
        {"url": "http://127.0.0.1:secret/"},
        {"api_token": "secret\n"},
        {"api_token": ""},
        {"headers": {"X-Key": "secret\r\nX-Other: 1"}},
        {"headers": {"X-Key: secret": "1"}},
        {"ca_file": "/no/such/file"},
        {"connect_timeout": 0},
        {"read_timeout": None},
        {"retries": -1},
    ],
    ids=str,
)
def test_bad_options_are_named_but_their_values_are_not_quoted(options):
    with pytest.raises(InvalidRequest) as caught:
        ContinuityClient(**{"url": "https://127.0.0.1/", **options})
    assert list(caught.value.fields) == list(options)
    assert "secret" not in "".join(traceback.format_exception(caught.value))
