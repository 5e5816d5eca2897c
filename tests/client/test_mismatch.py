"""A client and a server whose private routes differ say which of them to upgrade."""

import json
from itertools import repeat

import pytest

from continuity.errors import InvalidRequest
from continuity.inbox import Inbox
from continuity.protocol.wire import PRIVATE, PROTOCOL
from tests.support.api import Caller
from tests.support.calls import acquire
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.proxy import answer

# What 0.2.0 answers to a route that it does not have.
NO_SUCH_ROUTE = answer(404, json.dumps({"code": "not_found", "detail": "No such route."}).encode())


@pytest.mark.parametrize(
    ("route", "advice"),
    [
        ("turns/claim/", "Upgrade django-continuity on the client"),
        ("waiting/join/", "Upgrade django-continuity on the client"),
        ("langgraph/put/", "Upgrade django-continuity on the client"),
        (f"private/{PROTOCOL - 1}/turns/claim/", "Upgrade django-continuity on the client"),
        (f"private/{PROTOCOL + 1}/turns/claim/", "Upgrade django-continuity on the server"),
        (f"{PRIVATE}another-adapter/put/", "INSTALLED_APPS"),
    ],
)
def test_the_server_names_the_older_side(route, advice):
    response = Caller().post(route)
    assert (response.status_code, response.json()["code"]) == (400, "invalid_request")
    assert advice in response.json()["detail"]


@pytest.mark.parametrize("work", [Inbox.drain, Inbox.run])
def test_a_worker_stops_at_a_server_from_before_the_versions(remote, proxy, work):
    proxy.on(PRIVATE, repeat(NO_SUCH_ROUTE))
    (inbox := Inbox(remote)).handler("")(pytest.fail)
    with pytest.raises(InvalidRequest, match="Upgrade django-continuity on the server"):
        work(inbox)


def test_a_waiter_logs_the_mismatch_and_polls(store, remote, proxy, caplog):
    def wait():
        with remote.hold("a", wait=LONGEST_WAIT) as agent:
            return agent.fencing_token

    proxy.on(PRIVATE, repeat(NO_SUCH_ROUTE))
    first = acquire(store, ttl=3600)
    with in_background(wait) as token:
        eventually(lambda: "Upgrade django-continuity on the server" in caplog.text)
        store.release_leases([first])
        assert token.result(LONGEST_WAIT) == 2
