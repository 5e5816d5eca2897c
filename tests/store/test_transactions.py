"""fenced(), and how the store's writes behave inside a caller's transaction."""

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction

from continuity.errors import (
    BindingMismatch,
    LeaseHeld,
    StaleCheckpointVersion,
    StaleFencingToken,
    Unavailable,
)
from continuity.store import ContinuityStore
from tests.support.calls import acquire, bind, fence, nothing_changes, refused, resolve, save
from tests.support.concurrency import in_background, in_threads
from tests.support.databases import scalar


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


def test_an_error_in_the_body_comes_out_as_it_is_and_undoes_everything(store):
    def write_twice():
        with store.fenced("a", fencing_token=4):
            Group.objects.create(name="twice")
            Group.objects.create(name="twice")

    with nothing_changes(), pytest.raises(IntegrityError):
        write_twice()
    assert not Group.objects.exists()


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


def test_a_refusal_undoes_only_itself(store):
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


def test_acquiring_refuses_manual_transactions_too(store):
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
