"""Settings of a whole server are spoilt on the fault campaign's own: tests/faults/spoiling.py."""

import re
from contextlib import contextmanager

import pytest
from django.core.checks import run_checks
from django.db import connection

from tests.support.connecting import connecting_with
from tests.support.databases import database_unreachable, scalar
from tests.support.servers import ROOT, run_python

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]

on_sqlite = pytest.mark.only_on("sqlite")
on_postgresql = pytest.mark.only_on("postgresql")
on_mysql = pytest.mark.only_on("mysql")


def warnings():
    messages = run_checks(tags=["continuity"], include_deployment_checks=True)
    assert all(message.hint for message in messages)
    return {(message.id.removeprefix("continuity."), message.msg) for message in messages}


@contextmanager
def spoilt(sql, undo):
    scalar(sql)
    try:
        yield
    finally:
        if undo:
            scalar(undo)
        connection.close()


@pytest.mark.parametrize(
    ("sql", "undo", "expected", "named"),
    [
        pytest.param("PRAGMA synchronous = OFF", None, "W101", "is OFF", marks=on_sqlite),
        pytest.param("PRAGMA synchronous = NORMAL", None, "W101", "is NORMAL", marks=on_sqlite),
        pytest.param("PRAGMA journal_mode = MEMORY", None, "W102", "is MEMORY", marks=on_sqlite),
        pytest.param(
            "SET synchronous_commit = off", None, "W101", "commit is off", marks=on_postgresql
        ),
        pytest.param(
            "ALTER TABLE continuity_langgraph_part SET UNLOGGED",
            "ALTER TABLE continuity_langgraph_part SET LOGGED",
            "W103",
            "continuity_langgraph_part is unlogged",
            marks=on_postgresql,
        ),
        pytest.param(
            "ALTER TABLE continuity_floor ENGINE = MyISAM",
            "ALTER TABLE continuity_floor ENGINE = InnoDB",
            "W102",
            "continuity_floor uses MyISAM",
            marks=on_mysql,
        ),
        pytest.param("SET default_storage_engine = MyISAM", None, "W102", "create", marks=on_mysql),
    ],
)
def test_an_unsafe_database_setting_is_reported(transactional_db, sql, undo, expected, named):
    before = warnings()  # The server that the tests were given may be tuned for speed.
    with spoilt(sql, undo):
        [(check_id, message)] = warnings() - before
    assert check_id == expected
    assert named in message


@on_sqlite
@pytest.mark.parametrize(
    ("pragmas", "is_safe"),
    [
        ("synchronous = FULL", False),
        ("synchronous = FULL; PRAGMA journal_mode = WAL", True),
        ("synchronous = EXTRA", True),
    ],
)
def test_a_rollback_journal_needs_synchronous_extra(transactional_db, tmp_path, pragmas, is_safe):
    with connecting_with(NAME=str(tmp_path / "db")):
        assert warnings() == set()
        connection.connection.executescript(f"PRAGMA {pragmas}")
        assert [check_id for check_id, _ in warnings()] == ([] if is_safe else ["W101"])


@on_mysql
def test_a_server_without_a_binary_log_is_reported(transactional_db):
    named = [check_id for check_id, message in warnings() if "log_bin is off" in message]
    assert named == ([] if scalar("SELECT @@log_bin") else ["W101"])


def test_an_unreachable_database_fails_the_deployment_check(transactional_db):
    with database_unreachable():
        assert [check_id for check_id, _ in warnings()] == ["W105"]


@on_mysql
def test_an_unreachable_database_is_reported_by_the_database_check(transactional_db):
    with database_unreachable():
        messages = run_checks(tags=["continuity"], databases=["default"])
    assert [each.id for each in messages] == ["continuity.W105"]


def test_bad_settings_are_left_to_their_own_check(settings):
    settings.CONTINUITY = {"DATABASE": "missing"}
    assert [check_id for check_id, _ in warnings()] == ["E003"]


@pytest.mark.slow
@on_sqlite
@pytest.mark.parametrize(("options", "warned"), [(["--deploy"], True), ([], False)])
def test_only_the_deployment_check_warns_of_a_database_in_memory(options, warned):
    done = run_python("manage.py", "check", *options, DATABASE_URL="sqlite://:memory:")
    assert ("continuity.W103" in done.stderr) is warned


def test_every_warning_is_documented():
    def ids_in(path):
        return set(re.findall(r"continuity\.[EW]\d{3}", (ROOT / path).read_text()))

    in_code = ids_in("continuity/checks/durability.py") | ids_in("continuity/checks/versions.py")
    assert in_code == ids_in("docs/deployment.md") != set()
