"""MAX_WAITING_MESSAGES stops other senders, but never an agent that works off its backlog."""

from contextlib import suppress

import pytest

from continuity.errors import InboxFull
from continuity.models import InboxMessage
from tests.support.inbox import send, states

pytestmark = pytest.mark.by_database


def fill(inbox, identity="a"):
    """Returns how many messages the inbox took."""
    for count in range(1000):
        with suppress(InboxFull):
            inbox.send(identity, b"work")
            continue
        return count
    pytest.fail("the inbox never became full")


def errors(inbox):
    return [each.error for each in inbox.list_messages() if each.error]


def waiting(identity="a"):
    return InboxMessage.objects.filter(identity=identity, state="waiting").count()


@pytest.mark.parametrize("cancels_first", [True, False])
def test_an_agent_far_above_the_limit_replaces_its_timer_and_goes_on(
    local, configure, cancels_first
):
    @local.handler("a")
    def handle(turn):
        number = int(turn.message.data)
        if cancels_first:
            turn.cancel_message("a", f"timer{number}")
        turn.send("a", b"", message_id=f"timer{number + 1}", delay=3600)
        turn.send("a", b"", delay=3600)
        if not cancels_first:
            turn.cancel_message("a", f"timer{number}")

    send(local, *"012345")
    send(local, "timer0", delay=3600)
    configure(MAX_WAITING_MESSAGES=2)
    assert (local.drain(), errors(local), waiting()) == (6, [], 7)


def test_a_turn_may_send_itself_as_many_messages_as_it_has_taken(local, configure):
    @local.handler("a")
    def handle(turn):
        for _ in turn.message, *turn.take_more():
            turn.send("a", b"", delay=3600)

    send(local, *"12345")
    configure(MAX_WAITING_MESSAGES=1)
    assert (local.drain(), errors(local), waiting()) == (1, [], 5)


def test_two_full_agents_that_send_to_each_other_go_on(local, configure):
    @local.handler("")
    def handle(turn):
        if turn.message.data == b"work":
            turn.send("b" if turn.identity == "a" else "a", b"answer")

    configure(MAX_WAITING_MESSAGES=3)
    assert (fill(local, "a"), fill(local, "b")) == (3, 3)
    assert (local.drain(), errors(local)) == (12, [])


@pytest.mark.parametrize("recipient", ["a", "b"])
def test_a_turn_cannot_fill_an_inbox_beyond_twice_the_limit(local, configure, recipient):
    @local.handler("a", attempts=1)
    def handle(turn):
        # Cancelling what is not there makes no room.
        turn.cancel_message(recipient, "nothing")
        for _ in range(int(turn.message.data)):
            turn.send(recipient, b"", delay=3600)

    send(local, "5", "2")
    configure(MAX_WAITING_MESSAGES=3)
    local.drain()
    assert [states(local)[each] for each in "52"] == ["done", "failed"]
    assert "MAX_WAITING_MESSAGES" in local.get("a", "2").error


@pytest.mark.slow
def test_a_turns_send_to_a_full_inbox_opens_it_to_nobody_else(local, configure):
    """The messages are counted only at every second send here."""
    configure(MAX_WAITING_MESSAGES=200)
    local.handler("b")(lambda turn: turn.send("a", b"") and None)
    assert fill(local) == 200
    send(local, "m", identity="b")
    assert (local.drain(), waiting(), fill(local)) == (1, 201, 0)
