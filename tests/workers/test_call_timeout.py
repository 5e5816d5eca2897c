"""A database that stops answering. Without CALL_TIMEOUT, each of these would hang for good."""

import asyncio
import time
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from continuity.conf import config
from continuity.errors import Unavailable
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import acquire, bind, resolve, save
from tests.support.concurrency import eventually
from tests.support.connecting import needs_pool
from tests.support.databases import scalar
from tests.support.relay import through_relay

pytestmark = [pytest.mark.only_on("postgresql", "mysql"), pytest.mark.by_database]

TIMEOUT = 1


@pytest.fixture(autouse=True)
def short_timeout(configure, transactional_db):
    configure(CALL_TIMEOUT=TIMEOUT)


@pytest.fixture
def relay():
    with through_relay() as relay:
        yield relay


def timing_out(outcome_unknown=False):
    return pytest.raises(
        Unavailable,
        match=r"CALL_TIMEOUT|pool",
        check=lambda error: error.outcome_unknown is outcome_unknown,
    )


def test_the_default_call_timeout_leaves_time_for_a_lock_wait(settings):
    settings.CONTINUITY = {"LOCK_TIMEOUT": 40}
    assert config().longest_attempt == 65


def test_work_goes_on_after_the_open_connections_fall_silent(store, relay):
    with store.hold("a", ttl=3) as agent:
        agent.save(b"one")
        relay.silence_open_connections()
        with timing_out():
            agent.save(b"unanswered")
        assert agent.load() == b"one"
        asyncio.run(agent.asave(b"two"))
        relay.silence_open_connections()
        with timing_out():
            asyncio.run(agent.aload())
        assert asyncio.run(agent.aload()) == b"two"
        assert not agent.lost.wait(3)


def test_a_call_times_out_on_a_server_that_accepts_and_says_nothing(store, relay):
    relay.new_ones_are_silent = True
    with timing_out():
        resolve(store)
    relay.new_ones_are_silent = False
    assert resolve(store) is None


def test_a_call_times_out_on_a_server_that_falls_silent_after_the_login(store, relay):
    """As PgBouncer does while its database is frozen."""
    connection.settings_dict["OPTIONS"] |= {
        "postgresql": {"assume_role": connection.settings_dict["USER"]},
        "mysql": {"isolation_level": "serializable"},
    }[connection.vendor]
    relay.falls_silent_after = (b"'\0", b"SERIALIZABLE")
    with timing_out():
        resolve(store)


@pytest.mark.only_on("postgresql")
def test_an_unanswered_commit_has_an_unknown_outcome_and_is_not_repeated(store, relay):
    relay.falls_silent_after = b"COMMIT\0"
    with timing_out(outcome_unknown=True):
        acquire(store)
    relay.falls_silent_after = None
    assert store.max_fencing_token() == 1


@pytest.mark.parametrize("saves_again", [False, True])
def test_fenced_times_out_on_a_silent_server(store, relay, saves_again):
    def write():
        with store.fenced("a", fencing_token=1):
            save(store, 1)
            relay.silence_open_connections()
            if saves_again:
                save(store, 2)

    with timing_out(outcome_unknown=not saves_again):
        write()
    assert store.load_session_snapshot("s") is None


@needs_pool
@pytest.mark.parametrize("checks_health", [False, True])
def test_djangos_pool_recovers_from_silent_connections(store, checks_health):
    def answers():
        try:
            return resolve(store)
        except Unavailable:
            return None

    bind(store)
    with through_relay({"pool": {"min_size": 2}}, CONN_HEALTH_CHECKS=checks_health) as relay:
        assert resolve(store)
        connection.pool.wait()
        relay.silence_open_connections()
        with timing_out():
            resolve(store)
        eventually(answers)


def test_the_apis_own_queries_time_out_on_a_silent_server(store, relay):
    api = Caller(AccessGrantFactory(level="read").user)
    relay.silence_open_connections()
    assert [api.get("records/").status_code for _ in range(2)] == [503, 200]


def slowly(execute, sql, *arguments):
    if sql.startswith("SELECT") and "continuity_fence" in sql:
        scalar(f"SELECT {'pg_sleep' if connection.vendor == 'postgresql' else 'SLEEP'}(1.2)")
    return execute(sql, *arguments)


def test_call_timeout_does_not_apply_to_the_callers_transaction(store):
    with connection.execute_wrapper(slowly):
        with timing_out():
            store.max_fencing_token()
        with transaction.atomic():
            assert store.max_fencing_token() == 0
    with store.fenced("a", fencing_token=1):
        time.sleep(TIMEOUT + 0.2)
        save(store)
    assert store.load_session_snapshot("s")


def test_call_timeout_does_not_apply_to_a_wait_or_an_idle_connection(store):
    acquire(store, ttl=TIMEOUT + 0.5)
    driver = connection.connection
    with store.hold("a", wait=30) as agent:
        assert agent.fencing_token == 2
    assert connection.connection is driver


def test_call_timeout_does_not_apply_to_a_commands_long_read(store):
    with connection.execute_wrapper(slowly):
        call_command("continuity_verify", stdout=(out := StringIO()))
    assert "0 identities" in out.getvalue()
