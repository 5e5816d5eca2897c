"""Replies beside other transactions: who waits for whom, and what each race leaves."""

import time
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import partial
from uuid import uuid4

import pytest
from django.db import connection, transaction

from continuity import testing
from continuity.inbox import Inbox
from continuity.models import (
    AuditEvent,
    AwaitedReply,
    ContinuityRecord,
    InboxMessage,
    Marker,
    MessagePart,
    SessionOwner,
    Watcher,
)
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import PromoteTimers
from continuity.protocol.messages import Cancel
from continuity.protocol.turns import LOCKED, Done, EndTurns, Errored, TakeMore
from continuity.store.maintenance import erasure
from continuity.store.messages import reading, replies
from continuity.store.waiting.notifications import WORK_TOPIC
from continuity.waking.subscriptions import WORK
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, in_threads
from tests.support.connecting import connecting_with
from tests.support.databases import open_transaction_that
from tests.support.inbox import claim, send, states, working
from tests.support.replies import (
    CANCELLED,
    DONE,
    ask,
    begin_turn,
    claim_next,
    done,
    end,
    heard,
    question,
)
from tests.support.stops import LONG, end_grace
from tests.support.stored import run
from tests.support.waiting import subscribed_kinds

pytestmark = pytest.mark.by_database

on_a_server = pytest.mark.only_on("postgresql", "mysql")


def overlap(first, second):
    """`second` begins before `first` has committed. Returns the result of `second`."""
    with ExitStack() as later, open_transaction_that(first):
        result = later.enter_context(in_background(second))
        futures.wait([result], 0.2)
    return result.result()


def meanwhile(call):
    with in_background(call) as result:
        return result.result(LONGEST_WAIT)


@contextmanager
def old_snapshot():
    with connecting_with({"isolation_level": "repeatable read"}), transaction.atomic():
        # The first read takes the snapshot.
        AwaitedReply.objects.count()
        yield


def prepare_end(store, local, by, identities):
    """Returns a call that ends the message "m" of all these identities and may not wait."""
    turns = [claim_next(store, each)(done()) for each in identities]
    if by == "a group":
        return partial(backend_of(store).run, EndTurns(turns))
    for each in identities:
        testing.take_over(each) if by == "a claim" else local.interrupt(each, grace=LONG)
    if by == "a claim":
        return partial(claim, store, attempts=1, prefix="a", limit=100)
    end_grace()
    return partial(backend_of(store).run, PromoteTimers())


@on_a_server
@pytest.mark.parametrize("by", ["a group", "a claim", "upkeep"])
def test_no_end_waits_for_a_transaction_that_has_sent_to_the_asker(local, store, by):
    ask(store)
    finish = prepare_end(store, local, by, "a")
    # InnoDB would lock the gap around an id that an earlier test has just deleted.
    with open_transaction_that(lambda: send(local, uuid4().hex, identity="boss")):
        finish()
        assert len(heard(local)) == 1


@on_a_server
@pytest.mark.parametrize("by", ["a group", "a claim", "upkeep"])
def test_only_the_ends_whose_asker_is_being_erased_are_left_for_later(local, store, by):
    free = [f"a{number}" for number in range(1, 6)]
    ask(store, identity="a0")
    for each in free:
        ask(store, identity=each, asker=f"c{each}")
    finish = prepare_end(store, local, by, ["a0", *free])
    with open_transaction_that(lambda: store.erase("boss")):
        finish()
        assert [len(heard(local, f"c{each}")) for each in free] == [1] * 5
        assert states(local, "a0") == {"m": "running"}
    finish()
    assert states(local, "a0") != {"m": "running"}
    assert states(local, "boss") == {}


@on_a_server
@pytest.mark.parametrize("call", ["commit", "erase"])
def test_replies_to_one_asker_do_not_wait_for_the_erasure_of_another(local, store, call):
    ask(store, identity="z", asker="c")
    ask(store, *"mnopqr")
    turn = claim_next(store)
    backend_of(store).run(TakeMore("a", "m", 1, 1, 5))
    with open_transaction_that(lambda: store.erase("c")):
        if call == "erase":
            store.erase("a")
        else:
            assert backend_of(store).run(EndTurns([turn(Done(None, [], None, [1]))])) == ["done"]
        assert len(heard(local)) == 6


@on_a_server
def test_a_group_leaves_out_a_turn_that_cancels_for_an_asker_being_erased(local, store):
    ask(store)
    group = [begin_turn(store, "c")(done(None, [Cancel("a", "m")])), begin_turn(store, "d")(done())]
    with open_transaction_that(lambda: store.erase("boss")):
        assert backend_of(store).run(EndTurns(group)) == [LOCKED, "done"]


@on_a_server
@pytest.mark.parametrize("locked", ["its own mailbox", "the message"])
def test_a_group_leaves_out_an_ask_that_would_wait(local, store, locked):
    send(local, "m")
    group = [begin_turn(store, "boss")(done(None, [question()])), begin_turn(store, "d")(done())]
    locks = {
        "its own mailbox": lambda: local.send("boss", b""),
        "the message": lambda: local.cancel("a", "m"),
    }
    with open_transaction_that(locks[locked]):
        assert backend_of(store).run(EndTurns(group)) == [LOCKED, "done"]


def in_either_order(store, one, other, is_reversed):
    calls = [c if callable(c) else partial(backend_of(store).run, c) for c in (one, other)]
    overlap(*(reversed(calls) if is_reversed else calls))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_an_asker_that_is_erased_while_the_message_ends_keeps_nothing(local, store, is_reversed):
    ask(store)
    in_either_order(store, claim_next(store)(done()), lambda: store.erase("boss"), is_reversed)
    assert (states(local), states(local, "boss")) == ({"m": "done"}, {})
    assert not MessagePart.objects.filter(identity="boss").exists()
    assert not Marker.objects.filter(identity="boss").exists()


