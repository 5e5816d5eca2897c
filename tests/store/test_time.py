"""Only the database's clock counts, and no wait is unbounded."""

import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection, transaction

from continuity.errors import Unavailable
from tests.support.calls import acquire, bind, refused, renew, save, seconds_left
from tests.support.concurrency import in_threads
from tests.support.databases import fence_locked, product, scalar

pytestmark = pytest.mark.by_database


@pytest.mark.parametrize("minutes", [3, -3])
def test_the_applications_clock_does_not_affect_a_lease(store, minutes):
    acquire(store, ttl=60)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=minutes)):
        assert 0 < seconds_left(store) <= 60
        acquire(store, "b", ttl=60)
    assert 0 < seconds_left(store, "b") <= 60


@pytest.mark.parametrize("use_tz", [True, False])
def test_time_zones_do_not_affect_a_lease(store, settings, use_tz):
    acquire(store, ttl=60)
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "Asia/Tokyo"
    at_nine = {"postgresql": "SET TIME ZONE 'Asia/Tokyo'", "mysql": "SET time_zone = '+09:00'"}
    scalar(at_nine.get(connection.vendor, "SELECT 1"))
    try:
        assert 0 < seconds_left(store) <= 60
        (lease,) = store.list_leases(live=True)
        assert timedelta(0) < lease.expires_at - datetime.now(UTC) <= timedelta(seconds=61)
        assert abs(save(store).saved_at - datetime.now(UTC)) < timedelta(minutes=1)
    finally:
        connection.close()


def test_a_grant_counts_from_the_end_of_the_lock_wait(store):
    bind(store)
    with fence_locked(seconds=3):
        grant = acquire(store, ttl=2)
    assert seconds_left(store) > 0
    with fence_locked(seconds=3):
        renew(store, grant)
    assert seconds_left(store) > 0


def test_a_lease_that_runs_out_during_the_lock_wait_is_taken_over(store):
    acquire(store, ttl=1)
    with fence_locked(seconds=1.2):
        assert acquire(store, holder="rival").fencing_token == 2


WAITS = {
    "acquire": lambda store, grant: acquire(store),
    "renew": lambda store, grant: renew(store, grant),
    "save": lambda store, grant: save(store),
    "fenced": lambda store, grant: store.fenced("a", fencing_token=1).__enter__(),
    "joined save": lambda store, grant: transaction.atomic()(save)(store),
}


@pytest.mark.parametrize("call", WAITS)
def test_a_lock_wait_gives_up_after_the_lock_timeout(store, configure, call):
    grant = acquire(store)
    configure(LOCK_TIMEOUT=0.2)
    # The lock is freed before any database's own timeout, when a waiter would succeed.
    with fence_locked(seconds=4), refused(Unavailable):
        WAITS[call](store, grant)
    assert save(store).checkpoint_version == 1


def test_moving_up_the_databases_lock_queue_does_not_restart_the_lock_timeout(store, configure):
    bind(store)
    configure(LOCK_TIMEOUT=2)

    def wait_in_turn(number):
        time.sleep(number * 0.3)
        with pytest.raises(Unavailable):
            save(store)

    with fence_locked(seconds=3.7):
        assert len(in_threads(2, wait_in_turn)) == 2


@pytest.mark.only_on("postgresql", "mysql")
@pytest.mark.parametrize("count", [1, 3, 1500])
def test_a_locked_identity_delays_no_other_identity(store, configure, count):
    bind(store, identity="agent:1-locked")
    others = [f"agent:{n}" for n in range(count)]
    configure(LOCK_TIMEOUT=2)
    with fence_locked("agent:1-locked"):
        grants = list(store.acquire_leases(others, "worker").values())
        assert all(store.renew_leases(grants).values())
        save(store, identity="agent:0", session="t")
        store.delete_continuity_record("agent:0", fencing_token=1)
        store.release_leases(grants)


def timeouts_in_force():
    names = {
        "sqlite": ["PRAGMA busy_timeout"],
        "postgresql": ["SHOW lock_timeout", "SHOW statement_timeout"],
        "mysql": ["SELECT @@innodb_lock_wait_timeout", "SELECT @@lock_wait_timeout"],
    }
    return [scalar(sql) for sql in names[connection.vendor]]


def stall_timeout_in_force():
    sql = {
        "postgresql": "SHOW idle_in_transaction_session_timeout",
        "mariadb": "SELECT @@idle_transaction_timeout",
        "mysql": "SELECT @@wait_timeout",
    }
    return scalar(sql.get(product(), "SELECT 1"))


def test_the_hosts_own_timeouts_are_put_back(store, configure):
    configure(LOCK_TIMEOUT=7, STALL_TIMEOUT=77)
    connection.close()
    before = timeouts_in_force(), stall_timeout_in_force()
    save(store)
    assert (timeouts_in_force(), stall_timeout_in_force()) == before
    with transaction.atomic():
        save(store, identity="new", session="t")
        assert timeouts_in_force() == before[0]
    assert (timeouts_in_force(), stall_timeout_in_force()) == before
    with transaction.atomic():
        save(store, 2)
        transaction.set_rollback(True)
    assert (timeouts_in_force(), stall_timeout_in_force()) == before
    with transaction.atomic(), transaction.atomic():
        save(store, 2)
        transaction.set_rollback(True)
    assert (timeouts_in_force(), stall_timeout_in_force()) == before
    with store.fenced("a", fencing_token=1):
        save(store, 2)
    assert (timeouts_in_force(), stall_timeout_in_force()) == before
