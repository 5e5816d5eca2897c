"""Connections that die, pile up or cannot be made."""

import gc
import threading

import pytest
from django.db import OperationalError, ProgrammingError, transaction

from continuity.errors import Unavailable
from tests.support.calls import acquire, bind, refused, resolve, save
from tests.support.concurrency import eventually
from tests.support.databases import (
    database_unreachable,
    kill_this_connection,
    other_connections,
    scalar,
)

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]

on_servers = pytest.mark.only_on("postgresql", "mysql")


@on_servers
def test_a_worker_that_serves_no_request_recovers_from_a_dead_connection(store):
    save(store, 1)
    kill_this_connection()
    save(store, 2, data=b"second")
    kill_this_connection()
    assert store.load_session_snapshot("s").data == b"second"
    kill_this_connection()
    assert len(list(store.list_snapshots())) == 1


@on_servers
def test_a_connection_lost_at_the_commit_leaves_the_outcome_unknown(store):
    with pytest.raises(Unavailable) as caught, store.fenced("a", fencing_token=1):
        kill_this_connection()
    assert caught.value.outcome_unknown is True
    assert acquire(store).fencing_token == 1


@on_servers
def test_a_part_of_the_callers_transaction_is_never_repeated_on_a_new_connection(store):
    def bind_then_save():
        with transaction.atomic():
            bind(store)
            kill_this_connection()
            save(store)

    with refused(Unavailable):
        bind_then_save()


@on_servers
def test_short_lived_threads_leave_no_connections(store):
    bind(store)
    before = other_connections()
    gc.disable()
    try:
        for version in range(1, 201):
            thread = threading.Thread(target=save, args=(store, version))
            thread.start()
            thread.join()
        eventually(lambda: not other_connections() - before)
    finally:
        gc.enable()
    assert resolve(store).checkpoint_version == 200


@pytest.mark.parametrize(
    "call",
    [save, acquire, resolve, lambda store: store.load_session_snapshot("s")],
    ids=["save", "acquire", "resolve", "load"],
)
def test_an_unreachable_database_never_reads_as_none(store, call):
    with database_unreachable(), pytest.raises(Unavailable) as caught:
        call(store)
    assert caught.value.outcome_unknown is False


def test_a_missing_table_is_not_reported_as_an_outage(store):
    scalar("ALTER TABLE continuity_continuityrecord RENAME TO not_migrated")
    try:
        with pytest.raises((OperationalError, ProgrammingError), match="continuityrecord"):
            resolve(store)
    finally:
        scalar("ALTER TABLE not_migrated RENAME TO continuity_continuityrecord")