@on_a_server
def test_erasing_the_asker_in_the_middle_of_an_end_does_not_deadlock(local, store, monkeypatch):
    def begin_to_erase(*given):
        erasures.append(later.enter_context(in_background(erase)))
        futures.wait(erasures, 0.3)
        real(*given)

    ask(store)
    # In their callers' transactions, neither call is retried after a deadlock.
    erasures, erase, real = [], transaction.atomic(partial(store.erase, "boss")), replies._store
    monkeypatch.setattr(replies, "_store", begin_to_erase)
    with ExitStack() as later, transaction.atomic():
        local.cancel("a", "m")
    assert (erasures[0].result(), states(local, "boss")) == (True, {})


@on_a_server
def test_erase_finds_a_reply_that_arrives_while_it_looks_for_contents(local, store, monkeypatch):
    def end_after_looking(txn, model, identity):
        found = real(txn, model, identity)
        if model is InboxMessage:
            meanwhile(lambda: local.cancel("a", "m"))
        return found

    ask(store)
    # Only the ask is left, as when all else has been deleted or has expired.
    for model in (InboxMessage, MessagePart, SessionOwner, ContinuityRecord, AuditEvent):
        model.objects.filter(identity="boss").delete()
    real = erasure._has
    monkeypatch.setattr(erasure, "_has", end_after_looking)
    assert (store.erase("boss"), states(local, "boss")) == (True, {})


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("way", ["done", "done as a follower", "cancelled", "erased"])
def test_an_id_that_is_repeated_while_its_message_ends_gets_one_reply(
    local, store, way, is_reversed
):
    send(local, *["leader"] * ("follower" in way), "m")
    asking = begin_turn(store, "boss")(done(None, [question()]))
    if way.startswith("done"):
        ends = claim_next(store)(Done(None, [], b"result", [1]))
        backend_of(store).run(TakeMore("a", ends.message_id, ends.fencing_token, 1, 1))
    else:
        ends = partial(local.cancel, "a", "m") if way == "cancelled" else partial(store.erase, "a")
    in_either_order(store, ends, asking, is_reversed)
    # After an erasure, the id may have made a new message.
    local.cancel("a", "m")
    assert heard(local) == [DONE if way.startswith("done") else CANCELLED]
    run("verify")


@on_a_server
def test_a_done_message_that_expires_during_an_ask_is_replied_to_as_done(local, store, monkeypatch):
    def remove_after_reading(*given):
        found = real(*given)
        meanwhile(InboxMessage.objects.filter(identity="a").delete)
        return found

    send(local, "m")
    end(store, done())
    asking, real = begin_turn(store, "boss")(done(None, [question()])), reading.find_whole
    monkeypatch.setattr(reading, "find_whole", remove_after_reading)
    backend_of(store).run(asking)
    monkeypatch.undo()
    assert heard(local) == [DONE]


def test_many_askers_and_an_end_at_once_give_each_asker_one_reply(local, store):
    send(local, "m")
    turns = [begin_turn(store, f"boss{n}")(done(None, [question()])) for n in range(6)]
    turns.insert(3, claim_next(store)(done()))
    assert in_threads(7, lambda n: backend_of(store).run(turns[n])) == ["done"] * 7
    assert [heard(local, f"boss{n}") for n in range(6)] == [[DONE]] * 6


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize("call", ["cancel", "erase"])
def test_an_end_at_repeatable_read_replies_to_an_ask_that_its_snapshot_lacks(local, store, call):
    send(local, "m")
    with old_snapshot():
        meanwhile(lambda: ask(store))
        assert local.cancel("a", "m") if call == "cancel" else store.erase("a")
    assert heard(local) == [CANCELLED]


@pytest.mark.only_on("mysql")
def test_an_erasure_at_repeatable_read_forgets_an_ask_that_its_snapshot_lacks(local, store):
    with old_snapshot():
        meanwhile(lambda: ask(store))
        assert store.erase("boss")
    assert (local.cancel("a", "m"), states(local, "boss")) == (True, {})


@pytest.mark.only_on("mysql")
def test_a_cancel_at_repeatable_read_replies_with_an_error_that_its_snapshot_lacks(local, store):
    ask(store)
    with old_snapshot():
        meanwhile(lambda: end(store, Errored("boom")))
        assert local.cancel("a", "m")
    assert heard(local) == [("m", "cancelled", b"", "boom")]


@pytest.mark.only_on("mysql")
def test_an_ask_at_repeatable_read_gets_a_result_that_its_snapshot_lacks(local, store):
    send(local, "m")
    asking = begin_turn(store, "boss")(done(None, [question()]))
    with old_snapshot():
        meanwhile(lambda: end(store, done()))
        backend_of(store).run(asking)
    assert heard(local) == [DONE]


@pytest.mark.parametrize(
    "where", ["store", pytest.param("client", marks=pytest.mark.only_on("postgresql"))]
)
def test_a_reply_wakes_an_idle_worker_without_a_poll(local, store, client_of, without_polls, where):
    local.handler("boss")(lambda turn: seen.append(turn.message.in_reply_to.state))
    seen, other = [], local if where == "store" else Inbox(client_of("gunicorn"))
    ask(store)
    with working(local):
        eventually(lambda: WORK in subscribed_kinds(store))
        if connection.vendor == "postgresql":
            eventually(Watcher.objects.filter(identity=WORK_TOPIC).exists)
        time.sleep(0.3)
        other.cancel("a", "m")
        assert eventually(lambda: seen) == ["cancelled"]
