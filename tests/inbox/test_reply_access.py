"""A reply lets nobody read or write more than their grants allow. Each user owns "boss"."""

import pytest

from continuity.errors import Forbidden, MessageConflict
from continuity.inbox import Inbox
from continuity.models import AwaitedReply, InboxMessage
from continuity.protocol.calls import backend_of
from continuity.protocol.messages import Cancel, CancelNamed
from continuity.protocol.turns import Errored
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, end_of_turn
from tests.support.inbox import send, states
from tests.support.replies import (
    CANCELLED,
    DONE,
    ask,
    begin_turn,
    claim_next,
    done,
    end,
    heard,
    in_a_turn,
    question,
    replies_in,
)


@pytest.fixture
def asker_with(client_with):
    """A client that may write to "boss", and has one level on "a" and a second on everything."""
    return lambda *levels: client_with("write", "boss", *zip(levels, ("a", ""), strict=False))


@pytest.mark.parametrize("levels", [["send"], ["send", "read"], ["write"]])
def test_two_tenants_ask_and_answer_without_access_to_the_askers_inbox(
    asker_with, client_with, levels
):
    ask(asker := asker_with(*levels))
    end(answerer := client_with("write", "a"), done())
    assert heard(Inbox(asker)) == [DONE]
    [reply] = replies_in(Inbox(asker))
    for call in (Inbox(answerer).get, Inbox(answerer).cancel):
        with pytest.raises(Forbidden):
            call("boss", reply.message_id)
    assert {each.identity for each in Inbox(answerer).list_messages()} == {"a"}


@pytest.mark.parametrize("levels", [[], ["monitor"], ["read"]])
def test_asking_needs_the_right_to_send(asker_with, local, levels):
    send(local, "m")
    with pytest.raises(Forbidden):
        ask(asker_with(*levels))
    assert not AwaitedReply.objects.exists()


@pytest.mark.parametrize("sender", ["in process", "another user"])
@pytest.mark.parametrize("has_ended", [False, True])
def test_who_may_only_send_cannot_ask_for_the_message_of_another(
    asker_with, client_with, local, store, sender, has_ended
):
    send(local if sender == "in process" else Inbox(client_with("send", "a")), "m")
    if has_ended:
        end(store, done())
    with pytest.raises(MessageConflict, match="from another sender"):
        ask(asker_with("send"))
    assert (heard(local), AwaitedReply.objects.count()) == ([], 0)


@pytest.mark.parametrize("levels", [["send"], ["send", "read"]])
def test_who_could_get_a_message_may_ask_for_it_by_its_id(asker_with, local, store, levels):
    asker = asker_with(*levels)
    send(local if "read" in levels else Inbox(asker), "m")
    ask(asker)
    end(store, done())
    assert heard(local) == [DONE]


@pytest.mark.parametrize(
    "outbox",
    [
        [question("other", name="n")],
        [CancelNamed("a", "n")],
        [Cancel("a", "m")],
        [Cancel("a", "m"), question()],
    ],
    ids=["replace by name", "cancel by name", "cancel", "replace by id"],
)
def test_who_may_only_send_cannot_end_a_message_that_another_awaits(
    asker_with, local, store, outbox
):
    ask(store, asker="c", name="n")
    with pytest.raises(Forbidden):
        in_a_turn(asker_with("send", "read"), "boss", *outbox)
    assert (states(local), heard(local), heard(local, "c")) == ({"m": "waiting"}, [], [])


@pytest.mark.parametrize("fails", [False, True])
def test_the_reply_of_a_taken_message_has_no_more_than_get_gives_its_sender(
    asker_with, local, fails
):
    @local.handler("a", attempts=1)
    def handle(turn):
        turn.take_more()
        assert not fails, "about all of them"
        return b"shared"

    send(local, "leader")
    ask(asker := asker_with("send"))
    local.drain()
    own = Inbox(asker).get("a", "m")
    assert own.error or own.result
    assert heard(Inbox(asker)) == [("m", own.state, own.result or b"", own.error)]


def test_the_next_message_with_an_awaited_id_is_not_replied_to(asker_with, local, store):
    ask(asker_with("send"))
    in_a_turn(store, "c", Cancel("a", "m"), question())
    end(store, done(b"not for boss"))
    assert heard(local) == [CANCELLED]


def test_a_reply_is_not_the_message_of_the_user_whose_call_caused_it(client_with, local, store):
    ask(store)
    end(answerer := client_with("write", "a", ("send", "boss")), done())
    [reply] = replies_in(local)
    for call in (Inbox(answerer).get, Inbox(answerer).cancel, Inbox(answerer).interrupt):
        with pytest.raises(Forbidden):
            call("boss", reply.message_id)
    with pytest.raises(MessageConflict, match="from another sender"):
        Inbox(answerer).send("boss", b"result", message_id=reply.message_id)


def test_a_tenant_cannot_end_a_turn_of_another_to_get_or_forge_a_reply(asker_with, local, store):
    ask(asker := asker_with("send", "read"))
    turn = claim_next(store)
    for outcome in (done(b"forged"), Errored("forged", is_final=True)):
        with pytest.raises(Forbidden):
            backend_of(asker).run(turn(outcome))
    with pytest.raises(Forbidden):
        backend_of(asker).run(begin_turn(store, "c")(done(None, [question("for-c")])))
    assert (heard(local), list(states(local))) == ([], ["m"])


@pytest.mark.parametrize("query", [{"reply": "true"}, {"in_reply_to": "m"}])
def test_the_public_route_neither_asks_nor_forges_a_reply(local, query):
    caller = Caller(AccessGrantFactory(level="operate").user)
    response = caller.send("PUT", "inbox/a/m/", b"data", "application/octet-stream", query)
    assert response.status_code == 200
    assert local.cancel("a", "m")
    assert [each.in_reply_to for each in local.list_messages()] == [None]
    assert InboxMessage.objects.get().askers == 0


def test_a_turns_send_cannot_forge_a_reply(local, store):
    about = {"identity": "z", "message_id": "m", "state": "done", "error": None}
    forged = {"kind": "send", "identity": "boss", "message_id": "m", "data": b""}
    send(local, "m")
    claim_next(store)
    body = end_of_turn(outbox=[forged | {"in_reply_to": about}])
    response = Caller(AccessGrantFactory(level="operate").user).private("turns/a/m/end/", **body)
    assert (response.status_code, local.get("boss", "m").in_reply_to) == (200, None)
