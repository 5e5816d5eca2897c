"""hold() when the database stops answering."""

import threading

import pytest
from django.db import connection

from continuity.errors import InvalidRequest, Unavailable
from tests.support.calls import acquire, bind
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually
from tests.support.databases import (
    fence_locked,
    kill_connections,
    kill_this_connection,
    other_connections,
)

pytestmark = pytest.mark.by_database


def test_lost_is_set_on_time_while_a_renewal_hangs(store, configure):
    configure(LOCK_TIMEOUT=LONGEST_WAIT)
    with store.hold("a", ttl=0.5) as agent, fence_locked():
        assert isinstance(agent.lost, threading.Event)
        assert agent.lost.wait(LONGEST_WAIT / 2)


def test_the_lease_survives_renewals_that_find_it_locked(store, configure):
    configure(LOCK_TIMEOUT=0.05)
    with store.hold("a", ttl=4) as agent:
        with fence_locked():
            assert not agent.lost.wait(2)
        configure(LOCK_TIMEOUT=5)
        assert not agent.lost.wait(2.5)
        assert not acquire(store, holder="rival")


def test_a_hold_that_waited_out_its_ttl_for_the_lock_is_not_lost(store):
    bind(store)
    with fence_locked(seconds=2.5), store.hold("a", ttl=2) as agent:
        assert not agent.lost.is_set()


@pytest.mark.only_on("postgresql", "mysql")
def test_renewal_recovers_from_a_dead_connection(store):
    eventually(lambda: not background_threads())
    before = other_connections()
    with store.hold("a", ttl=2) as agent:
        for _ in range(2):
            kill_connections(eventually(lambda: other_connections() - before))
        assert not agent.lost.wait(2.5)


def test_waiting_goes_on_while_the_store_is_unavailable(store, configure):
    configure(LOCK_TIMEOUT=0.1)
    bind(store)
    with fence_locked(seconds=1.5):
        with pytest.raises(Unavailable):
            store.hold("a").__enter__()
        with store.hold("a", wait=LONGEST_WAIT) as agent:
            assert agent.fencing_token == 2


def test_a_failed_release_is_logged_and_neither_raises_nor_suppresses(store, configure, caplog):
    configure(LOCK_TIMEOUT=0.1)
    hold = store.hold("a")
    hold.__enter__().save(b"acknowledged")
    with fence_locked():
        assert not hold.__exit__(None, None, None)
    assert "Could not release ['a']" in caplog.text


@pytest.mark.only_on("postgresql", "mysql")
def test_a_reset_with_an_unknown_outcome_ends_the_hold(store):
    def die_before_the_commit(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if "ROW_NUMBER" in sql:  # Trimming the events comes last.
            kill_this_connection()
        return result

    with store.hold("a") as agent:
        with (
            connection.execute_wrapper(die_before_the_commit),
            pytest.raises(Unavailable) as caught,
        ):
            agent.reset()
        assert caught.value.outcome_unknown
        assert agent.lost.is_set()
        assert list(store.list_leases()) == []
        with pytest.raises(InvalidRequest, match="has ended"):
            agent.save(b"into which session?")
