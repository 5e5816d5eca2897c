"""A database that refuses a query is told apart from one that is unreachable."""

from contextlib import contextmanager

import pytest

from continuity.errors import QueryFailed
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, error_of
from tests.support.calls import acquire, bind, save
from tests.support.databases import database_unreachable, scalar

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.on_lowest]

QUERY_FAILED = (500, "query_failed")
CALLS = {
    "write": ("continuity_fence", lambda api: api.save()),
    "read": ("continuity_sessionsnapshot", lambda api: api.get("snapshots/s/")),
    "list": ("continuity_auditevent", lambda api: api.get("events/")),
    "record": ("continuity_continuityrecord", lambda api: api.get("records/a/")),
    "grants": ("continuity_accessgrant", lambda api: api.get("fencing/")),
}


@contextmanager
def renamed(table, column=None):
    what, name = (f"COLUMN {column}", column) if column else ("", table)
    scalar(f"ALTER TABLE {table} RENAME {what} TO aside")
    try:
        yield
    finally:
        back = f"{table} RENAME COLUMN aside" if column else "aside RENAME"
        scalar(f"ALTER TABLE {back} TO {name}")


@pytest.fixture
def writer(transactional_db):
    return Caller(AccessGrantFactory().user)


@pytest.mark.parametrize("name", CALLS)
def test_a_missing_table_is_named(writer, name):
    table, call = CALLS[name]
    with renamed(table):
        reply = call(writer)
    assert error_of(reply) == QUERY_FAILED
    assert table in reply.json()["detail"]
    assert "Retry-After" not in reply


def test_a_missing_column_is_named_without_the_query(writer):
    with renamed("continuity_auditevent", "actor"):
        reply = writer.get("events/")
    assert error_of(reply) == QUERY_FAILED
    assert "actor" in reply.json()["detail"]
    assert "LINE" not in reply.json()["detail"]


def test_before_authentication_only_the_log_has_the_cause(writer, caplog):
    with renamed("authtoken_token"):
        reply = writer.get("records/")
    assert error_of(reply) == QUERY_FAILED
    assert "authtoken_token" not in reply.json()["detail"]
    assert "authtoken_token" in caplog.text


def test_a_database_that_is_unreachable_is_unavailable(writer):
    with database_unreachable():
        reply = writer.get("records/")
    assert (error_of(reply), reply["Retry-After"]) == ((503, "unavailable"), "1")


@pytest.mark.parametrize("call", [acquire, bind, save, lambda client: list(client.list_leases())])
def test_the_client_raises_a_failed_query_without_retrying(connect, proxy, call):
    with renamed("continuity_fence"), pytest.raises(QueryFailed, match="continuity_fence"):
        call(connect(proxy.port))
    assert len(proxy.requests) == 1
