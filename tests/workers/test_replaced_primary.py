"""A primary whose standby was promoted, and which goes on answering as if it had not been."""

import threading

import pytest
from django.db import connection, transaction
from django.db.backends.postgresql.psycopg_any import is_psycopg3

from continuity.errors import StaleFencingToken, Unavailable
from tests.support.calls import acquire, renew, save
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import scalar
from tests.support.postgresql import connecting_to, own_servers

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_database, pytest.mark.slow]

WRITABLE = {"target_session_attrs": "read-write"}
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture(scope="module")
def failed_over():
    with own_servers() as servers:
        old = servers.migrated_primary()
        new, standby = (servers.standby_of(old, name) for name in ("new", "standby"))
        old.configure(synchronous_standby_names="new")
        standby.start()
        new.start()
        new.promote()
        yield old, new, standby


@pytest.fixture
def old_new_and_standby(failed_over, store, configure):
    """Only the new primary has the lease on "a", and its snapshot."""
    with connecting_to(failed_over[1]):
        store.erase("a")
        grant = acquire(store)
        save(store, token=grant.fencing_token)
    configure(CALL_TIMEOUT=0.5)
    return *failed_over, grant


CALLS = {
    "read": lambda store, grant: store.load_session_snapshot("s"),
    "write that changes nothing": renew,
    "refusal": lambda store, grant: save(store, token=0),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_replaced_primary_answers_no_call(store, configure, old_new_and_standby, call):
    old, _, standby, grant = old_new_and_standby
    old.sql("INSERT INTO continuity_floor VALUES (1, 1) ON CONFLICT DO NOTHING")
    configure(AUTOMATIC_FAILOVER=True)
    waiting = len(old.sql(WAITING))
    with connecting_to(old):
        connection.ensure_connection()
        with pytest.raises(Unavailable, match="CALL_TIMEOUT"):
            CALLS[call](store, grant)
    eventually(lambda: len(old.sql(WAITING)) == waiting + 1)
    configure(CALL_TIMEOUT=LONGEST_WAIT)
    with connecting_to(standby), pytest.raises(Unavailable):
        CALLS[call](store, grant)


@pytest.mark.parametrize("pool", [{}, {"pool": True}][: 1 + is_psycopg3])
def test_the_next_call_finds_the_new_primary(store, configure, old_new_and_standby, pool):
    old, new, standby, grant = old_new_and_standby
    # Another list each time, because the process remembers where it found the primary.
    with connecting_to(old, *[standby] * len(pool), new, **WRITABLE, **pool):
        if pool:
            connection.pool.open(wait=True)
        else:
            connection.ensure_connection()
        with pytest.raises(Unavailable):
            store.load_session_snapshot("s")
        configure(CALL_TIMEOUT=LONGEST_WAIT)
        for _ in range(5):
            assert store.load_session_snapshot("s").data == b"state"
        assert renew(store, grant)
        with pytest.raises(StaleFencingToken):
            save(store, 2, token=0)
        with transaction.atomic():
            assert store.load_session_snapshot("s").data == b"state"
            assert scalar("SHOW cluster_name") == "new"


@pytest.mark.skipif(not is_psycopg3, reason="Django's pool needs psycopg 3.")
def test_a_connection_that_the_pool_was_still_opening_is_not_used(
    store, configure, old_new_and_standby
):
    old, new, standby, _ = old_new_and_standby
    may_go_on, is_held_up = threading.Event(), threading.Event()

    class SlowToTheOld(connection.Database.Connection):
        @classmethod
        def connect(cls, *args, **kwargs):
            driver = super().connect(*args, **kwargs)
            if driver.info.port == old.port and not may_go_on.is_set():
                is_held_up.set()
                may_go_on.wait(LONGEST_WAIT)
            return driver

    pool = {"min_size": 2, "connection_class": SlowToTheOld}
    with connecting_to(old, new, standby, **WRITABLE, pool=pool):
        may_go_on.set()
        connection.pool.open(wait=True)
        may_go_on.clear()
        with pytest.raises(Unavailable):
            store.load_session_snapshot("s")
        assert is_held_up.wait(LONGEST_WAIT)
        configure(CALL_TIMEOUT=LONGEST_WAIT)
        assert store.load_session_snapshot("s").data == b"state"

        may_go_on.set()
        eventually(lambda: connection.pool.get_stats()["pool_available"] == 2)
        for _ in range(3):
            assert store.load_session_snapshot("s").data == b"state"
