"""Writing and reading a stream reads no more rows as streams and backlogs grow."""

from functools import partial
from uuid import uuid4

import pytest
from django.db import connection

from continuity.db.transactions import Database
from continuity.inbox import Inbox
from continuity.models import MessagePart, Stream
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import STORED, Append, ReadStream
from continuity.protocol.turns import LOCKED, Piece
from continuity.protocol.waiting import Poll
from continuity.store import ContinuityStore
from continuity.store.messages import parts, rows
from continuity.store.messages.streams import appending, slots
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.support.databases import analyze, observer, rows_read_by, start_with_new_tables
from tests.support.inbox import claim, send
from tests.support.streams import append_piece, piece

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

TABLES = "continuity_inboxmessage", "continuity_messagepart"


def add_clutter(message, numbers):
    """To the message's stream and steps, and to its identity's backlog."""

    def write(txn):
        times = {"sent_at": txn.now, "due_at": txn.now}
        waiting = {"identity": message.identity, "state": "waiting", "lane": rows.IMMEDIATE}
        backlog = [
            rows.new(id=uuid4().hex, message_id=f"old-{n}", number=n + 9, **waiting, **times)
            for n in numbers
        ]
        rows.insert(txn, backlog)
        txn.rows(MessagePart).bulk_create(
            MessagePart(
                identity=message.identity, message=message.id, slot=slot, payload=parts.encode(b"x")
            )
            for n in numbers
            for slot in (slots.slot(1, n + 1), f"step:{n:032}")
        )

    Database("default", timeout=3600).write(write)


def add_other_agents():
    """Each has one message with one part, so that statistics take every key for rare."""

    def write(txn):
        times = {"sent_at": txn.now, "due_at": txn.now}
        ended = {"message_id": "m", "number": 1, "state": "done", "lane": rows.ENDED}
        others = [rows.new(id=uuid4().hex, identity=f"t:{n}", **ended, **times) for n in range(999)]
        rows.insert(txn, others)
        parts.add_many(txn, [(each, parts.DATA, parts.encode(b"")) for each in others])

    Database("default", timeout=3600).write(write)


@pytest.mark.django_db(transaction=connection.vendor == "mysql")
@pytest.mark.parametrize(("turns", "statistics"), [(1, "stale"), (20, "stale"), (20, "fresh")])
def test_a_stream_costs_no_more_rows_with_five_times_the_clutter(turns, statistics):
    def append(size):
        call = appending._Call([Append(each, "m", 1, Piece(size, b"y")) for each in agents])
        Database("default").write(lambda txn: call.in_one_statement(txn) or call.under_locks(txn))
        assert list(call.answers.values()) == [STORED] * turns

    def poll(size):
        subscriptions = [Subscription.to_stream(each, "m", 1, size) for each in agents]
        assert backend_of(store).run(Poll(subscriptions)).states == ["+eQ=="] * turns

    def wait_in_backlog(size):
        subscription = Subscription.to_stream("s:0", f"old-{size - 1}", 0, 0)
        assert backend_of(store).run(Poll([subscription])).states == [NOTHING]

    def resume(size):
        assert backend_of(store).run(ReadStream("s:0", "m", 1, size - 1)).piece.data == b"xy"

    def costs(first, size):
        add_clutter(message, range(first, size))
        if statistics == "fresh":
            analyze(*TABLES)
        calls = append, poll, wait_in_backlog, resume
        return {each: rows_read_by(partial(each, size)) for each in calls}

    start_with_new_tables()
    inbox = Inbox(store := ContinuityStore())
    agents = [f"s:{number}" for number in range(turns)]
    for each in agents:
        send(inbox, "m", identity=each)
        claim(store, each)
    message = Database("default").read(lambda txn: rows.find(txn, "s:0", "m"))
    add_other_agents()
    analyze(*TABLES)
    few, many = costs(0, 500), costs(501, 2500)
    for call, count in many.items():
        assert 0 < count <= few[call] + 5 * turns + 10, call.__name__


@pytest.mark.django_db(transaction=True)
@pytest.mark.only_on("postgresql", "mysql")
def test_a_first_piece_that_meets_a_locked_fence_again_registers_its_stream_once(store, local):
    send(local, "m")
    claim(store)
    with observer() as other:
        other.scalar("BEGIN")
        other.scalar("SELECT fence FROM continuity_fence WHERE identity = 'a' FOR UPDATE")
        assert [append_piece(store, piece(b"one")) for _ in range(3)] == [LOCKED] * 3
        # Closing the connection would return before the server has released the lock.
        other.scalar("ROLLBACK")
    assert append_piece(store, piece(b"one")) == STORED
    assert Stream.objects.count() == 1
