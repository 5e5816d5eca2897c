"""The routes that stop a turn, as a caller in another language uses them."""

import pytest

from continuity.inbox import Inbox
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, error_of
from tests.support.calls import nothing_changes
from tests.support.inbox import claim, send, states

FORBIDDEN = (403, "forbidden")
each_route = pytest.mark.parametrize("route", ["inbox/a/m/interrupt/", "interrupts/a/"])


@pytest.fixture
def local(store):
    return Inbox(store)


def caller(level, prefix="a"):
    return Caller(AccessGrantFactory(prefix=prefix, level=level).user)


@each_route
def test_an_interrupt_says_whether_a_message_had_begun(api, store, local, route):
    assert api.post(route).json() == {"interrupted": False}
    send(local, "m")
    assert api.post(route, grace_ms=0).json() == {"interrupted": False}
    claim(store)
    assert api.post(route, grace_ms=3_600_000).json() == {"interrupted": True}
    assert states(local) == {"m": "running"}
    assert api.post(route, grace_ms=0).json() == {"interrupted": True}
    assert states(local) == {"m": "cancelled"}


@each_route
def test_an_interrupt_may_have_an_empty_body_as_from_a_browsers_fetch(api, store, local, route):
    send(local, "m")
    claim(store)
    assert api.send("POST", route, content_type="").json() == {"interrupted": True}


@each_route
@pytest.mark.parametrize("grace_ms", [-1, 1.5, "5", True, 2**63])
def test_a_bad_grace_is_refused_by_name(api, route, grace_ms):
    assert error_of(api.post(route, grace_ms=grace_ms)) == (400, "invalid_request", "grace_ms")


@each_route
def test_an_interrupt_needs_write_or_the_sender_of_the_message(store, route):
    (sender := caller("send")).send("PUT", "inbox/a/m/", b"hi")
    claim(store)
    with nothing_changes():
        assert error_of(Caller().post(route)) == (401, "not_authenticated")
        for other in (caller("monitor"), caller("read"), caller("send"), caller("operate", "b")):
            assert error_of(other.post(route, grace_ms=0)) == FORBIDDEN
    assert sender.post(route, grace_ms=3_600_000).json() == {"interrupted": True}
    assert caller("write").post(route, grace_ms=0).json() == {"interrupted": True}


def test_a_send_with_interrupt_stops_the_begun_message_if_the_caller_may(api, store, local):
    @local.handler("a")
    def handle(turn):
        if turn.message.message_id == "m":
            with nothing_changes():
                replies.append(other.send("PUT", "inbox/a/no/", query={"interrupt": "true"}))
            replies.append(api.send("PUT", "inbox/a/next/", query={"interrupt": "true"}))
            raise ValueError("without the interrupt, this would be retried")

    replies, other = [], caller("send")
    send(local, "m")
    local.drain()
    assert [each.status_code for each in replies] == [403, 200]
    assert states(local) == {"m": "cancelled", "next": "done"}


def test_cancel_takes_a_running_message_only_once_its_lease_has_ended(api, store, local):
    send(local, "m")
    claim(store)
    assert api.delete("inbox/a/m/").json() == {"cancelled": False}
    store.revoke_lease("a", fencing_token=1)
    assert api.delete("inbox/a/m/").json() == {"cancelled": True}
    assert states(local) == {"m": "cancelled"}
