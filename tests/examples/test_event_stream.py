import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from django.contrib.auth.models import Permission, User

from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import database_url, other_connections
from tests.support.servers import app_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def port(django_db_setup):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_URLCONF", "tests.examples.urls")
        server = ExitStack()
        port = server.enter_context(app_server("uvicorn", database_url()))
    with server:
        yield port


@pytest.fixture
def viewer(store, client):
    user = User.objects.create_user("viewer")
    user.user_permissions.add(Permission.objects.get(codename="view_snapshot_content"))
    client.force_login(user)
    return user


@pytest.fixture
def get(port, client, viewer):
    with ExitStack() as stack:

        def get(identity="a"):
            browser = stack.enter_context(closing(HTTPConnection("127.0.0.1", port, LONGEST_WAIT)))
            login = {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}
            browser.request("GET", f"/agents/{identity}/changes/", headers=login)
            return browser.getresponse()

        yield get


def next_event(stream):
    fields = dict(line.rstrip().split(b": ", 1) for line in iter(stream.readline, b"\n"))
    return json.loads(fields[b"data"])


def test_a_browser_gets_the_state_and_then_each_change(store, get):
    stream = get()
    assert stream.headers["Content-Type"] == "text/event-stream"
    assert next_event(stream) is None
    with store.hold("a") as agent:
        for version, text in enumerate(["héllo", 'x\r\n\ndata: "forged"\n\n'], 1):
            agent.save(text.encode())
            assert next_event(stream) == {"version": version, "text": text}
        assert next_event(get())["version"] == 2
        agent.reset()
        assert next_event(stream) is None


def test_a_bad_identity_and_a_user_without_the_permission_are_refused(get, viewer):
    assert get("a%20b").status == 400
    viewer.user_permissions.clear()
    assert get().status == 403


@pytest.mark.only_on("postgresql", "mysql")
def test_open_streams_share_one_connection_which_closes_with_the_last_stream(get):
    others = other_connections()
    streams = [get() for _ in range(20)]
    assert [next_event(each) for each in streams] == [None] * 20
    eventually(lambda: len(other_connections() - others) <= 1)
    for each in streams:
        each.fp.raw._sock.shutdown(socket.SHUT_RDWR)
    eventually(lambda: not other_connections() - others)
