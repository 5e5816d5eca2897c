"""How the store waits for SQLite's locks, and how it commits there."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from django.db import OperationalError, connection, transaction

from continuity.db.dialects import sqlite_locks
from continuity.errors import Unavailable
from continuity.models import Fence
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import save
from tests.support.concurrency import LONGEST_WAIT
from tests.support.connecting import connecting_with
from tests.support.databases import scalar

pytestmark = [
    pytest.mark.only_on("sqlite"),
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
]

OFF, EXTRA = 0, 3


@contextmanager
def rival(mode):
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute(f"BEGIN {mode}")
        yield other


@contextmanager
def locked_for_fifty_tries():
    def count(sql):
        if not sql.startswith("PRAGMA"):
            tries.append(sql)
        if len(tries) == 50:
            other.rollback()

    tries = []
    with rival("EXCLUSIVE") as other:
        connection.connection.set_trace_callback(count)
        try:
            yield
        finally:
            connection.close()


def save_in_a_transaction(store):
    with transaction.atomic():
        save(store, 2)


CALLS = {
    "read": lambda store: store.load_session_snapshot("s"),
    "write": lambda store: save(store, 2),
    "joined write": save_in_a_transaction,
}


@pytest.mark.parametrize(
    ("call", "options"),
    [*((call, {}) for call in CALLS), ("write", {"transaction_mode": "IMMEDIATE"})],
)
def test_a_waiter_keeps_polling_for_a_gap_between_other_writes(store, configure, call, options):
    configure(LOCK_TIMEOUT=LONGEST_WAIT)
    with connecting_with(options):
        save(store)
        with locked_for_fifty_tries():
            CALLS[call](store)
            assert scalar("PRAGMA busy_timeout") == 5000


def test_the_apis_login_polls_for_sqlites_lock(store, configure):
    configure(LOCK_TIMEOUT=LONGEST_WAIT)
    api = Caller(AccessGrantFactory(level="read").user)
    with locked_for_fifty_tries():
        assert api.get("records/").status_code == 200


def test_a_process_leaves_a_gap_after_a_slow_write(monkeypatch):
    slept = []
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_locks, "time", type("Clock", (), {"perf_counter": lambda: 10.0}))
        sqlite_locks.time.sleep = slept.append
        writers = sqlite_locks.Writers()
        writers.leave_gap()
        writers.note_unlocked(locked_at=9.0)
        writers.leave_gap()
    assert slept == [pytest.approx(sqlite_locks.LONGEST_GAP)]


def test_a_transaction_that_has_read_does_not_block_the_writer_that_it_waits_for(store, configure):
    configure(LOCK_TIMEOUT=3600)
    with transaction.atomic(), rival("IMMEDIATE"):
        Fence.objects.count()
        with pytest.raises(Unavailable, match="lock"):
            save(store)


@pytest.mark.parametrize("options", [{}, {"init_command": "PRAGMA synchronous = NORMAL"}])
@pytest.mark.parametrize("call", ["write", "joined write"])
def test_a_new_connection_commits_durably(store, call, options):
    with connecting_with(options):
        CALLS[call](store)
        assert scalar("PRAGMA synchronous") == EXTRA


def test_the_first_write_raises_synchronous_again_after_the_host_lowered_it(store):
    connection.close()
    scalar("PRAGMA synchronous = OFF")
    save(store)
    assert scalar("PRAGMA synchronous") == EXTRA


def test_a_connection_that_finds_the_file_locked_does_not_stay_open_at_a_lower_level(store):
    with connecting_with({"timeout": 0.01}):
        with rival("EXCLUSIVE"), pytest.raises(OperationalError, match="locked"):
            connection.ensure_connection()
        save_in_a_transaction(store)
        assert scalar("PRAGMA synchronous") == EXTRA


def test_a_database_without_the_store_keeps_its_synchronous_level(transactional_db, settings):
    class Elsewhere:
        def allow_migrate(self, db, app_label, **hints):
            return app_label != "continuity"

    settings.DATABASE_ROUTERS = [Elsewhere()]
    with connecting_with({"init_command": "PRAGMA synchronous = OFF"}):
        assert scalar("PRAGMA synchronous") == OFF
