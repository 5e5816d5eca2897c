import time

import pytest

from continuity.errors import StaleFencingToken
from continuity.types import Busy, LeaseGrant
from tests.support.calls import (
    acquire,
    bind,
    expire,
    fence,
    nothing_changes,
    refused,
    renew,
    save,
    seconds_left,
)
from tests.support.databases import fence_locked

pytestmark = [
    pytest.mark.by_database,
    pytest.mark.by_version,
    pytest.mark.on_lowest,
    pytest.mark.by_orm,
]


def test_the_first_grant_has_token_one_and_the_default_ttl(store):
    assert acquire(store) == LeaseGrant("a", 1, "worker", 30_000)
    assert fence() == 1


def test_the_default_ttl_is_a_setting(store_with):
    assert acquire(store_with(LEASE_TTL=120)).ttl_ms == 120_000


def test_a_live_lease_of_another_holder_is_busy(store):
    acquire(store, ttl=600)
    with nothing_changes():
        busy = acquire(store, holder="rival")
    assert isinstance(busy, Busy)
    assert not busy
    assert (busy.identity, busy.holder) == ("a", "worker")
    assert 540_000 < busy.expires_in_ms <= 600_000


@pytest.mark.parametrize("rival", ["Worker", "worker ", "wörker"])
def test_holders_compare_exactly(store, rival):
    acquire(store)
    assert not acquire(store, holder=rival)
    assert list(store.list_leases(holder=rival)) == []


def test_the_same_holder_gets_a_new_token_and_loses_the_old_one(store):
    first = acquire(store)
    assert acquire(store).fencing_token == 2
    assert renew(store, first) is None


def test_a_lease_expires_by_itself(store):
    acquire(store, ttl=0.1)
    time.sleep(0.15)
    assert acquire(store, holder="rival").fencing_token == 2


def test_a_takeover_invalidates_the_old_token_before_the_new_holder_writes(store):
    acquire(store)
    expire()
    acquire(store, holder="rival")
    with refused(StaleFencingToken, identity="a", presented=1, current=2):
        save(store, token=1)


def test_a_batch_answers_for_each_identity_and_counts_a_repeat_once(store):
    acquire(store, "b", "rival")
    results = store.acquire_leases(["c", "b", "a", "c"], "worker")
    assert list(results) == ["c", "b", "a"]
    assert [bool(result) for result in results.values()] == [True, False, True]
    assert (fence("a"), fence("b"), fence("c")) == (1, 1, 1)


def test_empty_batches_are_fine(store):
    assert store.acquire_leases([], "worker") == store.renew_leases([]) == {}
    assert store.resolve_many([]) == {}
    assert store.release_leases([]) is None


def test_renewing_keeps_the_token_and_defaults_to_the_leases_own_ttl(store):
    grants = [acquire(store, "a", ttl=100), acquire(store, "b", ttl=900)]
    expire("a")
    expire("b")
    assert store.renew_leases(grants) == {"a": grants[0], "b": grants[1]}
    assert 40 < seconds_left(store, "a") <= 100
    assert 840 < seconds_left(store, "b") <= 900


def test_a_renewals_ttl_becomes_the_leases_own(store):
    grant = acquire(store, ttl=10)
    assert renew(store, grant, ttl=500).ttl_ms == 500_000
    assert renew(store, grant).ttl_ms == 500_000


def test_repeated_renewals_do_not_extend_a_lease_beyond_one_ttl(store):
    grant = acquire(store, ttl=10)
    for _ in range(5):
        renew(store, grant, ttl=10)
    assert 0 < seconds_left(store) <= 10


def test_a_renewal_succeeds_if_any_of_its_tokens_does(store):
    old, new = acquire(store), acquire(store)
    assert store.renew_leases([old, new, old]) == {"a": new}


def test_lock_wait_makes_no_difference_to_a_renewal_when_no_row_is_locked(store):
    live, ended = acquire(store, "a"), acquire(store, "b")
    store.release_leases([ended])
    unknown = LeaseGrant("c", 1, "worker", 1000)
    assert store.renew_leases([live, ended, unknown], lock_wait=0) == {
        "a": live,
        "b": None,
        "c": None,
    }
    assert renew(store, live, lock_wait=0) == live


@pytest.mark.only_on("postgresql", "mysql")
def test_a_renewal_can_skip_a_locked_identity(store):
    stuck, free = acquire(store, "a"), acquire(store, "b")
    expire("b")
    with fence_locked("a"):
        assert store.renew_leases([stuck, free], lock_wait=0) == {"b": free}
        assert store.renew_leases([stuck, free], lock_wait=0.1) == {"b": free}
        assert renew(store, LeaseGrant("a", 0, "earlier", 1000), lock_wait=0) is None
    assert seconds_left(store, "b") > 0
    with fence_locked("a", seconds=0.3):
        assert renew(store, stuck, lock_wait=5) == stuck


def test_a_grant_can_be_named_by_identity_and_token(store):
    grant = acquire(store)
    assert store.renew_leases([{"identity": "a", "fencing_token": 1}]) == {"a": grant}


@pytest.mark.parametrize("ending", ["release", "takeover", "revoke", "higher token"])
def test_a_lease_that_no_longer_stands_is_lost(store, ending):
    grant = acquire(store)
    expire()
    {
        "release": lambda: store.release_leases([grant]),
        "takeover": lambda: acquire(store, holder="rival"),
        "revoke": lambda: store.revoke_lease("a", fencing_token=1),
        "higher token": lambda: save(store, token=9),
    }[ending]()
    with nothing_changes():
        assert renew(store, grant) is None
        store.release_leases([grant])
        assert store.revoke_lease("a", fencing_token=1) is False


@pytest.mark.parametrize("known", [True, False])
def test_a_token_that_was_never_granted_renews_releases_and_revokes_nothing(store, known):
    if known:
        bind(store, token=1)
    grant = LeaseGrant("a", 1, "worker", 1000)
    with nothing_changes():
        assert renew(store, grant) is None
        store.release_leases([grant])
        assert store.revoke_lease("a", fencing_token=1) is False


def test_releasing_frees_the_identity_and_keeps_the_fence(store):
    store.release_leases([acquire(store)])
    assert fence() == 1
    assert acquire(store, holder="rival").fencing_token == 2


def test_revoking_raises_the_fence_and_frees_the_identity(store):
    acquire(store)
    assert store.revoke_lease("a", fencing_token=1) is True
    assert list(store.list_leases()) == []
    with refused(StaleFencingToken, presented=1, current=2):
        save(store, token=1)
    assert acquire(store, holder="rival").fencing_token == 3
