"""A send with a name replaces the identity's earlier message of that name, unless it has begun."""

from uuid import uuid4

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from continuity import testing
from continuity.errors import InboxFull, InvalidRequest, MessageConflict
from continuity.models import PendingStop
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import HandedBack, TakeMore
from tests.support.inbox import append, claim, ending, fail, send, state_of, states
from tests.support.stops import commit
from tests.support.stored import run

HOUR = 3600


def take_named(inbox, backend):
    """Leaves "m" running, with the named message "taken" as its follower."""
    send(inbox, "m")
    send(inbox, "taken", name="n")
    claim(backend)
    assert len(backend_of(backend).run(TakeMore("a", "m", 1, 1, 1))) == 1


@pytest.mark.parametrize("first", [0, HOUR], ids=["due", "timer"])
@pytest.mark.parametrize("second", [0, HOUR], ids=["by due", "by timer"])
def test_only_the_last_message_of_a_name_runs(inbox, backend, first, second):
    inbox.handler("a")(append)
    send(inbox, "old", name="n", delay=first)
    [new] = send(inbox, "new", name="n", delay=second)

    assert (new.name, states(inbox)) == ("n", {"old": "cancelled", "new": "waiting"})
    assert inbox.drain() == (0 if second else 1)
    testing.advance(HOUR)
    inbox.drain()
    assert state_of(backend) == b"new"


def test_a_message_has_its_name_wherever_it_is_read(inbox):
    inbox.handler("a")(lambda turn: repr([m.name for m in (turn.message, *turn.take_more())]))
    send(inbox, "1", name="füße?&#%")
    send(inbox, "2")
    send(inbox, "3", name=(key := uuid4()))
    names = ["füße?&#%", None, str(key)]

    assert [each.name for each in inbox.list_messages()] == names
    inbox.drain()
    assert [inbox.get("a", each).name for each in "123"] == names
    assert inbox.get("a", "1").result == repr(names).encode()


@pytest.mark.by_database
def test_a_name_replaces_nothing_of_another_name_or_identity(inbox):
    for number, name in enumerate(["n", "N", "ñ", "n2", None]):
        send(inbox, str(number), name=name)
    send(inbox, "n")
    send(inbox, "0", name="n", identity="A")

    assert [each.state for each in inbox.list_messages()] == ["waiting"] * 7


def test_a_replacement_goes_behind_the_messages_sent_before_it(local, store):
    local.handler("a")(append)
    send(local, "1", name="n")
    send(local, "2")
    send(local, "3", name="n")
    local.drain()
    assert state_of(store) == b"23"


def test_a_debounce_runs_once_after_the_last_send(local, store):
    local.handler("a")(append)
    for each in "123":
        send(local, each, name="n", delay=2 * HOUR)
        testing.advance(HOUR)
        assert local.drain() == 0
    testing.advance(HOUR)
    assert (local.drain(), state_of(store)) == (1, b"3")


def test_a_running_message_is_neither_replaced_nor_cancelled_by_name(inbox, backend):
    send(inbox, "m", name="n")
    claim(backend)

    assert inbox.cancel("a", name="n") is False
    send(inbox, "2", "3", name="n")
    assert states(inbox) == {"m": "running", "2": "cancelled", "3": "waiting"}
    assert commit(backend) == "done"


def test_a_message_between_attempts_is_not_replaced(local, store):
    send(local, "m", name="n")
    claim(store)
    backend_of(store).run(ending(HandedBack()))

    assert local.cancel("a", name="n") is False
    send(local, "new", name="n")
    assert states(local) == {"m": "waiting", "new": "waiting"}


@pytest.mark.parametrize("retries_first", [True, False])
def test_a_failed_message_that_is_retried_neither_replaces_nor_is_replaced(local, retries_first):
    local.handler("a", attempts=1)(fail)
    send(local, "m", name="n")
    local.drain()
    calls = [lambda: send(local, "new", name="n"), lambda: local.retry("a", "m")]
    for call in reversed(calls) if retries_first else calls:
        assert call()

    assert states(local) == {"m": "waiting", "new": "waiting"}
    assert local.cancel("a", name="n") is True
    assert states(local) == {"m": "waiting", "new": "cancelled"}


