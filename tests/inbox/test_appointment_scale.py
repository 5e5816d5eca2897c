"""Schedules, named timers and replies cost no more as their tables grow."""

from functools import partial
from uuid import uuid4

import pytest
from django.db import connection

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database
from continuity.models import AwaitedReply, CronSchedule, InboxMessage, Marker
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions, PromoteTimers
from continuity.protocol.waiting import Poll
from continuity.store import ContinuityStore
from continuity.store.messages import parts, removal, rows, ticks
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.support.databases import analyze, queries_of, rows_read_by, start_with_new_tables
from tests.support.many_schedules import NAME, add_schedules

# On MySQL, ANALYZE commits. On PostgreSQL, reads can only be counted within a transaction.
database = pytest.mark.django_db(transaction=connection.vendor == "mysql")
pytestmark = [pytest.mark.by_database, pytest.mark.slow, database]

MODELS = "cronschedule", "inboxmessage", "messagepart", "marker", "mailbox", "awaitedreply"
TABLES = [f"continuity_{each}" for each in MODELS]
# Within a transaction, PostgreSQL rereads the dead versions of the rows that earlier calls changed.
SLACK = 500


def write(body):
    return Database("default", timeout=3600).write(body)


@pytest.fixture
def store():
    """The usual fixture would end the test's transaction."""
    start_with_new_tables()
    return ContinuityStore()


@pytest.fixture(autouse=True)
def no_sweeps(monkeypatch):
    """A sweep comes by the clock, and would add its reads to one call or another."""
    monkeypatch.setattr(removal, "sweep_now_and_then", lambda database: False)


def reads(calls):
    def of(call):
        call()
        return rows_read_by(call)

    return {name: of(call) for name, call in calls.items()}


def assert_no_more_reads_after(grow, calls, need_fresh=()):
    """First with the statistics from before the growth, and then with fresh ones."""
    analyze(*TABLES)
    few = reads(calls)
    grow()
    stale = reads({name: call for name, call in calls.items() if name not in need_fresh})
    analyze(*TABLES)
    fresh = reads(calls)
    assert any(few.values())
    for statistics, many in {"stale": stale, "fresh": fresh}.items():
        grown = {name: (few[name], n) for name, n in many.items() if n > few[name] + SLACK}
        assert not grown, f"with {statistics} statistics"


def add_messages(identities, state="done", lane=rows.ENDED, **columns):
    def insert(txn):
        times = {"sent_at": txn.now, "due_at": txn.now, "ended_at": txn.now}
        same = {"state": state, "lane": lane, **times, **columns}
        keys = [{"id": uuid4().hex, "message_id": uuid4().hex, "identity": i} for i in identities]
        new = [rows.new(**key, number=1_000_000 + n, **same) for n, key in enumerate(keys)]
        rows.insert(txn, new)
        parts.add_many(txn, [(each, parts.DATA, parts.encode(b"")) for each in new])
        return new

    return write(insert)


def add_other_agents(count=1000):
    """Each has one message and a marker, so that statistics take every identity for rare."""
    others = add_messages([f"other:{number}" for number in range(count)])
    far = to_epoch_ms(others[0].sent_at) + 10**10
    Marker.objects.bulk_create(Marker(identity=o.identity, ready_at=far + o.number) for o in others)


def test_finding_work_reads_no_more_with_100000_schedules_that_are_not_due(local, store):
    def poll():
        assert run(Poll([Subscription.to_work("")])).states == [NOTHING]

    def claim():
        claimed = run(Claim("worker", [HandlerOptions("", 1, 60_000)], 8))
        assert not claimed.turns
        assert not claimed.has_due_timers

    def upkeep():
        assert not run(PromoteTimers())

    def turn():
        local.send("chat", b"hello")
        assert local.drain() == 1

    def tick():
        local.schedule("due", NAME, b"", cron="@yearly")
        CronSchedule.objects.filter(identity="due").update(next_at=past, fire_at=past)
        assert local.drain() == 1

    def change():
        local.schedule("chat", NAME, uuid4().bytes, cron="@yearly")
        assert [each.name for each in local.list_schedules(identity="chat")] == [NAME]
        assert local.unschedule("chat", NAME)

    run, past = backend_of(store).run, write(lambda txn: txn.now)
    local.handler("")(lambda turn: None)
    add_other_agents()
    add_schedules(range(1000))
    calls = {each.__name__: each for each in (poll, claim, upkeep, turn, tick, change)}
    assert_no_more_reads_after(partial(add_schedules, range(1000, 100_000)), calls)


