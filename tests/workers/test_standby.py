"""A commit that waits for a synchronous standby is never cancelled, on servers of the test's own.

A cancelled one would be visible without being on the standby, and a failover would lose it.
"""

import signal
import threading
from contextlib import contextmanager

import pytest

from continuity.errors import StaleCheckpointVersion, Unavailable
from tests.support.calls import save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.connecting import connecting_with
from tests.support.databases import scalar
from tests.support.postgresql import own_servers

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_database, pytest.mark.slow]

WAITING = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture(scope="module")
def servers():
    with own_servers() as servers:
        primary = servers.migrated_primary()
        standby = servers.standby_of(primary, "standby")
        primary.configure(synchronous_standby_names="standby")
        yield primary, standby


@contextmanager
def timeout(configure):
    configure(CALL_TIMEOUT=1)
    with pytest.raises(Unavailable, check=lambda error: error.outcome_unknown):
        yield


@contextmanager
def control_c(configure):
    def press():
        eventually(lambda: scalar(WAITING))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # psycopg 2 lets Python handle the signal only when CALL_TIMEOUT has ended its wait.
    configure(CALL_TIMEOUT=5)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with in_background(press), pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("cut_short", [timeout, control_c])
def test_nothing_is_seen_or_acknowledged_before_the_standby_has_it(
    store, configure, servers, cut_short
):
    primary, standby = servers
    place = {"identity": cut_short.__name__, "session": cut_short.__name__}
    login = {"HOST": "127.0.0.1", "NAME": "postgres", "USER": "postgres"}
    configure(LOCK_TIMEOUT=0.3)
    with connecting_with(PORT=primary.port, **login):
        standby.start()
        eventually(
            lambda: scalar("SELECT COUNT(*) FROM pg_stat_replication WHERE sync_state = 'sync'")
        )
        save(store, 1, data=b"replicated", **place)
        standby.stop()
        with cut_short(configure):
            save(store, 2, data=b"waiting", **place)

        with pytest.raises(Unavailable, match="lock"):
            save(store, 2, data=b"waiting", **place)
        assert primary.sql(
            "SELECT checkpoint_version FROM continuity_sessionsnapshot "
            f"WHERE session_id = '{place['session']}'"
        ) == [(1,)]
        assert scalar(WAITING) == 1
        assert "canceling wait" not in (primary.directory / "log").read_text()

        standby.start()
        configure(LOCK_TIMEOUT=LONGEST_WAIT, CALL_TIMEOUT=LONGEST_WAIT)
        with pytest.raises(StaleCheckpointVersion):
            save(store, 2, data=b"waiting", **place)
    configure(AUTOMATIC_FAILOVER=False)
    with connecting_with(PORT=standby.port, **login):
        eventually(lambda: store.load_session_snapshot(place["session"]).data == b"waiting")
    standby.stop()
