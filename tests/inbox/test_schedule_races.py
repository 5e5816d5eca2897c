"""Schedules beside other workers, processes and open transactions."""

import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from django.db import connection, transaction

from continuity import testing
from continuity.inbox import Inbox
from continuity.models import CronSchedule, InboxMessage, Mailbox, Marker, MessagePart
from continuity.store import ContinuityStore
from continuity.store.messages import ticks
from tests.support.concurrency import (
    LONGEST_WAIT,
    eventually,
    in_background,
    in_processes,
    in_threads,
)
from tests.support.connecting import connecting_with
from tests.support.databases import scalar
from tests.support.inbox import ended, send, working
from tests.support.schedules import (
    FIRST_TICK,
    WEEK,
    WEEKLY,
    messages,
    names,
    record,
    send_ticks,
    weekly,
)

pytestmark = pytest.mark.by_database
with_row_locks = pytest.mark.only_on("postgresql", "mysql")


@pytest.fixture(autouse=True)
def patient(configure):
    configure(LOCK_TIMEOUT=LONGEST_WAIT / 2)


@contextmanager
def uncommitted(first, then=lambda: None):
    """Another transaction calls first() before the block, and then() after it."""
    begun, is_over = threading.Event(), threading.Event()

    def run():
        with transaction.atomic():
            try:
                first()
            finally:
                begun.set()
            assert is_over.wait(LONGEST_WAIT)
            then()

    with in_background(run):
        try:
            assert begun.wait(LONGEST_WAIT)
            yield
        finally:
            is_over.set()


def somebody_waits_for_a_lock():
    if connection.vendor == "postgresql":
        waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    else:
        # InnoDB refreshes this table only after 0.1 s without a read.
        time.sleep(0.11)
        waiting = (
            "information_schema.innodb_trx JOIN information_schema.processlist p "
            "ON p.id = trx_mysql_thread_id WHERE db = DATABASE() AND trx_state = 'LOCK WAIT'"
        )
    return scalar(f"SELECT COUNT(*) FROM {waiting}")


def in_another_thread(call):
    with in_background(call) as done:
        return done.result(LONGEST_WAIT)


def test_drains_at_the_same_time_run_each_tick_once(inbox):
    handled, keys = record(inbox), [(f"a{n % 10}", f"s{n}") for n in range(20)]
    for key in keys:
        weekly(inbox, *key)
    for week in (1, 2):
        testing.advance(WEEK)
        in_threads(4, lambda _: inbox.drain())
        inbox.drain()
        assert Counter((each.identity, each.name) for each in handled) == dict.fromkeys(keys, week)


@pytest.mark.slow
def test_workers_in_process_and_over_http_never_run_a_tick_twice(store, client_of):
    inboxes = [Inbox(each) for each in (store, store, client_of("gunicorn"))]
    handled = [record(each) for each in inboxes]

    def ticks_run():
        return [(each.identity, each.due_at) for some in handled for each in list(some)]

    def fewest():
        counts = Counter(identity for identity, _ in ticks_run())
        return min(counts[identity] for identity in "abcde")

    with working(inboxes[0]), working(inboxes[1]), working(inboxes[2]):
        for identity in "abcde":
            weekly(inboxes[0], identity, cron="* * * * * *")
        eventually(lambda: fewest() >= 3)
    assert len(ticks_run()) == len(set(ticks_run()))


def set_at_start_up(cron, _):
    return [weekly(Inbox(ContinuityStore()), name=name, cron=cron).next_at for name in "xyz"]


@pytest.mark.slow
def test_processes_that_set_the_same_schedules_at_start_up_store_each_once(local):
    assert in_processes(4, partial(set_at_start_up, WEEKLY)) == [[FIRST_TICK] * 3] * 4
    assert names(local) == ["a/x", "a/y", "a/z"]
    assert (MessagePart.objects.count(), Mailbox.objects.get().last_number) == (3, 3)


@pytest.mark.parametrize("call", ["unschedule", "erase"])
def test_no_tick_comes_after_the_call_that_ends_its_schedule(local, store, call):
    def end():
        assert store.erase("a") if call == "erase" else local.unschedule("a", "s")
        return InboxMessage.objects.count()

    for _ in range(10):
        weekly(local)
        testing.advance(WEEK)
        seen, *_ = in_threads(3, lambda number: send_ticks(store) if number else end())
        send_ticks(store)
        assert messages(local) == [(b"tick", "waiting")] * (seen if call == "unschedule" else 0)
        assert MessagePart.objects.count() == Marker.objects.count() == seen
        store.erase("a")


