"""Named messages over HTTP: who may replace them, lost replies and late copies."""

import pytest

from continuity.errors import Forbidden, Unavailable
from tests.client.test_late_copies import delayed, meanwhile
from tests.support.inbox import send, states
from tests.support.proxy import drop_reply, then


@pytest.mark.parametrize("grant", [("send",), ("read",), ("write", "b")], ids=str)
def test_another_users_message_is_replaced_or_cancelled_by_name_only_with_write(
    user_with, local, grant
):
    send(user_with("send"), "m", name="n")
    other = user_with(*grant)
    with pytest.raises(Forbidden):
        send(other, "refused", name="n")
    with pytest.raises(Forbidden):
        other.cancel("a", name="n")
    assert states(local) == {"m": "waiting"}

    send(user_with("write", "a"), "new", name="n")
    assert user_with("write", "a").cancel("a", name="n") is True
    assert states(local) == {"m": "cancelled", "new": "cancelled"}


def test_a_sender_cannot_replace_a_message_that_the_host_sent(user_with, local):
    send(local, "m", name="n")
    with pytest.raises(Forbidden):
        send(user_with("send"), "refused", name="n")
    assert states(local) == {"m": "waiting"}


def test_a_sender_replaces_and_cancels_their_own_message_by_name(user_with, local):
    send(sender := user_with("send"), "1", "2", name="n")
    assert states(local) == {"1": "cancelled", "2": "waiting"}
    assert sender.cancel("a", name="n") is True


def test_the_retry_of_a_named_send_does_not_replace_a_newer_message(remote, proxy, local):
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: send(local, "new", name="n")))])

    old = remote.send("a", b"", name="n")

    assert proxy.count("PUT") == 2
    assert states(local) == {old.message_id: "cancelled", "new": "waiting"}


def test_a_late_copy_of_a_named_send_does_not_replace_a_newer_message(remote, proxy, local):
    with delayed(proxy, "PUT") as deliver:
        send(remote, "old", name="n")
    send(remote, "new", name="n")

    assert b'"cancelled"' in deliver()
    assert states(local) == {"old": "cancelled", "new": "waiting"}


def test_the_client_does_not_retry_a_cancel_by_name(remote, proxy, local):
    send(local, "old", name="n")
    proxy.on("/named/", [then(drop_reply, meanwhile(lambda: send(local, "new", name="n")))])

    with pytest.raises(Unavailable) as caught:
        remote.cancel("a", name="n")

    assert (caught.value.outcome_unknown, proxy.count("/named/")) == (True, 1)
    assert states(local) == {"old": "cancelled", "new": "waiting"}
