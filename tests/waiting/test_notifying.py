"""On PostgreSQL a notification follows its write's commit, and cannot harm that write."""

from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from continuity.db.dialects import dialect_of
from continuity.inbox import Inbox
from continuity.models import Watcher
from continuity.store import ContinuityStore
from continuity.store.waiting import notifications as notifying
from continuity.store.waiting.notifications import WORK_TOPIC
from tests.support.calls import acquire, bind, save
from tests.support.connecting import connecting_with
from tests.support.databases import queries_of, scalar, second_connection
from tests.support.inbox import append, send, states
from tests.support.waiting import leave_dead_waiters
from tests.waiting.test_waking import notifications

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_driver]

# Filling the real queue takes 8 GB. This function stands in for the server's own.
FAILING_NOTIFY = """
    CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE plpgsql
    AS $$ BEGIN {}; END $$
"""
FAILURES = {
    "full queue": "RAISE 'too many notifications in the NOTIFY queue' USING ERRCODE = '54000'",
    "lost connection": "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10)",
}


def watch(*topics):
    expires_at = timezone.now() + timedelta(hours=1)
    for topic in topics:
        Watcher.objects.create(identity=topic, process="another", expires_at=expires_at)


def notifies_in(queries):
    return [number - len(queries) for number, sql in enumerate(queries) if "pg_notify" in sql]


@contextmanager
def notify_fails(how):
    scalar(FAILING_NOTIFY.format(FAILURES[how]))
    try:
        with connecting_with({"options": "-c search_path=public,pg_catalog"}):
            yield
    finally:
        scalar("DROP FUNCTION public.pg_notify")


@pytest.fixture
def writes(store):
    """Each kind of write that notifies, and its topic."""
    grant, inbox = acquire(store, ttl=3600), Inbox(store)
    bind(store)
    send(inbox, "old")
    return {
        "send": (lambda: send(inbox, "new", identity="idle"), WORK_TOPIC),
        "save": (lambda: save(store), "a"),
        "cancel": (lambda: inbox.cancel("a", "old"), "a"),
        "release": (lambda: store.release_leases([grant]), "a"),
    }


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
@pytest.mark.parametrize("kind", ["send", "save", "cancel", "release"])
def test_the_notification_is_one_statement_after_the_commit(store, writes, kind, block):
    def write():
        with block():
            writes[kind][0]()

    watch("a", WORK_TOPIC)
    leave_dead_waiters(store, "waiter")
    with notifications() as sent:
        assert notifies_in(queries_of(write)) == [-1]
        assert [each.split()[0] for each in sent()] == [writes[kind][1]]


@pytest.mark.parametrize("kind", ["send", "save"])
def test_a_write_that_nobody_watches_spends_no_statement_on_notifying(writes, kind):
    assert notifies_in(queries_of(writes[kind][0])) == []


def test_a_send_on_the_full_path_spends_no_statement_on_notifying_nobody(store, configure):
    configure(MAX_WAITING_MESSAGES=1)
    send(inbox := Inbox(store), "1")
    inbox.cancel("a", "1")
    assert notifies_in(queries_of(lambda: send(inbox, "2"))) == []


def test_a_callers_transaction_notifies_once_also_those_who_began_to_wait_meanwhile(writes):
    def write_all():
        with transaction.atomic():
            with suppress(ZeroDivisionError), transaction.atomic():
                writes["send"][0]()
                raise ZeroDivisionError
            writes["send"][0]()
            writes["save"][0]()
            watch("a", WORK_TOPIC)

    with notifications() as sent:
        assert notifies_in(queries_of(write_all)) == [-1]
        assert sorted(sent()) == [WORK_TOPIC, "a"]


def test_a_transaction_that_is_rolled_back_notifies_nobody_then_or_later(writes):
    watch("a", WORK_TOPIC)
    with notifications() as sent:
        with transaction.atomic():
            writes["send"][0]()
            transaction.set_rollback(True)
        writes["save"][0]()
        assert sent() == ["a"]


def test_a_transaction_that_is_managed_by_hand_has_no_notification_inside_it(writes):
    watch(WORK_TOPIC)
    transaction.set_autocommit(False)
    try:
        assert notifies_in(queries_of(writes["send"][0])) == []
        transaction.commit()
        assert connection.run_on_commit == []
    finally:
        transaction.set_autocommit(True)


def test_a_test_cases_commit_hooks_are_only_its_own(db, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks() as hooks:
        send(Inbox(ContinuityStore()), "m")
    assert hooks == []


def test_the_commit_of_a_notification_waits_for_no_disk(store):
    with second_connection() as other:
        other.set_autocommit(False)
        dialect_of(other).notify_about("SELECT 'a' AS identity", [])
        assert scalar("SHOW synchronous_commit", other) == "off"
        other.commit()
        assert scalar("SHOW synchronous_commit", other) == scalar("SHOW synchronous_commit")


def test_the_server_drops_a_listener_that_reads_nothing_for_stall_timeout(store, configure):
    configure(STALL_TIMEOUT=7)
    with second_connection() as other:
        assert dialect_of(other).listen()
        setting = "SELECT source FROM pg_settings WHERE name = 'tcp_user_timeout'"
        assert scalar(setting, other) == "session"


@pytest.mark.parametrize("how", FAILURES)
def test_writes_go_on_while_notifications_fail(store, writes, caplog, monkeypatch, how):
    monkeypatch.setattr(notifying, "_failing", set())
    watch("a", "b", WORK_TOPIC)
    (inbox := Inbox(store)).handler("b")(append)
    with notify_fails(how):
        for write, _ in writes.values():
            write()
        with transaction.atomic():
            send(inbox, "joined", identity="b")
        assert inbox.drain() == 1
    assert states(inbox) | states(inbox, "idle") == {"old": "cancelled", "new": "waiting"}
    assert states(inbox, "b") == {"joined": "done"}
    assert store.load_session_snapshot("s").data == b"state"
    assert "A notification failed" in caplog.text


def test_only_the_first_of_an_identitys_waiting_messages_wakes_the_workers(store):
    watch(WORK_TOPIC)
    with notifications() as sent:
        send(Inbox(store), "1", "2", "3")
        assert sent() == [f"{WORK_TOPIC} a"]