@with_row_locks
def test_an_erasure_waits_for_a_tick_that_is_being_sent_and_erases_it_too(local, store):
    weekly(local)
    testing.advance(WEEK)
    with ExitStack() as later, uncommitted(lambda: send_ticks(store)):
        later.enter_context(in_background(lambda: store.erase("a")))
        eventually(somebody_waits_for_a_lock)
    assert not any(m.objects.exists() for m in (CronSchedule, InboxMessage, MessagePart, Marker))


@with_row_locks
def test_a_locked_mailbox_delays_only_its_own_ticks(local, store, monkeypatch):
    monkeypatch.setattr(ticks, "AT_ONCE", 2)
    handled, many = record(local), 30
    for number in range(many):
        weekly(local, name=str(number))
    testing.advance(60)
    weekly(local, "b")
    testing.advance(WEEK)
    with uncommitted(lambda: send(local, "m")):
        local.drain()
        assert [each.identity for each in handled] == ["b"]
    send_ticks(store)
    assert InboxMessage.objects.filter(identity="a").count() == many + 1


@with_row_locks
def test_a_schedule_that_is_being_ended_delays_no_other(local, store):
    for identity in "abcdef":
        weekly(local, identity)
    testing.advance(WEEK)
    with uncommitted(lambda: local.unschedule("c", "s")):
        send_ticks(store)
        assert [each.identity for each in local.list_messages()] == list("abdef")
    send_ticks(store)
    assert messages(local, "c") == []


@with_row_locks
@pytest.mark.parametrize("commits", [True, False])
def test_a_tick_waits_for_the_outcome_of_a_cancel_of_the_last(local, store, commits):
    weekly(local)
    testing.advance(WEEK)
    send_ticks(store)
    [last] = local.list_messages()
    testing.advance(WEEK)
    with uncommitted(
        lambda: local.cancel("a", last.message_id), lambda: transaction.set_rollback(not commits)
    ):
        send_ticks(store)
    send_ticks(store)
    assert [state for _, state in messages(local)] == ["cancelled"] * commits + ["waiting"]


@with_row_locks
def test_a_worker_commits_other_turns_while_a_turns_schedule_is_locked(local, store):
    local.handler("a")(lambda turn: weekly(turn, "c", data=b"new"))
    record(local, "b")
    weekly(local, "c")
    with working(local):
        with uncommitted(lambda: store.erase("c")):
            send(local, "m")
            eventually(somebody_waits_for_a_lock)
            send(local, "m", identity="b")
            assert ended(local, "m", "b").state == "done"
        assert ended(local, "m").state == "done"
    assert names(local) == ["c/s"]


@with_row_locks
def test_ending_and_setting_a_schedule_in_a_transaction_does_not_deadlock_with_a_change(local):
    def change():
        # Unlike the store's own transactions, this one would not be retried.
        with transaction.atomic():
            weekly(local, tz="Asia/Tokyo")

    weekly(local)
    first, then = lambda: local.unschedule("a", "s"), lambda: weekly(local)
    with ExitStack() as later, uncommitted(first, then):
        later.enter_context(in_background(change))
        eventually(somebody_waits_for_a_lock)
    assert [each.tz for each in local.list_schedules()] == ["Asia/Tokyo"]


@with_row_locks
def test_a_change_that_waited_for_a_tick_does_not_send_that_tick_again(local, store):
    def send_a_later_tick():
        send_ticks(store)
        before = next_at()
        eventually(lambda: send_ticks(store) or next_at() > before)
        moved_to.append(next_at())

    def next_at():
        return CronSchedule.objects.get().next_at

    moved_to = []
    weekly(local, cron="* * * * * *")
    with ExitStack() as later, uncommitted(lambda: send(local, "m"), send_a_later_tick):
        changed = later.enter_context(in_background(lambda: weekly(local, cron="0-59 * * * * *")))
        eventually(somebody_waits_for_a_lock)
    assert changed.result().next_at >= moved_to[0]


@pytest.mark.only_on("mysql")
def test_data_is_set_at_repeatable_read_although_the_snapshot_shows_the_same(local, store):
    weekly(local, data=b"mine")
    with connecting_with({"isolation_level": "repeatable read"}), transaction.atomic():
        assert MessagePart.objects.count() == 1
        in_another_thread(lambda: weekly(local, data=b"theirs"))
        weekly(local, data=b"mine")
    testing.advance(WEEK)
    send_ticks(store)
    assert messages(local) == [(b"mine", "waiting")]
