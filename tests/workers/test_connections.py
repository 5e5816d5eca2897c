"""Django's pool, PgBouncer, a full server and CONN_MAX_AGE."""

import asyncio
import time
from contextlib import ExitStack, contextmanager

import pytest
from django.contrib.auth.models import Group
from django.db import OperationalError, connection
from django.db.backends.signals import connection_created

from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.errors import Unavailable
from continuity.signals import event_recorded
from tests.contrib.graphs import SAVER, chain, on, say
from tests.support.calls import acquire, bind, resolve
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_threads
from tests.support.connecting import connecting_with, needs_pool, pool_is_whole, pooled
from tests.support.databases import (
    kill_connections,
    other_connections,
    scalar,
    second_connection,
)

pytestmark = [pytest.mark.only_on("postgresql", "mysql"), pytest.mark.by_database]

TTL = 3


def think():
    time.sleep(TTL + 1)


def hold_and_think(store, number):
    with store.hold(f"agent:{number}", ttl=TTL) as agent:
        agent.load()
        # The host's own query takes a connection from the pool, and keeps it.
        Group.objects.count()
        think()
        agent.save(b"thought")
        return agent.lost.is_set()


@needs_pool
def test_workers_that_use_up_the_pool_lose_no_lease(store):
    with pooled():
        assert in_threads(4, lambda number: hold_and_think(store, number)) == [False] * 4


@needs_pool
def test_as_many_held_graphs_as_the_pool_has_connections_can_run(store):
    def run(number):
        graph = chain(SAVER, reply=lambda state: think() or {"log": ["thought"]})
        with SAVER.hold(number, ttl=TTL) as held:
            return say(graph, "hello", on(number)), held.lost.is_set()

    with pooled():
        assert in_threads(4, run) == [(["hello", "thought"], False)] * 4


@needs_pool
def test_a_call_gives_back_the_connection_that_it_borrowed_and_no_other(store):
    def query(**kwargs):
        Group.objects.count()

    with pooled():
        bind(store)
        eventually(pool_is_whole)
        event_recorded.connect(query)
        asyncio.run(store.aio.acquire_leases(["a"], "worker"))
        event_recorded.disconnect(query)
        assert pool_is_whole()
        query()
        hosts = connection.connection
        assert resolve(store)
        assert connection.connection is hosts


@needs_pool
def test_an_empty_pool_is_named_as_the_cause(store, configure):
    configure(CALL_TIMEOUT=0.5)
    with pooled({"min_size": 1}):
        Group.objects.count()
        with pytest.raises(Unavailable, match="pool"):
            in_threads(1, lambda _: resolve(store))
        connection.close()
        assert resolve(store) is None
        eventually(pool_is_whole)


@needs_pool
def test_a_call_gets_past_a_pool_of_dead_connections(store):
    with pooled(CONN_HEALTH_CHECKS=False):
        bind(store)
        connection.pool.wait()
        kill_connections(other_connections())
        kill = scalar("SELECT pg_backend_pid()")
        connection.close()
        with second_connection() as other:
            scalar(f"SELECT pg_terminate_backend({kill}, 10000)", other)
        assert resolve(store)


@pytest.mark.only_on("postgresql")
def test_more_workers_than_pgbouncer_has_connections_lose_no_lease(store, pgbouncer):
    with connecting_with(**pgbouncer):
        assert in_threads(6, lambda number: hold_and_think(store, number)) == [False] * 6


@contextmanager
def user_with_connections(limit):
    name, database = "continuity_limited", connection.settings_dict["NAME"]
    if connection.vendor == "postgresql":
        owner = scalar("SELECT current_user")
        create = [f"CREATE USER {name} PASSWORD '{name}' CONNECTION LIMIT {limit} IN ROLE {owner}"]
    else:
        create = [
            f"CREATE USER {name} IDENTIFIED BY '{name}' WITH MAX_USER_CONNECTIONS {limit}",
            f"GRANT ALL ON {database}.* TO {name}",
        ]
    try:
        for statement in [f"DROP USER IF EXISTS {name}", *create]:
            scalar(statement)
        with connecting_with(USER=name, PASSWORD=name):
            yield
    finally:
        scalar(f"DROP USER {name}")


def test_a_holder_keeps_its_lease_while_the_server_allows_no_new_connection(store):
    def take_every_connection():
        for _ in range(4):
            rivals.enter_context(second_connection()).ensure_connection()

    with user_with_connections(4), store.hold("a", ttl=7) as agent, ExitStack() as rivals:
        give_up_at = time.monotonic() + 8
        while time.monotonic() < give_up_at:
            with pytest.raises(OperationalError, match="connections"):
                take_every_connection()
            agent.save(b"state")
        assert not agent.lost.is_set()
        assert not acquire(store, holder="rival")


@contextmanager
def connections_made():
    made = []

    def note(connection, **kwargs):
        made.append(connection)

    connection_created.connect(note)
    yield made
    connection_created.disconnect(note)


@pytest.mark.parametrize(("max_age", "expected"), [(600, 1), (None, 1), (1, 2), (0, 2)])
def test_async_calls_keep_their_connection_for_conn_max_age(store, max_age, expected):
    async def main():
        await store.aio.max_fencing_token()
        await store.aio.max_fencing_token()
        await asyncio.sleep(IDLE_SECONDS + 1)
        await store.aio.max_fencing_token()

    with connecting_with(CONN_MAX_AGE=max_age), connections_made() as made:
        asyncio.run(main())
        assert len(made) == expected


def test_idle_threads_do_not_keep_a_test_database_from_being_dropped(store):
    async def main():
        async with store.hold("a"):
            pass

    with connecting_with(CONN_MAX_AGE=10 * LONGEST_WAIT):
        before = other_connections()
        asyncio.run(main())
        assert len(other_connections() - before) == 2
        time.sleep(IDLE_SECONDS)
        with connection._nodb_cursor():
            pass
        eventually(lambda: not background_threads() and not other_connections() - before)
