"""Interrupts over HTTP: who may make them, lost replies and late copies."""

import pytest

from continuity.errors import Forbidden, Unavailable
from continuity.models import PendingStop
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import TakeMore
from tests.client.test_late_copies import delayed, meanwhile
from tests.support.inbox import claim, send, states
from tests.support.proxy import drop_reply, then
from tests.support.stops import LONG, begin, commit

pytestmark = pytest.mark.by_database


def all_ways(inbox):
    return (
        lambda: inbox.interrupt("a", "m"),
        lambda: inbox.interrupt("a"),
        lambda: inbox.send("a", b"", interrupt=True),
    )


@pytest.mark.parametrize("grant", [("send",), ("read",), ("monitor",), ("write", "b")], ids=str)
def test_another_users_message_can_be_interrupted_only_with_write(user_with, local, store, grant):
    begin(user_with("send"), store)
    for call in all_ways(user_with(*grant)):
        with pytest.raises(Forbidden):
            call()
    assert (states(local), PendingStop.objects.count()) == ({"m": "running"}, 0)

    assert user_with("write", "a").interrupt("a", "m") is True


@pytest.mark.parametrize("way", range(3))
def test_a_sender_can_interrupt_their_own_message(user_with, store, way):
    begin(sender := user_with("send"), store)

    assert all_ways(sender)[way]()
    assert PendingStop.objects.count() == 1


def test_a_sender_cannot_stop_another_users_turn_through_a_message_that_it_took(user_with, store):
    token = begin(user_with("send"), store)
    send(sender := user_with("send"), "taken")
    backend_of(store).run(TakeMore("a", "m", token, 1, 1))

    with pytest.raises(Forbidden):
        sender.interrupt("a", "taken", grace=0)
    assert commit(store) == "done"


@pytest.mark.parametrize(
    ("grace", "other", "state"),
    [
        (0, None, "cancelled"),
        (LONG, None, "running"),
        (LONG, "commit", "done"),
        (LONG, LONG, "running"),
        (LONG, 0, "cancelled"),
    ],
)
def test_the_retry_of_an_interrupt_gives_the_first_answer(
    remote, proxy, local, store, grace, other, state
):
    def act():
        if other == "commit":
            commit(store)
        elif other is not None:
            remote.interrupt("a", "m", grace=other)

    begin(local, store)
    proxy.on("/interrupt/", [then(drop_reply, meanwhile(act))])

    assert remote.interrupt("a", "m", grace=grace) is True
    assert (states(local), proxy.count("/interrupt/") >= 2) == ({"m": state}, True)


def test_the_retry_of_an_interrupt_that_came_too_early_stops_nothing(remote, proxy, local, store):
    send(local, "m")
    proxy.on("/interrupt/", [then(drop_reply, meanwhile(lambda: claim(store)))])

    assert remote.interrupt("a", "m", grace=0) is False
    assert commit(store) == "done"


def test_the_client_does_not_retry_an_interrupt_without_an_id(remote, proxy, local, store):
    begin(local, store)
    send(local, "next")
    proxy.on("/interrupts/", [then(drop_reply, meanwhile(lambda: claim(store)))])

    with pytest.raises(Unavailable) as caught:
        remote.interrupt("a", grace=0)

    assert (caught.value.outcome_unknown, proxy.count("/interrupts/")) == (True, 1)
    assert states(local) == {"m": "cancelled", "next": "running"}


def test_the_retry_of_a_send_does_not_interrupt_the_sent_message(remote, proxy, local, store):
    begin(local, store)
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: (commit(store), claim(store))))])

    sent = remote.send("a", b"", interrupt=True)

    assert (proxy.count("PUT"), PendingStop.objects.count()) == (2, 0)
    assert states(local) == {"m": "done", sent.message_id: "running"}


def test_a_late_copy_does_not_stop_the_own_turn_of_a_message_that_was_put_back(
    remote, proxy, local, store
):
    begin(local, store, "taken")
    with delayed(proxy, "/interrupt/") as deliver:
        assert remote.interrupt("a", "taken", grace=0) is True
    token = claim(store).turns[0].grant.fencing_token

    assert deliver().startswith(b"HTTP/1.1 200")
    assert commit(store, "taken", token) == "done"


@pytest.mark.parametrize("first", ["missing", "overtaken", "erased"])
def test_a_late_copy_does_not_stop_a_turn_that_began_after_its_answer(
    remote, proxy, local, store, first
):
    if first != "missing":
        send(local, "m")
    with delayed(proxy, "/interrupt/") as deliver:
        assert remote.interrupt("a", "m", grace=0) is False
    if first == "overtaken":
        remote.interrupt("a", "m")
    elif first == "erased":
        store.erase("a")
    token = begin(local, store)

    assert b"stale_request" in deliver()
    assert commit(store, token=token) == "done"
