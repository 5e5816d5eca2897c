"""A turn that cancels an id and then sends it gets a new message."""

import pytest

from continuity import testing
from continuity.errors import InvalidRequest
from continuity.models import MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import Done
from tests.support.databases import delete_all_rows
from tests.support.inbox import claim, ending, fail, in_attempts, send, states
from tests.support.stored import run

pytestmark = pytest.mark.by_database


def replace(turn, identity, message_id, data=b"new", **options):
    turn.cancel_message(identity, message_id)
    turn.send(identity, data, message_id=message_id, **options)


@pytest.mark.parametrize("data", [lambda turn: b"", lambda turn: turn.message.data])
def test_an_idle_timer_that_each_message_resets_is_one_timer(inbox, data):
    @inbox.handler("")
    def handle(turn):
        if turn.message.message_id == "idle":
            return b"fired"
        return replace(turn, "a", "idle", data(turn), delay=1800)

    for name in "123456":
        send(inbox, name)
        inbox.drain()
        timer = inbox.get("a", "idle")
        assert (timer.state, timer.result, timer.attempts) == ("waiting", None, 0)
        assert timer.sent_at >= inbox.get("a", name).sent_at
        if name in "35":
            testing.make_due("a")
            assert (inbox.drain(), inbox.get("a", "idle").result) == (1, b"fired")
    assert set(states(inbox)) == {*"123456", "idle"}
    run("verify")


@pytest.mark.parametrize("replaced", ["first", "taken"])
@pytest.mark.parametrize("state", ["waiting", "failed", "cancelled", "done"])
def test_a_message_that_has_had_a_turn_is_replaced_and_keeps_no_step(inbox, state, replaced):
    @inbox.handler("b", attempts=1 if state == "failed" else 12)
    def handle(turn):
        keys.append(turn.step("pay", str))
        if turn.message.data == b"new" or (turn.take_more() and state == "done"):
            return turn.message.data
        return fail(turn)

    keys = []
    send(inbox, "first", "taken", identity="b")
    inbox.drain()
    if state == "cancelled":
        inbox.cancel("b", "first")
    in_attempts(inbox, lambda turn: replace(turn, "b", replaced, delay=60))
    (other,) = {"first", "taken"} - {replaced}
    left = "cancelled" if replaced == "first" and state != "done" else state
    assert states(inbox, "b") == {replaced: "waiting", other: left}
    assert inbox.get("b", other).result == (b"first" if state == "done" else None)
    run("verify")
    inbox.cancel("b", other)
    testing.make_due("b")
    inbox.drain()
    assert inbox.get("b", replaced).result == b"new"
    assert keys[-1] != keys[0]


def test_a_running_message_is_not_replaced(inbox, store):
    inbox.handler("a", attempts=1)(lambda turn: replace(turn, "b", "m"))
    for identity in "ab":
        send(inbox, "m", identity=identity)
    claim(store, prefix="b")
    inbox.drain()
    assert "MessageConflict: The message 'm' of 'b' is running" in inbox.get("a", "m").error
    assert inbox.get("b", "m").data == b"m"


def test_a_timer_that_the_turn_took_can_be_set_again(inbox):
    def handle(turn):
        assert len(turn.take_more()) == 1
        replace(turn, "a", "idle", delay=60)

    in_attempts(inbox, handle, more=["idle"])
    assert states(inbox) == {"m": "done", "idle": "waiting"}


def test_only_the_send_that_follows_the_cancel_is_new(inbox):
    def handle(turn):
        turn.send("b", b"old", message_id="m")
        replace(turn, "b", "m")
        turn.send("b", b"new", message_id="m")

    in_attempts(inbox, handle)
    assert (states(inbox, "b"), inbox.get("b", "m").data) == ({"m": "waiting"}, b"new")


def test_the_id_of_the_turns_own_message_is_refused_at_the_call(inbox):
    def handle(turn):
        with pytest.raises(InvalidRequest, match="this turn's own message"):
            replace(turn, "a", "m")

    in_attempts(inbox, handle)


def test_a_repeated_commit_is_acknowledged_after_its_message_was_replaced(inbox, store):
    send(inbox, "m", identity="b")
    commit = ending(Done(None, [], b"old"), "b", token=claim(store).turns[0].grant.fencing_token)
    backend_of(store).run(commit)
    in_attempts(inbox, lambda turn: replace(turn, "b", "m"))
    backend_of(store).run(commit)
    assert states(inbox, "b") == {"m": "waiting"}


def test_an_export_keeps_a_replaced_messages_result_and_its_steps(local, tmp_path):
    @local.handler("b")
    def handle(turn):
        turn.step("tell", lambda key, text: turn.send("c", text.encode()), "hello")
        return turn.take_more()[0].data

    def stored():
        return sorted(MessagePart.objects.values_list("message", "slot", "payload"))

    send(local, "first", "taken", identity="b")
    local.drain()
    in_attempts(local, lambda turn: replace(turn, "b", "first", delay=60))
    before = states(local, "b"), stored()
    run("export", tmp_path / "export")
    delete_all_rows()
    run("import", tmp_path / "export")
    assert (states(local, "b"), stored()) == before
    assert local.get("b", "taken").result == b"taken"
