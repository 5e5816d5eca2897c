"""health/ on a database that answers, but would refuse a write."""

import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from continuity.db.dialects.mysql import MySQL
from tests.support.api import Caller
from tests.support.calls import bind
from tests.support.connecting import connecting_with
from tests.support.databases import fence_locked

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]


def health():
    return Caller().send("GET", "health/").status_code


def read_only_sessions():
    if connection.vendor == "sqlite":
        return connecting_with(NAME=f"file:{connection.settings_dict['NAME']}?mode=ro")
    if connection.vendor == "mysql":
        return connecting_with({"init_command": "SET SESSION TRANSACTION READ ONLY"})
    return connecting_with({"options": "-c default_transaction_read_only=on"})


def test_a_read_only_database_is_not_healthy(store):
    with read_only_sessions():
        assert store.load_session_snapshot("s") is None
        assert health() == 503
    assert health() == 200


def test_a_write_in_progress_does_not_make_the_database_unhealthy(store):
    bind(store)
    with fence_locked():
        assert health() == 200


@pytest.mark.only_on("mysql")
def test_read_only_counts_even_for_a_user_who_may_ignore_it(store, monkeypatch):
    """The server is shared with other tests, so this asks for a variable that is always on."""
    ask = MySQL._variable
    monkeypatch.setattr(
        MySQL, "_variable", lambda self, name: ask(self, name.replace("read_only", "autocommit"))
    )
    assert health() == 503


@pytest.mark.only_on("sqlite")
def test_sqlite_needs_a_directory_that_can_take_its_journal(store, tmp_path):
    (directory := tmp_path / "directory").mkdir()
    connection.ensure_connection()
    with closing(sqlite3.connect(directory / "db")) as copy:
        connection.connection.backup(copy)
    with connecting_with(NAME=str(directory / "db")):
        assert health() == 200
        # Permissions would not bind root.
        directory.rename(tmp_path / "gone")
        assert health() == 503
