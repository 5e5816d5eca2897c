"""Finding work reads no more rows as the store fills with unrelated messages."""

import os
from uuid import uuid4

import pytest
from django.db import connection

from continuity.db.instants import MILLISECOND, to_epoch_ms
from continuity.db.transactions import Database
from continuity.inbox import Inbox
from continuity.models import Marker, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import HandlerQueue
from continuity.protocol.waiting import Poll
from continuity.store import ContinuityStore
from continuity.store.messages import removal, rows
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.support.calls import acquire
from tests.support.databases import analyze, observer, rows_read_by, start_with_new_tables
from tests.support.inbox import append, claim, send

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

DAY = 86_400_000
MANY = int(os.environ.get("SCALE", "5000"))
CLUTTER = {
    "ended messages": lambda n: ("s:idle", "done", rows.ENDED, None),
    "timers of many": lambda n: (f"s:{n}", "waiting", rows.TIMER, DAY),
    "timers of one": lambda n: ("s:idle", "waiting", rows.TIMER, DAY),
    "a busy identity's backlog": lambda n: ("s:busy", "waiting", rows.IMMEDIATE, 0),
    "another prefix's backlog": lambda n: (f"{'rt'[n % 2]}:{n}", "waiting", rows.IMMEDIATE, 0),
    "a paused backlog": lambda n: (f"s:paused:{n}", "waiting", rows.IMMEDIATE, 0),
    "a group at its limit": lambda n: (f"s:full:{n}", "waiting", rows.IMMEDIATE, 0),
    "a handler at its limit": lambda n: (f"u:{n}", "waiting", rows.IMMEDIATE, 0),
}


def add(clutter, numbers):
    def write(txn):
        messages, markers = [], []
        for number in numbers:
            identity, state, lane, due_in = CLUTTER[clutter](number)
            due_at = txn.now + (due_in or 0) * MILLISECOND
            message = rows.new(
                id=uuid4().hex,
                identity=identity,
                message_id=f"old-{number}",
                number=1_000_000 + number,
                state=state,
                lane=lane,
                sent_at=txn.now,
                due_at=due_at,
                ended_at=txn.now if due_in is None else None,
            )
            messages.append(message)
            if due_in is not None:
                markers.append(Marker(identity=identity, ready_at=due_in and to_epoch_ms(due_at)))
        rows.insert(txn, messages)
        txn.rows(Marker).bulk_create(markers)

    Database("default", timeout=3600).write(write)
    analyze("continuity_inboxmessage", "continuity_marker")


@pytest.mark.django_db(transaction=connection.vendor == "mysql")
@pytest.mark.parametrize("clutter", CLUTTER)
def test_a_poll_and_a_turn_read_no_more_with_five_times_the_clutter(clutter, monkeypatch):
    def find_and_run():
        monkeypatch.setattr(removal, "_sweep_at", {})
        keys = [HandlerQueue("s:", group_limit=1).key(), HandlerQueue("u:", limit=1).key()]
        assert (
            backend_of(store).run(Poll([*map(Subscription.to_work, keys)])).states == [NOTHING] * 2
        )
        send(inbox, uuid4().hex, identity="s:idle")
        assert inbox.drain() == 1

    start_with_new_tables()
    inbox = Inbox(store := ContinuityStore())
    inbox.handler("s:", group_limit=1)(append)
    inbox.handler("u:", limit=1)(append)
    inbox.pause("s:paused:")
    for identity in ("s:full:running", "u:running"):
        send(inbox, "m", identity=identity)
        claim(store, identity)
    acquire(store, "s:busy", ttl=3600)
    add(clutter, range(MANY // 5))
    find_and_run()
    few = rows_read_by(find_and_run)
    add(clutter, range(MANY // 5, MANY))
    many = rows_read_by(find_and_run)
    print(clutter, few, many)
    assert 0 < many <= few + 30
    assert many < 2500 or connection.vendor == "sqlite"


@pytest.mark.django_db(transaction=connection.vendor == "mysql")
def test_reading_a_shared_result_reads_no_other_messages_parts():
    def add_parts(txn):
        txn.rows(MessagePart).bulk_create(
            MessagePart(identity="b", message=uuid4().hex, slot="result", payload=b"")
            for _ in range(MANY)
        )

    start_with_new_tables()
    inbox = Inbox(ContinuityStore())
    inbox.handler("")(lambda turn: turn.take_more()[0].data)
    send(inbox, "1", "2")
    inbox.drain()
    Database("default", timeout=3600).write(add_parts)
    analyze("continuity_messagepart")
    assert 0 < rows_read_by(lambda: inbox.get("a", "2")) < 100


@pytest.mark.only_on("mysql")
def test_deleted_markers_that_are_not_yet_purged_do_not_make_a_poll_read_all_others(store):
    def poll():
        assert backend_of(store).run(Poll([Subscription.to_work("s:")])).states == [NOTHING]

    with observer() as long_reader:
        long_reader.scalar("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        long_reader.scalar("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        add("a busy identity's backlog", range(5000))
        Marker.objects.all().delete()
        # With fewer of these than deleted markers, MySQL rightly prefers to read the whole index.
        add("another prefix's backlog", range(6000))
        poll()  # A process's first poll also asks about the server.
        assert 0 < rows_read_by(poll) < 50
