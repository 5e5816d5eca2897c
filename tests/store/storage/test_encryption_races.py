"""A writer without keys is under way while its store becomes encrypted."""

from unittest import mock

import pytest
from django.db import connection, transaction
from django.test import override_settings

from continuity.db import single_statement
from continuity.errors import EncryptionKeyMissing
from continuity.inbox import Inbox
from continuity.models import Encryption
from continuity.store import ContinuityStore
from continuity.store.storage import encryption
from tests.support.calls import save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, other_process
from tests.support.replies import CANCELLED, ask, heard
from tests.support.stored import KEY, OTHER_KEY, run

# SQLite has one writer at a time.
pytestmark = [pytest.mark.only_on("postgresql", "mysql"), pytest.mark.by_database, pytest.mark.slow]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(encryption, "BRIEF_WAIT", 0.05)


def write_slowly(pipe):
    """The writer has been admitted, and waits before it stores its payload."""

    def pause(execute, sql, *arguments):
        if sql.startswith("INSERT") and "payload" in sql:
            pipe.send("admitted")
            pipe.recv()
        return execute(sql, *arguments)

    store, what = ContinuityStore(), pipe.recv()
    with connection.execute_wrapper(pause):
        if what == "save":
            save(store, identity="late", session="late", data=b"plain")
        elif what == "reply":
            Inbox(store).cancel("asked", "m")
        else:
            # A send of one statement has no moment between its check and its payload.
            with mock.patch.object(single_statement, "try_to_write", return_value=None):
                Inbox(store).send("late", b"plain", message_id="m")
    pipe.send("committed")


def hear(pipe):
    assert pipe.poll(LONGEST_WAIT)
    return pipe.recv()


@pytest.mark.parametrize("what", ["save", "send"])
def test_the_plain_row_of_a_keyless_writer_in_progress_stays_readable(store, configure, what):
    def read():
        if what == "save":
            return store.load_session_snapshot("late").data
        return Inbox(store).get("late", "m").data

    with other_process(write_slowly) as (_, pipe):
        pipe.send(what)
        assert hear(pipe) == "admitted"
        configure(ENCRYPTION_KEYS=[KEY], LOCK_TIMEOUT=1)
        save(store)
        assert "An older transaction" in run("reencrypt", fails=True).err
        pipe.send("go on")
        assert hear(pipe) == "committed"
    configure(LOCK_TIMEOUT=30)
    assert read() == b"plain"
    assert "Rewrote 1 row" in run("reencrypt").out
    assert (read(), Encryption.objects.get().plain_rows) == (b"plain", "refused")


def test_the_plain_reply_of_a_keyless_cancel_in_progress_stays_readable(store, configure):
    """A cancel locks neither a fence nor a mailbox."""
    ask(store, identity="asked")
    with other_process(write_slowly) as (_, pipe):
        pipe.send("reply")
        assert hear(pipe) == "admitted"
        configure(ENCRYPTION_KEYS=[KEY], LOCK_TIMEOUT=1)
        assert "An older transaction" in run("reencrypt", fails=True).err
        pipe.send("go on")
        assert hear(pipe) == "committed"
    assert heard(Inbox(store)) == [CANCELLED]


def test_if_the_keyless_writer_stores_nothing_a_later_write_refuses_plain_rows(store, configure):
    with other_process(write_slowly) as (_, pipe):
        pipe.send("save")
        assert hear(pipe) == "admitted"
        configure(ENCRYPTION_KEYS=[KEY])
        save(store)
        assert Encryption.objects.get().plain_rows == "uncertain"
    versions = iter(range(2, 10_000))

    def is_settled_by_a_save():
        encryption._settle_at.clear()
        save(store, next(versions))
        return Encryption.objects.get().plain_rows == "refused"

    eventually(is_settled_by_a_save)


@pytest.mark.parametrize("keys", [None, [KEY]])
def test_reading_the_record_makes_no_writer_wait_for_another(store, configure, keys):
    configure(ENCRYPTION_KEYS=keys)
    save(store)
    with transaction.atomic():
        save(store, 2)
        Inbox(store).send("a", b"data")
        with in_background(lambda: save(store, identity="b", session="b")):
            pass


def write_from_an_old_snapshot(pipe):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("SELECT COUNT(*) FROM auth_user")
        pipe.send("begun")
        pipe.recv()
        try:
            Inbox(ContinuityStore()).send("late", b"plain", message_id="m")
            outcome = "sent"
        except EncryptionKeyMissing:
            outcome = "refused"
    pipe.send(outcome)


def test_a_keyless_write_at_repeatable_read_is_refused_or_stays_readable(store, configure):
    with other_process(write_from_an_old_snapshot) as (_, pipe):
        assert hear(pipe) == "begun"
        configure(ENCRYPTION_KEYS=[KEY])
        save(store)
        pipe.send("go on")
        if connection.vendor == "mysql":
            assert hear(pipe) == "refused"
        else:
            assert hear(pipe) == "sent"
            assert Inbox(store).get("late", "m").data == b"plain"


def save_first_with_the_other_key(pipe):
    def pause(execute, sql, *arguments):
        if sql.startswith("INSERT") and "continuity_encryption" in sql:
            pipe.send("found no record")
            pipe.recv()
        return execute(sql, *arguments)

    keys = {"ENCRYPTION_KEYS": [OTHER_KEY]}
    with override_settings(CONTINUITY=keys), connection.execute_wrapper(pause):
        try:
            pipe.send(save(ContinuityStore(), identity="late", session="late"))
        except EncryptionKeyMissing:
            pipe.send("refused")


def test_of_two_first_writers_with_unrelated_keys_one_is_refused(store, configure):
    with other_process(save_first_with_the_other_key) as (_, pipe):
        assert hear(pipe) == "found no record"
        configure(ENCRYPTION_KEYS=[KEY])
        save(store)
        pipe.send("go on")
        assert hear(pipe) == "refused"
