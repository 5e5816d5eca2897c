"""Engines and clusters that void the promise, or are not tested."""

from contextlib import ExitStack
from io import StringIO

import pytest
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.db import connection, transaction

from tests.support.databases import product, scalar
from tests.support.postgresql import connecting_to, own_servers

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]

on_postgresql = pytest.mark.only_on("postgresql")


def reported(deploy=True, **options):
    found = run_checks(tags=["continuity"], include_deployment_checks=deploy, **options)
    assert all(each.hint for each in found)
    # The servers of these tests may be tuned for speed.
    texts = (f"{each.id} {each.msg}" for each in found if each.id != "continuity.W101")
    return list(dict.fromkeys(texts))


def test_a_single_server_passes_the_topology_check(transactional_db):
    assert reported(deploy=False, databases=["default"]) == []


@on_postgresql
@pytest.mark.parametrize(
    ("version", "name"),
    [
        ("CockroachDB CCL v24.3.0 (x86_64-pc-linux-gnu)", "CockroachDB"),
        ("PostgreSQL 15.2-YB-2.25.0.0-b0 on x86_64-pc-linux-gnu", "YugabyteDB"),
        ("CrateDB 5.9", "CrateDB 5.9"),
    ],
)
def test_another_engine_behind_djangos_backend_is_reported_as_untested(
    transactional_db, version, name
):
    with transaction.atomic():
        scalar(f"CREATE FUNCTION public.version() RETURNS text LANGUAGE sql RETURN '{version}'")
        scalar("SET LOCAL search_path = public, pg_catalog")
        [message] = reported()
        assert reported(deploy=False, databases=["default"]) == [message]
        transaction.set_rollback(True)
    assert message.startswith("continuity.W106")
    assert message.endswith(f"it is {name}.")


@pytest.fixture(scope="module")
def replicating():
    with own_servers() as servers:
        primary = servers.migrated_primary()
        primary.sql("CREATE USER unprivileged")
        primary.sql("CREATE PUBLICATION fences FOR TABLE continuity_fence")
        standby, subscriber = (servers.standby_of(primary, name) for name in ("db2", "reports"))
        (subscriber.directory / "standby.signal").unlink()
        standby.start()
        subscriber.start()
        subscriber.sql(f"CREATE SUBSCRIPTION reports CONNECTION '{primary.url}' PUBLICATION fences")
        primary.await_replication_to("db2")
        primary.await_replication_to("reports")
        yield primary, subscriber


@pytest.mark.slow
@on_postgresql
@pytest.mark.parametrize(
    ("names", "causes"),
    [
        ("db1, db2", []),
        ('ANY 1 (db2, "Reports")', ["'reports' cannot be promoted"]),
        ("*", ["has '*'", "'reports' cannot be promoted"]),
    ],
)
def test_a_synchronous_standby_must_be_promotable(transactional_db, replicating, names, causes):
    primary, _ = replicating
    primary.configure(synchronous_standby_names=names)
    with connecting_to(primary, user="unprivileged"):
        for message, cause in zip(reported(), causes, strict=True):
            assert message.startswith("continuity.W104")
            assert cause in message


@pytest.mark.slow
@on_postgresql
@pytest.mark.parametrize(
    ("sessions", "is_old"),
    [(["Patroni", "Patroni heartbeat"], False), (["Patroni ctl"], False), (["Patroni"], True)],
)
def test_an_old_patroni_is_known_by_its_sessions(transactional_db, replicating, sessions, is_old):
    primary, _ = replicating
    primary.configure(synchronous_standby_names="db2")
    with ExitStack() as stack:
        for name in sessions:
            session = stack.enter_context(primary.cursor())
            session.execute(f"SET application_name = '{name}'")
            # A closed session stays listed for a moment, and the next case would see it.
            stack.callback(session.execute, "RESET application_name")
        stack.enter_context(connecting_to(primary, user="unprivileged"))
        messages = reported(deploy=False, databases=["default"])
    assert [each.split()[0] for each in messages] == ["continuity.W106"] * is_old
    assert all("Patroni older than 3.2" in each for each in messages)


@pytest.mark.slow
@on_postgresql
def test_a_subscriber_to_the_stores_tables_is_refused(transactional_db, replicating):
    with (
        connecting_to(replicating[1], user="unprivileged"),
        pytest.raises(SystemCheckError, match=r"E101.*subscription writes to continuity_fence"),
    ):
        call_command("check", database=["default"], stdout=StringIO())


@pytest.mark.only_on("mysql")
def test_a_mysql_group_may_have_only_one_primary(store):
    if product() != "mysql":
        pytest.skip("only MySQL has group replication: make test-mysql ARGS=tests/checks")
    scalar("INSTALL PLUGIN group_replication SONAME 'group_replication.so'")
    try:
        scalar("SET GLOBAL group_replication_group_name = UUID()")
        connection.close()
        assert [each.split()[0] for each in reported()] == ["continuity.W106"]
        assert store.max_fencing_token() == 0
        scalar("SET GLOBAL group_replication_single_primary_mode = OFF")
        assert [each.split()[0] for each in reported()] == ["continuity.E101"]
        with pytest.raises(ImproperlyConfigured, match="several primaries"):
            store.max_fencing_token()
    finally:
        scalar("UNINSTALL PLUGIN group_replication")
        connection.close()
