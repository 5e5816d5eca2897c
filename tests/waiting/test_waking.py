"""What waiting costs, and that it works whether notifications come, are lost or do not exist."""

import asyncio
import time
from contextlib import contextmanager

import pytest
from django.db import connection

from continuity.db.libraries import drivers
from continuity.models import Waiter, Watcher
from continuity.protocol.calls import backend_of
from tests.support.calls import acquire, bind, save
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_background
from tests.support.connecting import connecting_with, needs_pool, pool_is_whole, pooled
from tests.support.databases import (
    kill_connections,
    other_connections,
    queries_of,
    scalar,
    second_connection,
)
from tests.support.waiting import somebody_is_waiting, waiter

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]

on_postgresql = pytest.mark.only_on("postgresql")


@pytest.fixture(autouse=True)
def no_waker_yet():
    eventually(lambda: not background_threads())


def settled(store):
    """Returns the poller, once it has taken its first polls."""
    eventually(lambda: somebody_is_waiting(store))
    running = eventually(lambda: backend_of(store).waker.poller)
    eventually(lambda: running.topics)
    time.sleep(0.5)
    return running


@contextmanager
def notifications():
    """Yields a function that returns the notifications sent since its last call."""

    def sent():
        scalar("NOTIFY continuity, 'end'")
        eventually(
            lambda: heard.extend(drivers.read_notifications(other.connection)) or "end" in heard
        )
        found = [each for each in heard if each != "end"]
        heard.clear()
        return found

    heard = []
    with second_connection() as other:
        scalar("LISTEN continuity", other)
        yield sent


def hand_over_and_watch(store, meanwhile=lambda running: None):
    first = acquire(store, ttl=3600)
    bind(store)
    states = store.watch("a", timeout=LONGEST_WAIT / 2)
    assert next(states) is None
    with waiter(store, "next") as token, in_background(lambda: next(states)) as state:
        eventually(lambda: len(backend_of(store).waker.waiting()) == 2)
        meanwhile(settled(store))
        save(store)
        assert state.result(LONGEST_WAIT / 4).data == b"state"
        store.release_leases([first])
        assert token.result(LONGEST_WAIT / 4) == 2


def test_notifications_alone_wake_a_waiter_and_a_watcher(store, without_polls):
    """They come from PostgreSQL, or on other databases from this process's own writes."""

    def check(running):
        assert running.listener.is_listening == (connection.vendor == "postgresql")

    hand_over_and_watch(store, check)


@on_postgresql
@pytest.mark.parametrize("change", ["reset", "delete record", "delete snapshot"])
def test_every_kind_of_change_notifies_a_watcher(store, without_polls, change):
    bind(store)
    info = save(store)
    states = store.watch("a", timeout=LONGEST_WAIT)
    next(states)
    with in_background(lambda: next(states)) as state:
        settled(store)
        if change == "reset":
            bind(store, session_id="new", generation=1)
        elif change == "delete record":
            store.delete_continuity_record("a", fencing_token=1)
        else:
            store.delete_session_snapshot_if_current_revision("s", info.revision, fencing_token=1)
        assert state.result(LONGEST_WAIT / 2) is None


@on_postgresql
def test_nothing_is_sent_or_stored_unless_somebody_waits(store):
    def turn():
        with store.hold("a", wait=LONGEST_WAIT) as agent:
            agent.save(b"state")
            agent.reset()

    with notifications() as sent:
        queries = " ".join(queries_of(turn))
        assert sent() == []
        assert 'INSERT INTO "continuity_wa' not in queries
        assert not background_threads() or not backend_of(store).waker.poller
        first = acquire(store)
        with waiter(store, "next"):
            store.release_leases([first])
        assert sent() == ["a"]
        assert list(store.watch("a", timeout=0.5)) == [None]
        assert Watcher.objects.count() == 1
        eventually(lambda: not Watcher.objects.exists())
        turn()
        assert (sent(), Waiter.objects.count()) == ([], 0)


@on_postgresql
def test_a_lost_notification_costs_only_time(store):
    def go_deaf(running):
        running.listener._read_notifications = lambda: list(
            drivers.read_notifications(running.listener._listening)
        )
        running.listener._received = type("Deaf", (set,), {"add": lambda *_: None})()

    hand_over_and_watch(store, go_deaf)


@pytest.mark.only_on("postgresql", "mysql")
def test_the_waker_reconnects_after_its_connection_is_killed(store):
    def cut(running):
        was_listening = running.listener.is_listening
        before = running._connection.connection
        kill_connections(other_connections())
        eventually(lambda: running._connection.connection not in (before, None))
        eventually(lambda: running.listener.is_listening == was_listening)

    hand_over_and_watch(store, cut)


@on_postgresql
def test_behind_pgbouncer_the_waker_polls_and_never_listens(store, pgbouncer):
    def check(running):
        assert not running.listener.is_listening
        assert not Watcher.objects.exists()

    with connecting_with(**pgbouncer):
        hand_over_and_watch(store, check)


@needs_pool
def test_waiting_takes_nothing_from_djangos_pool(store):
    with pooled({"min_size": 1, "max_size": 1}):
        first = acquire(store)

        def wait():
            with store.hold("a", wait=LONGEST_WAIT) as agent:
                return agent.fencing_token

        with in_background(wait) as token:
            assert settled(store).listener.is_listening
            assert pool_is_whole()
            store.release_leases([first])
            assert token.result(LONGEST_WAIT) == 2


def test_three_hundred_waiters_and_watchers_share_a_few_threads_and_connections(store, backend):
    keys = [f"agent:{n}" for n in range(100)]
    grants = store.acquire_leases(keys, "owner", ttl=3600).values()
    others = other_connections()

    async def wait(key):
        async with backend.hold(key, wait=LONGEST_WAIT):
            pass

    async def watch(key):
        async for _ in backend.aio.watch(key):
            pass

    async def main():
        waiters = asyncio.gather(*map(wait, keys * 2))
        watchers = asyncio.gather(*map(watch, keys))
        await asyncio.to_thread(eventually, lambda: len(backend_of(backend).waker.waiting()) == 300)
        with in_background(lambda: len(other_connections() - others)) as connections:
            used = len(background_threads()), connections.result()
        await store.aio.release_leases(grants)
        await waiters
        watchers.cancel()
        await asyncio.wait([watchers])
        assert isinstance(watchers.exception(), asyncio.CancelledError)
        return used

    # On a loaded machine, the pool for async calls may have grown to its bound.
    assert max(asyncio.run(main())) <= 30
    assert not somebody_is_waiting(backend)
