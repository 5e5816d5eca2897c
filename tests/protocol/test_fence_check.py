"""The same check comes first in every write that presents a token."""

import pytest

from continuity.errors import InvalidRequest, LeaseHeld, StaleFencingToken
from continuity.types import revision_of
from tests.support.calls import acquire, bind, delete_snapshot, expire, fence, refused, save

pytestmark = pytest.mark.by_database

WRITES = {
    "upsert": lambda store, token: bind(store, token),
    "save": lambda store, token: save(store, 2, token=token),
    "delete record": lambda store, token: store.delete_continuity_record("a", fencing_token=token),
    "delete snapshot": lambda store, token: delete_snapshot(store, revision_of(b"state"), token),
}


@pytest.fixture(params=WRITES)
def write(request, store):
    """Presents a token to an identity whose fence is 5."""
    bind(store, token=5)
    save(store, 1, token=5)
    return lambda token: WRITES[request.param](store, token)


def test_a_token_below_the_fence_is_stale(write):
    with refused(StaleFencingToken, identity="a", presented=4, current=5):
        write(4)


@pytest.mark.parametrize("token", [5, 9, 2**52])
def test_an_admitted_token_becomes_the_fence(write, token):
    write(token)
    assert fence() == token


def test_a_live_lease_admits_only_its_own_token(store, write):
    acquire(store)
    with refused(StaleFencingToken, presented=5, current=6):
        write(5)
    with refused(LeaseHeld, identity="a", holder="worker") as caught:
        write(7)
    assert 0 < caught.value.expires_in_ms <= 30_000
    write(6)
    assert [lease.live for lease in store.list_leases()] == [True]


def test_an_expired_holder_can_write_until_somebody_takes_over(store, write):
    acquire(store)
    expire()
    write(6)
    assert [lease.live for lease in store.list_leases()] == [False]


def test_a_higher_token_ends_an_expired_lease(store, write):
    acquire(store)
    expire()
    write(7)
    assert list(store.list_leases()) == []


def test_a_token_that_would_exhaust_the_range_of_tokens_is_refused(write):
    with refused(InvalidRequest) as caught:
        write(2**52 + 1)
    assert list(caught.value.fields) == ["fencing_token"]


def test_acquiring_goes_on_above_the_highest_token_that_may_be_presented(store):
    bind(store, token=2**52)
    token = acquire(store).fencing_token
    assert save(store, token=token).fencing_token == 2**52 + 1


def test_token_zero_is_admitted_by_a_new_identity(store):
    assert save(store, token=0).fencing_token == 0


def test_the_token_is_checked_before_the_binding_and_the_version(store):
    bind(store, token=5, checkpoint_version=3)
    with refused(StaleFencingToken):
        save(store, 1, token=1, session="other", generation=9)


def test_the_high_water_mark_is_the_highest_fence_and_never_falls(store):
    assert store.max_fencing_token() == 0
    bind(store, token=15)
    save(store, token=7, identity="b", session="t")
    store.delete_continuity_record("a", fencing_token=15)
    assert store.max_fencing_token() == 15
