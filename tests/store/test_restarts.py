"""Each step runs in a new process, so only what reached the database carries over."""

import pytest

from continuity.errors import StaleFencingToken
from continuity.store import ContinuityStore
from tests.support.calls import acquire, bind, resolve, save
from tests.support.concurrency import in_processes

pytestmark = [
    pytest.mark.usefixtures("transactional_db"),
    pytest.mark.by_database,
    pytest.mark.slow,
]


class Restarting:
    """A store whose every call is made by a process that then exits."""

    def __getattr__(self, method):
        return lambda *args, **kwargs: in_processes(1, Call(method, args, kwargs))[0]


class Call:
    def __init__(self, *call):
        self.call = call

    def __call__(self, number):
        method, args, kwargs = self.call
        return getattr(ContinuityStore(), method)(*args, **kwargs)


store = Restarting()


def test_deleting_with_a_higher_token_removes_record_and_snapshot():
    bind(store, token=1)
    save(store, token=1)
    store.delete_continuity_record("a", fencing_token=2)
    assert resolve(store) is None
    assert store.load_session_snapshot("s") is None


def test_deleting_with_a_lower_token_leaves_the_record():
    record = bind(store, token=5)
    with pytest.raises(StaleFencingToken) as caught:
        store.delete_continuity_record("a", fencing_token=2)
    assert (caught.value.presented, caught.value.current) == (2, 5)
    assert resolve(store) == record


def test_the_high_water_mark_follows_records():
    assert store.max_fencing_token() == 0
    bind(store, token=1)
    save(store, token=1)
    bind(store, token=15)
    assert store.max_fencing_token() == 15


def test_the_high_water_mark_follows_a_lone_snapshot():
    save(store, token=7)
    assert store.max_fencing_token() == 7


def test_acquiring_continues_above_a_stored_token():
    bind(store, token=15)
    token = acquire(store).fencing_token
    assert token > 15
    bind(store, token=token)
    with pytest.raises(StaleFencingToken):
        bind(store, token=1)


def test_the_fence_outlives_lease_and_record():
    bind(store, token=14)
    store.release_leases([acquire(store)])
    store.delete_continuity_record("a", fencing_token=15)
    assert acquire(store).fencing_token == 16