def test_a_batch_of_ticks_reads_no_more_with_ten_times_as_many_due(store):
    def batch():
        assert backend_of(store).run(PromoteTimers())

    def grow():
        add_schedules(range(500, 5000), due_in_ms=0)
        add_messages([f"digest:{number}" for number in range(5000)], name=NAME)

    # PostgreSQL would rather scan a smaller table than look up a whole batch's keys.
    add_other_agents(15_000)
    add_schedules(range(15_000), prefix="later:")
    add_schedules(range(500), due_in_ms=0)
    assert_no_more_reads_after(grow, {"batch": batch})
    # Each tick takes its number from a mailbox of its own. The other statements are shared.
    assert len(queries_of(batch)) <= ticks.AT_ONCE + 20
    assert InboxMessage.objects.filter(state="waiting").count() == 7 * ticks.AT_ONCE


@pytest.mark.parametrize("other_agents", [False, True], ids=["alone", "among others"])
def test_a_timer_pushed_back_10000_times_costs_no_more_and_has_one_marker(local, other_agents):
    def push_back(sender):
        sender.send("chat", b"idle", name="idle", delay=3600)

    def in_a_turn():
        local.send("chat", b"hello")
        assert local.drain() == 1

    def cancel_and_set():
        assert local.cancel("chat", name="idle")
        push_back(local)
        assert local.drain() == 0

    def grow():
        add_messages(["chat"] * 10_000, state="cancelled", name="idle")

    local.handler("chat")(push_back)
    if other_agents:
        add_other_agents()
    else:
        add_messages(["chat"] * 1000)
    by_send = partial(push_back, local)
    calls = {"send": by_send, "turn": in_a_turn, "cancel": cancel_and_set}
    # With stale statistics, PostgreSQL may find any message by its id through another index of the
    # identity. drain() does that to end a turn.
    assert_no_more_reads_after(grow, calls, ["turn"] if connection.vendor == "postgresql" else [])
    new_timer = partial(local.send, "new", b"idle", name="idle", delay=3600)
    new_timer()
    assert len(queries_of(by_send)) == len(queries_of(new_timer))
    for call in calls.values():
        for _ in range(5):
            call()
        timer = InboxMessage.objects.get(identity="chat", state="waiting")
        (marker,) = Marker.objects.filter(identity="chat")
        assert marker.ready_at == to_epoch_ms(timer.due_at)


def test_an_ask_and_its_reply_read_no_more_with_5000_other_awaited_replies(local):
    @local.handler("coordinator")
    def coordinate(turn):
        if not turn.message.in_reply_to:
            turn.send("agent", b"question", reply=True)

    def ask():
        local.send("coordinator", b"go")
        assert local.drain() == 3

    def add_awaited(count, asker):
        asked = add_messages([f"slow:{n}" for n in range(count)], "waiting", rows.TIMER, askers=1)
        AwaitedReply.objects.bulk_create(
            AwaitedReply(id=uuid4().hex, identity=asker(n), message=row.id, number=n)
            for n, row in enumerate(asked)
        )

    local.handler("agent")(lambda turn: b"answer")
    add_other_agents()
    add_awaited(500, "asker:{}".format)
    assert_no_more_reads_after(partial(add_awaited, 5000, lambda n: "coordinator"), {"ask": ask})