def test_a_repeated_id_replaces_nothing(inbox):
    [first, _] = send(inbox, "1", "2", name="n", delay=HOUR)
    send(inbox, "other", name="o")

    for name in "n", "o", None:
        [repeat] = send(inbox, "1", name=name)
        assert (repeat.state, repeat.name, repeat.due_at) == ("cancelled", "n", first.due_at)
    assert send(inbox, "2", name="n")[0].state == "waiting"
    with pytest.raises(MessageConflict):
        inbox.send("a", b"other data", message_id="1", name="n")
    assert states(inbox) == {"1": "cancelled", "2": "waiting", "other": "waiting"}


def test_a_cancel_by_name_says_whether_a_message_was_waiting(inbox):
    assert inbox.cancel("a", name="n") is False
    send(inbox, "m", name="n", delay=HOUR)
    send(inbox, "n")

    assert [inbox.cancel("a", name=name) for name in ("m", "n", "n")] == [False, True, False]
    assert states(inbox) == {"m": "cancelled", "n": "waiting"}


def test_a_message_that_is_cancelled_by_id_gives_up_its_name(local):
    send(local, "m", name="n")
    local.cancel("a", "m")
    assert local.cancel("a", name="n") is False


def test_the_async_calls_replace_and_cancel_by_name(inbox):
    async def calls():
        for each in "12":
            await inbox.aio.send("a", b"", message_id=each, name="n", delay=HOUR)
        return [await inbox.aio.cancel("a", name="n") for _ in range(2)]

    assert async_to_sync(calls)() == [True, False]
    assert states(inbox) == {"1": "cancelled", "2": "cancelled"}


@pytest.mark.parametrize("recipient", ["a", "b"])
@pytest.mark.parametrize(
    ("program", "left"), [("", "old"), ("1", "1"), ("12", "2"), ("-", ""), ("1-", ""), ("-1", "1")]
)
def test_a_turns_sends_and_cancels_by_name_apply_in_their_order(local, recipient, program, left):
    @local.handler("a")
    def handle(turn):
        for each in program:
            if each == "-":
                turn.cancel_message(recipient, name="n")
            else:
                turn.send(recipient, b"", message_id=each, name="n", delay=HOUR)

    send(local, "old", identity=recipient, name="n", delay=HOUR)
    send(local, "m")
    local.drain()

    assert local.get("a", "m").state == "done"
    assert "".join(each.message_id for each in local.list_messages(state="waiting")) == left


def test_only_the_attempt_that_commits_replaces_and_cancels_by_name(inbox):
    @inbox.handler("a")
    def handle(turn):
        turn.send("b", b"", message_id="new", name="n")
        turn.cancel_message("b", name="o")
        if turn.message.attempts == 1:
            fail(turn)

    for name in "no":
        send(inbox, name, identity="b", name=name)
    send(inbox, "m")
    inbox.drain()
    assert states(inbox, "b") == {"n": "waiting", "o": "waiting"}
    testing.advance(HOUR)
    inbox.drain()
    assert states(inbox, "b") == {"n": "cancelled", "o": "cancelled", "new": "waiting"}


def test_a_timers_turn_can_set_the_next_timer_of_its_own_name(local):
    local.handler("a")(lambda turn: turn.send("a", b"", name="n", delay=HOUR))
    send(local, "m", name="n")
    for _ in range(2):
        assert local.drain() == 1
        testing.advance(HOUR)
    assert list(states(local).values()) == ["done", "done", "waiting"]


def test_a_turn_can_give_a_new_named_timer_the_id_that_it_cancels(local):
    @local.handler("a")
    def handle(turn):
        turn.cancel_message("a", "idle")
        turn.send("a", turn.message.data, message_id="idle", name="n", delay=HOUR)

    send(local, *"12")
    local.drain()
    assert local.get("a", "idle").data == b"2"
    assert local.cancel("a", name="n") is True


def test_a_taken_message_is_neither_replaced_nor_cancelled_by_name(inbox, backend):
    take_named(inbox, backend)

    assert inbox.cancel("a", name="n") is False
    send(inbox, "new", name="n")
    assert states(inbox) == {"m": "running", "taken": "running", "new": "waiting"}


def test_a_message_that_is_put_back_can_be_replaced_again(local, store):
    take_named(local, store)
    local.interrupt("a", grace=0)
    assert states(local)["taken"] == "waiting"

    send(local, "new", name="n")
    assert states(local) == {"m": "cancelled", "taken": "cancelled", "new": "waiting"}


