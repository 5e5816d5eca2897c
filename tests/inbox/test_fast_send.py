"""On PostgreSQL a plain send is one statement, which keeps every rule of the full path."""

import time
from contextlib import contextmanager, nullcontext
from unittest import mock

import pytest
from django import db
from django.db import connection, transaction

from continuity.db import single_statement
from continuity.errors import InboxFull, Unavailable
from continuity.inbox import Inbox
from continuity.models import InboxMessage, Mailbox, Marker, MessagePart
from continuity.protocol import request_ids
from continuity.protocol.calls import backend_of
from continuity.protocol.messages import Send
from continuity.store.messages import rows
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.concurrency import in_background, in_threads
from tests.support.connecting import connecting_with
from tests.support.databases import (
    kill_this_connection,
    queries_of,
    scalar,
    second_connection,
)
from tests.support.inbox import append, send, state_of, states
from tests.support.relay import through_relay
from tests.support.stored import KEY, OTHER_KEY

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_driver]

TRACE = f"00-{'a' * 32}-{'b' * 16}-01"


def is_one_statement(call):
    return len(queries_of(call)) == 1


@contextmanager
def open_transaction_after(sql):
    with second_connection() as other:
        other.set_autocommit(False)
        scalar(sql, other)
        yield other


@contextmanager
def losing_the_reply(*, has_arrived, then=lambda: None):
    """The connection ends before or after the server has run the one statement."""

    def lose(*args):
        if has_arrived:
            assert real(*args)
        with in_background(then):
            kill_this_connection()
        scalar("SELECT 1")

    real = single_statement.try_to_write
    connection.ensure_connection()
    with mock.patch.object(single_statement, "try_to_write", lose):
        yield


@pytest.mark.parametrize("keys", [None, [KEY]])
@pytest.mark.parametrize("options", [{}, {"message_id": "own"}, {"delay": 60}])
def test_a_send_is_one_statement_to_a_new_mailbox_and_to_a_used_one(
    local, configure, keys, options
):
    configure(ENCRYPTION_KEYS=keys)
    send(local, "first", identity="used")
    for identity in "new", "used":
        sent = []
        assert is_one_statement(lambda: sent.append(local.send(identity, b"secret", **options)))  # noqa: B023
        assert local.get(identity, sent[0].message_id) == sent[0]
    payloads = MessagePart.objects.values_list("payload", flat=True)
    assert any(b"secret" in bytes(each) for each in payloads) == (not keys)


@pytest.mark.parametrize("delay_ms", [0, 60_000])
def test_the_one_statement_stores_the_same_rows_as_the_full_path(store, delay_ms):
    def stored(identity):
        row = InboxMessage.objects.get(identity=identity, message_id="2")
        mailbox = Mailbox.objects.get(pk=identity)
        marker = Marker.objects.filter(identity=identity).latest("pk")
        due_ms = round(row.due_at.timestamp() * 1000)
        return (
            rows.columns_of(row) | dict.fromkeys(["id", "identity", "sent_at", "due_at"]),
            row.due_at - row.sent_at,
            (mailbox.last_number, mailbox.last_due_at in (0, due_ms), bool(mailbox.last_due_at)),
            (marker.ready_at == due_ms, marker.ready_at == Marker.READY),
            scalar(
                "SELECT array_agg(slot || payload::text ORDER BY slot) "
                f"FROM continuity_messagepart WHERE message = '{row.id}'"
            ),
        )

    for identity, block in ("fast", nullcontext), ("full", transaction.atomic):
        for message_id in "12":
            with block():
                backend_of(store).run(Send(identity, message_id, b"%s'", delay_ms, trace=TRACE))
    assert stored("fast") == stored("full")


def test_a_send_through_the_api_is_one_statement_that_notes_its_sender_and_request(store):
    api, request_id = Caller(AccessGrantFactory(level="send").user), request_ids.new()
    sent = queries_of(
        lambda: api.send("PUT", "inbox/a/m/", b"data", HTTP_CONTINUITY_REQUEST_ID=request_id)
    )
    assert len([sql for sql in sent if "continuity_mailbox" in sql]) == 1
    assert Mailbox.objects.get().last_request == request_id
    assert api.get("inbox/a/m/").status_code == 200


