"""Sending, order, timers, cancelling, lists and retention."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction
from django.db.models import F

from continuity import testing
from continuity.db.dialects import dialect_of
from continuity.errors import InboxFull, InvalidRequest, MessageConflict, TooLarge
from continuity.inbox import Inbox
from continuity.models import Fence, InboxMessage, Marker, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.messages import MessagePage
from continuity.store.messages import removal
from continuity.types import Message
from tests.support.calls import acquire
from tests.support.concurrency import in_background, in_threads
from tests.support.databases import fence_locked
from tests.support.inbox import append, claim, fail, send, state_of, states

pytestmark = pytest.mark.by_database

on_a_server = pytest.mark.only_on("postgresql", "mysql")


@pytest.mark.parametrize("data", [b"", b"\x00\xff\n'%s"])
@pytest.mark.parametrize("key", ["a", "é%2F?#&😀", "retry"])
def test_a_message_comes_back_as_it_was_sent(inbox, key, data):
    sent = inbox.send(key, data, message_id=key)
    assert sent == Message(key, key, data, "waiting", sent.sent_at, sent.sent_at, 0, None, None)
    assert inbox.get(key, key) == sent
    assert inbox.get(key, "other") is None
    inbox.handler("")(lambda turn: turn.message.data)
    assert inbox.drain() == 1
    assert inbox.get(key, key) == replace(sent, state="done", attempts=1, result=data)


def test_a_repeated_send_gives_the_first_message_and_other_data_is_a_conflict(inbox):
    (first,) = send(inbox, "m")
    assert send(inbox, "m", delay=60) == [first]
    with pytest.raises(MessageConflict) as conflict:
        inbox.send("a", b"other", message_id="m")
    assert (conflict.value.identity, conflict.value.message_id) == ("a", "m")
    assert inbox.cancel("a", "m")
    assert send(inbox, "m") == [replace(first, state="cancelled")]
    assert inbox.send("a", b"m").message_id != inbox.send("a", b"m").message_id


def test_sends_at_the_same_moment_store_each_id_once(local):
    in_threads(6, lambda n: send(local, "same", f"own{n}"))
    assert sorted(states(local)) == [*(f"own{n}" for n in range(6)), "same"]


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("data", {"data": 7}),
        ("identity", {"identity": "a/b"}),
        ("message_id", {"message_id": ""}),
        ("delay", {"delay": -1}),
        ("delay", {"delay": float("nan")}),
    ],
)
def test_a_bad_send_names_its_field(local, field, arguments):
    with pytest.raises(InvalidRequest) as refusal:
        local.send(**{"identity": "a", "data": b"", **arguments})
    assert (list(refusal.value.fields), states(local)) == ([field], {})


def test_a_message_may_have_max_message_bytes(inbox):
    inbox.send("a", bytes(1024**2))
    with pytest.raises(TooLarge) as refusal:
        inbox.send("a", bytes(1024**2 + 1))
    assert (refusal.value.limit, len(states(inbox))) == (1024**2, 1)


def test_a_full_inbox_refuses_new_messages_but_not_repeats(local, configure):
    configure(MAX_WAITING_MESSAGES=3)
    send(local, "1", "2")
    send(local, "3", delay=60)
    for _ in range(2):
        with pytest.raises(InboxFull) as refusal:
            send(local, "4")
    assert (refusal.value.identity, refusal.value.limit) == ("a", 3)
    send(local, "1")
    send(local, "4", identity="b")
    local.cancel("a", "1")
    assert send(local, "4")[0].state == "waiting"


def test_the_order_is_by_due_time_and_then_by_sending(inbox, store):
    inbox.handler("")(append)
    send(inbox, "never", delay=3600)
    send(inbox, "3", delay=timedelta(seconds=1.5))
    send(inbox, "1", "2")
    time.sleep(1.5)
    send(inbox, "4")
    assert (inbox.drain(), state_of(store)) == (4, b"1234")
    assert states(inbox)["never"] == "waiting"


def test_a_clock_that_jumps_changes_no_order_and_loses_no_timer(local, store, monkeypatch):
    def clock_is_off_by(ms):
        monkeypatch.setattr(dialect, "now_ms_sql", f"({real} + {ms})")

    dialect = type(dialect_of(connection))
    real = dialect.now_ms_sql
    local.handler("")(append)
    send(local, "t", delay=600)
    for name, ms in (("1", 3_600_000), ("2", 0), ("3", -3_600_000)):
        clock_is_off_by(ms)
        send(local, name)
    clock_is_off_by(0)
    # As if a node whose clock is ahead had found the timer due.
    Marker.objects.update(ready_at=Marker.READY)
    assert (local.drain(), state_of(store)) == (3, b"123")
    clock_is_off_by(601_000)
    assert (local.drain(), state_of(store), Marker.objects.count()) == (1, b"123t", 0)


def test_a_send_commits_with_the_callers_row(local):
    with transaction.atomic():
        send(local, "undone")
        transaction.set_rollback(True)
    with transaction.atomic():
        Group.objects.create(name="kept")
        send(local, "kept")
        with pytest.raises(RuntimeError, match="inside a transaction"):
            local.get("a", "kept", wait=1)
    assert states(local) == {"kept": "waiting"}


@on_a_server
def test_sending_and_cancelling_wait_for_no_fence(inbox, store):
    acquire(store)
    with fence_locked():
        send(inbox, "m")
        assert inbox.cancel("a", "m")


@on_a_server
def test_sending_waits_for_no_turn_that_is_committing(local, store):
    @local.handler("")
    def commit_slowly(turn):
        if turn.message.message_id == "1":
            with store.fenced("a", fencing_token=turn.fencing_token):
                turn.commit()
                with in_background(
                    lambda: (send(local, "1", "2"), local.cancel("a", "1"))
                ) as other:
                    answers.append(other.result(4))

    answers = []
    send(local, "1")
    assert local.drain() == 2
    ((sent, cancelled),) = answers
    assert ([each.state for each in sent], cancelled) == (["running", "waiting"], False)


@on_a_server
def test_an_open_send_delays_no_turn_and_is_found_once_it_commits(local, store):
    local.handler("")(append)
    send(local, "1")
    with transaction.atomic():
        send(local, "2")
        with in_background(local.drain) as turns:
            assert turns.result(4) == 1
    assert (local.drain(), state_of(store)) == (1, b"12")


def test_only_a_waiting_or_failed_message_can_be_cancelled(inbox, store):
    inbox.handler("", attempts=1)(lambda turn: fail(turn) if turn.message.data == b"bad" else None)
    send(inbox, "done", "bad")
    inbox.drain()
    send(inbox, "running", "waiting")
    claim(store)
    for _ in range(2):
        answers = {name: inbox.cancel("a", name) for name in (*states(inbox), "missing")}
        assert [name for name, cancelled in answers.items() if cancelled] == ["bad", "waiting"]
    assert list(states(inbox).values()) == ["done", "cancelled", "running", "cancelled"]


def test_cancelling_a_message_between_attempts_lets_the_next_message_run(local, store):
    local.handler("")(lambda turn: fail(turn) if turn.message.data == b"bad" else append(turn))
    send(local, "bad", "next")
    local.drain()
    InboxMessage.objects.filter(message_id="bad").update(retry_at=F("retry_at") + 3_600_000)
    Marker.objects.update(ready_at=F("ready_at") + 3_600_000)
    assert (local.cancel("a", "bad"), local.drain(), state_of(store)) == (True, 1, b"next")


def test_lists_filter_and_page_and_carry_no_bytes(inbox, backend):
    inbox.handler("x:", attempts=1)(fail)
    for identity in ("y", "x:2", "x:1"):
        send(inbox, "2", "1", identity=identity)
    inbox.drain("x:2")

    def listed(**filters):
        return [f"{each.identity}/{each.message_id}" for each in inbox.list_messages(**filters)]

    assert listed(prefix="x:") == ["x:1/2", "x:1/1", "x:2/2", "x:2/1"]
    assert listed(identity="y", state="waiting") == ["y/2", "y/1"]
    failed = list(inbox.list_messages(state="failed"))
    assert [(each.data, each.error) for each in failed] == [(None, "ValueError: boom")] * 2
    first = backend_of(backend).run(asked := MessagePage(Message, {}, size=3))
    second = backend_of(backend).run(replace(asked, after=first.next))
    assert (first.items + second.items, second.next) == (list(inbox.list_messages()), None)
    with pytest.raises(InvalidRequest, match="state must be one of"):
        inbox.list_messages(state="lost")


def test_ended_messages_go_after_their_retention_and_failed_ones_stay(local, monkeypatch):
    keys = []

    @local.handler("", attempts=1)
    def handle(turn):
        turn.step("pay", keys.append)
        return fail(turn) if turn.message.data == b"failed" else b"result"

    send(local, "again", "done", "failed", "cancelled")
    local.cancel("a", "cancelled")
    local.drain()
    InboxMessage.objects.update(ended_at=F("ended_at") - 7 * 86_400_000 + 60_000)
    assert len(states(local)) == 4
    InboxMessage.objects.update(ended_at=F("ended_at") - 60_001)
    assert (local.get("a", "done"), states(local)) == (None, {"failed": "failed"})
    local.send("a", b"other data", message_id="again")
    monkeypatch.setattr(removal, "_sweep_at", {})
    assert local.drain() == 1
    assert sorted(InboxMessage.objects.values_list("message_id", flat=True)) == ["again", "failed"]
    assert (MessagePart.objects.count(), len(set(keys))) == (13, 4)


def test_a_reset_and_a_delete_keep_the_messages(local, store):
    send(local, "m")
    with store.hold("a") as agent:
        agent.reset()
        store.delete_continuity_record("a", fencing_token=agent.fencing_token)
    assert states(local) == {"m": "waiting"}


def test_sending_makes_no_fence_and_holding_makes_no_message(local, store):
    send(local, "m", identity="b")
    with store.hold("a") as agent:
        agent.save(b"state")
    assert [each.identity for each in (*Fence.objects.all(), *Marker.objects.all())] == ["a", "b"]


def test_make_due_brings_timers_forward_in_their_order(local, store):
    local.handler("")(append)
    send(local, "3", delay=7200)
    send(local, "2", delay=3600)
    send(local, "1")
    testing.make_due("a")
    assert (local.drain(), state_of(store)) == (3, b"123")


def test_an_inbox_refuses_bad_arguments(local):
    with pytest.raises(InvalidRequest, match="backend must be"):
        Inbox("postgresql://")
    with pytest.raises(RuntimeError, match="no handler"):
        local.drain()
    with pytest.raises(InvalidRequest, match="prefix must be a string"):
        local.handler(append)
    local.handler("a")(append)
    with pytest.raises(InvalidRequest, match="has a handler already"):
        local.handler("a")(append)
