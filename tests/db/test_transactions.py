"""fenced(), and how the store's writes behave inside a caller's transaction."""

from contextlib import suppress

import pytest
from django.contrib.auth.models import Group
from django.db import Error, IntegrityError, connection, transaction

from continuity.db.transactions import Database
from continuity.errors import (
    BindingMismatch,
    LeaseHeld,
    StaleCheckpointVersion,
    StaleFencingToken,
    Unavailable,
)
from continuity.models import Fence
from continuity.store import ContinuityStore
from tests.support.calls import acquire, bind, fence, nothing_changes, refused, resolve, save
from tests.support.concurrency import in_background, in_threads
from tests.support.databases import kill_this_connection, open_transaction_that, scalar

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]


def test_fenced_commits_the_hosts_writes_and_the_token(store):
    with store.fenced("a", fencing_token=4) as alias:
        Group.objects.using(alias).create(name="written")
        save(store, token=4)
    assert (alias, fence(), Group.objects.get().name) == ("default", 4, "written")


@pytest.mark.parametrize(
    ("token", "error"), [(None, StaleFencingToken), (0, StaleFencingToken), (2, LeaseHeld)]
)
def test_the_body_of_a_refused_fenced_block_never_runs(store, token, error):
    acquire(store)
    with refused(error), store.fenced("a", fencing_token=token):
        pytest.fail("ran without the fence")


def test_fenced_needs_no_token_for_an_identity_that_was_never_leased(store):
    bind(store, token=5)
    with store.fenced("a"):
        Group.objects.create(name="written")
    assert (fence(), Group.objects.count()) == (5, 1)


def test_an_error_in_a_fenced_block_propagates_and_rolls_everything_back(store):
    def write_twice():
        with store.fenced("a", fencing_token=4):
            Group.objects.create(name="twice")
            Group.objects.create(name="twice")

    with nothing_changes(), pytest.raises(IntegrityError):
        write_twice()
    assert not Group.objects.exists()


def swallow_an_orm_error():
    Group.objects.create(name="twice")
    with suppress(IntegrityError):
        Group.objects.create(name="twice")


def lose_the_transaction():
    """As a deadlock does on MySQL, or any failed statement on PostgreSQL, unknown to Django."""
    with suppress(Error):
        scalar("SELECT 1 / 0" if connection.vendor == "postgresql" else "ROLLBACK")


@pytest.mark.parametrize("abort", [swallow_an_orm_error, lose_the_transaction])
def test_a_fenced_block_that_cannot_commit_does_not_end_as_if_it_had(store, abort):
    def save_and_carry_on():
        with store.fenced("a", fencing_token=1):
            save(store)
            abort()

    with nothing_changes(), pytest.raises(transaction.TransactionManagementError, match="fenced"):
        save_and_carry_on()


def test_the_hosts_own_mistake_is_not_reported_as_an_outage(store):
    with pytest.raises(Error, match="mistyped"), store.fenced("a"):
        scalar("SELECT mistyped FROM auth_group")


@pytest.mark.only_on("postgresql", "mysql")
def test_a_failing_commit_hook_is_not_reported_as_a_write_that_did_not_happen(store):
    def lose_the_connection():
        kill_this_connection()
        Group.objects.count()

    def save_with_a_hook():
        with store.fenced("a", fencing_token=1):
            save(store)
            transaction.on_commit(lose_the_connection)

    with pytest.raises(Error):
        save_with_a_hook()
    assert store.load_session_snapshot("s").data == b"state"


def test_an_agent_returns_to_its_session_when_its_reset_is_rolled_back(store):
    with store.hold("a") as agent:
        agent.save(b"memory")
        with transaction.atomic():
            agent.reset()
            agent.save(b"undone")
            transaction.set_rollback(True)
        assert agent.load() == b"memory"
        assert (agent.save(b"more").generation, agent.record.checkpoint_version) == (0, 2)


@pytest.mark.parametrize("known", [True, False])
def test_nobody_takes_over_during_a_fenced_block(store, configure, known):
    configure(LOCK_TIMEOUT=0.2)
    if known:
        bind(store)
    with store.fenced("a"), pytest.raises(Unavailable):
        in_threads(1, lambda _: acquire(store))
    assert acquire(store)


def test_writes_are_undone_with_the_callers_transaction(store):
    with nothing_changes(), transaction.atomic():
        bind(store, token=3)
        save(store, token=3)
        assert resolve(store).checkpoint_version == 1
        transaction.set_rollback(True)


def test_a_refusal_does_not_roll_back_the_callers_transaction(store):
    with transaction.atomic():
        save(store, 2)
        with pytest.raises(StaleCheckpointVersion):
            save(store, 1, token=9)
        Group.objects.create(name="afterwards")
    assert (fence(), Group.objects.count()) == (1, 1)


@pytest.mark.only_on("mysql")
def test_a_joined_write_is_not_misled_by_the_callers_old_snapshot(store):
    with transaction.atomic():
        scalar("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert resolve(store) is None
        with in_background(lambda: bind(store, session_id="bound-meanwhile")):
            pass
        # Newer MariaDB refuses to lock a row that is newer than the snapshot.
        with pytest.raises((BindingMismatch, Unavailable)):
            save(store)


@pytest.mark.parametrize("enter", [acquire, lambda store: store.hold("a").__enter__()])
def test_acquiring_refuses_to_join_a_transaction(store, enter):
    with transaction.atomic(), pytest.raises(RuntimeError, match="non_atomic_requests"):
        enter(store)


def test_acquiring_refuses_to_join_a_manual_transaction(store):
    transaction.set_autocommit(False)
    try:
        with pytest.raises(RuntimeError, match="non_atomic_requests"):
            acquire(store)
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)


@pytest.mark.django_db
def test_holding_works_inside_a_hosts_testcase():
    with ContinuityStore().hold("a") as agent:
        agent.save(b"state")
        assert agent.load() == b"state"


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("server_side_binding", [False, True])
def test_the_stores_settings_apply_from_its_first_statement_and_no_longer(
    store, configure, monkeypatch, server_side_binding
):
    configure(LOCK_TIMEOUT=7, STALL_TIMEOUT=9)
    names = ("transaction_isolation", "lock_timeout", "idle_in_transaction_session_timeout")
    asked = "SELECT ARRAY[" + ", ".join(f"current_setting('{name}')" for name in names) + "]"
    hosts = {"options": "-c default_transaction_isolation=serializable"}
    hosts["server_side_binding"] = server_side_binding
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", hosts)
    connection.close()
    try:
        assert Database("default").write(lambda _: scalar(asked)) == ["read committed", "7s", "9s"]
        assert scalar(asked) == ["serializable", "0", "0"]
    finally:
        connection.close()


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize(("identity", "expected"), [("being created", None), ("free", "inserted")])
def test_a_brief_wait_bounds_an_insert_but_no_later_statement(store, configure, identity, expected):
    def write(txn):
        def insert():
            txn.dialect.insert_missing(Fence, ["identity"], [[identity]])
            return "inserted"

        return txn.giving_up_after(0.5, insert), scalar("SELECT @@innodb_lock_wait_timeout")

    configure(LOCK_TIMEOUT=600)
    with open_transaction_that(lambda: Fence.objects.create(identity="being created")):
        assert Database("default").write(write) == (expected, 600)