@pytest.mark.parametrize("is_taken_too", [False, True])
def test_a_message_that_is_put_back_gives_way_to_a_newer_one_of_its_name(
    local, store, is_taken_too
):
    take_named(local, store)
    send(local, "new", name="n")
    if is_taken_too:
        backend_of(store).run(TakeMore("a", "m", 1, 2, 1))
    assert commit(store) == "done"

    assert states(local) == {"m": "done", "taken": "cancelled", "new": "waiting"}
    run("verify")


def test_an_interrupting_send_stops_the_begun_message_and_replaces_the_waiting_one(inbox, backend):
    send(inbox, "m", name="n")
    claim(backend)
    send(inbox, "old", name="n")

    send(inbox, "new", name="n", interrupt=True)

    assert states(inbox) == {"m": "running", "old": "cancelled", "new": "waiting"}
    assert PendingStop.objects.count() == 1


def test_an_interrupting_send_replaces_the_message_that_its_interrupt_puts_back(inbox, backend):
    take_named(inbox, backend)
    backend_of(backend).run(ending(HandedBack()))

    send(inbox, "new", name="n", interrupt=True)

    assert states(inbox) == {"m": "cancelled", "taken": "cancelled", "new": "waiting"}


def test_a_full_inbox_takes_a_replacement_but_no_new_name(inbox, local, configure):
    send(inbox, "1", name="n", delay=HOUR)
    send(inbox, "2", "3")
    configure(MAX_WAITING_MESSAGES=2)

    send(local, "4", "5", name="n", delay=HOUR)
    for name in "o", None:
        with pytest.raises(InboxFull):
            send(local, "6", name=name)
    assert [each.message_id for each in inbox.list_messages(state="waiting")] == [*"235"]


@pytest.mark.parametrize("recipient", ["a", "b"])
def test_a_turn_replaces_a_message_in_an_inbox_far_above_the_limit(local, configure, recipient):
    @local.handler("a", attempts=1)
    def handle(turn):
        for each in "xyz":
            turn.send(recipient, b"", message_id=each, name="n", delay=HOUR)

    send(local, *"1234", identity=recipient, delay=HOUR)
    send(local, "old", identity=recipient, name="n", delay=HOUR)
    send(local, "m")
    configure(MAX_WAITING_MESSAGES=1)
    local.drain()
    assert [each.message_id for each in local.list_messages(state="waiting")] == [*"1234z"]


def test_what_a_turn_cancels_by_name_makes_room_in_its_own_inbox(local, configure):
    @local.handler("a", attempts=1)
    def handle(turn):
        for each in "xy":
            turn.send("a", b"", message_id=each, delay=HOUR)
        turn.cancel_message("a", name="n")

    send(local, *"1234", delay=HOUR)
    send(local, "old", name="n", delay=HOUR)
    send(local, "m")
    configure(MAX_WAITING_MESSAGES=1)
    local.drain()
    assert [each.message_id for each in local.list_messages(state="waiting")] == [*"1234xy"]


@pytest.mark.by_database
@pytest.mark.parametrize("rolls_back", [False, True])
def test_replacing_and_cancelling_by_name_are_part_of_the_callers_transaction(
    local, store, rolls_back
):
    local.handler("a")(append)
    for name in "no":
        send(local, name, name=name, delay=HOUR)
    with transaction.atomic():
        send(local, "1", "2", name="n", delay=2 * HOUR)
        assert local.cancel("a", name="o") is True
        transaction.set_rollback(rolls_back)

    testing.advance(HOUR)
    assert local.drain() == (2 if rolls_back else 0)
    testing.advance(HOUR)
    local.drain()
    assert state_of(store) == (b"no" if rolls_back else b"2")


BAD_NAMES = ["", ".", "..", "a/b", "a b", "a\n", "\0", "\ud800", "n" * 256, "é" * 128, b"n", 1]


def test_a_bad_name_is_refused_by_every_call(inbox):
    def refuse_all(send, cancel):
        for name in BAD_NAMES:
            for call, args in (send, ("a", b"")), (cancel, ("a",)):
                with pytest.raises(InvalidRequest, match=r"^name "):
                    call(*args, name=name)
        for given in {}, {"message_id": "m", "name": "n"}:
            with pytest.raises(InvalidRequest, match="but not both"):
                cancel("a", **given)

    inbox.handler("a")(lambda turn: refuse_all(turn.send, turn.cancel_message))
    refuse_all(inbox.send, inbox.cancel)
    send(inbox, "m", name="n" * 255)
    inbox.drain()
    assert states(inbox) == {"m": "done"}