def test_a_new_key_is_recorded_by_the_first_send_that_uses_it(local, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    send(local, "1")
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    send(local, "2")
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert is_one_statement(lambda: send(local, "3"))


def test_the_limit_is_exceeded_by_one_percent_at_most(local, configure):
    configure(MAX_WAITING_MESSAGES=200)
    send(local, "cancelled")
    local.cancel("a", "cancelled")
    with pytest.raises(InboxFull):
        send(local, *map(str, range(210)))
    assert InboxMessage.objects.filter(state="waiting").count() == 201


@pytest.mark.parametrize(
    "lock",
    [
        "SELECT 1 FROM continuity_mailbox FOR UPDATE",
        "DELETE FROM continuity_mailbox",
        "LOCK TABLE continuity_marker",
    ],
)
def test_a_send_gives_up_on_a_lock_after_lock_timeout_and_stores_nothing(local, configure, lock):
    send(local, "1")
    configure(LOCK_TIMEOUT=0.05)
    with open_transaction_after(lock), pytest.raises(Unavailable, match="lock") as refusal:
        send(local, "2")
    assert (refusal.value.outcome_unknown, states(local)) == (False, {"1": "waiting"})


def test_a_send_gives_up_on_a_mailbox_that_an_open_transaction_has_created(local, configure):
    configure(LOCK_TIMEOUT=0.05)
    creating = open_transaction_after("INSERT INTO continuity_mailbox (identity) VALUES ('a')")
    with creating, pytest.raises(Unavailable, match="lock") as refusal:
        send(local, "1")
    assert (refusal.value.outcome_unknown, states(local)) == (False, {})


@pytest.mark.parametrize(
    "options",
    [
        {"server_side_binding": True, "prepare_threshold": 0},
        {"options": "-c default_transaction_isolation=serializable"},
    ],
)
def test_senders_that_race_store_each_id_once_and_in_order(local, store, options):
    if "prepare_threshold" in options and connection.Database.__name__ != "psycopg":
        options = {}
    with connecting_with(options):
        in_threads(4, lambda _: send(local, *"abcdefghij"))
        assert is_one_statement(lambda: send(local, "k"))
    local.handler("a")(append)
    assert (local.drain(), state_of(store)) == (11, b"abcdefghijk")


@pytest.mark.parametrize("has_arrived", [True, False])
def test_a_send_whose_reply_is_lost_is_stored_once(local, has_arrived):
    with losing_the_reply(has_arrived=has_arrived):
        sent = local.send("a", b"data")
    assert states(local) == {sent.message_id: "waiting"}
    assert local.get("a", sent.message_id) == sent


@pytest.mark.parametrize("removal", ["erased", "expired"])
def test_a_send_whose_reply_is_lost_does_not_bring_back_its_message(
    local, store, configure, removal
):
    def run_and_remove():
        assert local.drain() == 1
        store.erase("a") if removal == "erased" else time.sleep(1.05)

    configure(MESSAGE_RETENTION=1 if removal == "expired" else 3600)
    local.handler("a")(append)
    lost = losing_the_reply(has_arrived=True, then=run_and_remove)
    with lost, pytest.raises(Unavailable) as refusal:
        local.send("a", b"data")
    assert (refusal.value.outcome_unknown, local.drain()) == (True, 0)


def test_a_send_that_gets_no_answer_has_an_unknown_outcome(local, configure):
    with through_relay() as relay:
        send(local, "1")
        configure(CALL_TIMEOUT=0.3)
        relay.silence_open_connections()
        with pytest.raises(Unavailable) as refusal:
            send(local, "2")
    assert refusal.value.outcome_unknown


def test_a_connection_that_was_closed_before_the_send_leaves_no_doubt(local):
    kill_this_connection()
    refused = mock.patch.object(connection, "get_connection_params", side_effect=db.InterfaceError)
    with refused, pytest.raises(Unavailable) as refusal:
        send(local, "1")
    assert not refusal.value.outcome_unknown


def test_a_read_only_server_leaves_no_doubt(local):
    read_only = connecting_with({"options": "-c default_transaction_read_only=on"})
    with read_only, pytest.raises(Unavailable) as refusal:
        send(local, "1")
    assert not refusal.value.outcome_unknown


def test_a_statement_that_arrives_after_stall_timeout_stores_nothing(store, monkeypatch):
    long_ago = request_ids.now_ms() - 31_000
    monkeypatch.setattr(request_ids, "now_ms", lambda: long_ago)
    first = queries_of(lambda: Inbox(store).send("a", b"data"))[0]
    InboxMessage.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute(first)
    assert "WITH seen" in first
    assert not InboxMessage.objects.exists()
