"""load_current() and watch()."""

import asyncio
import time
from functools import partial

import pytest

from continuity.errors import InvalidRequest
from continuity.store.backend import StoreBackend
from continuity.store.maintenance import interventions
from tests.support.calls import (
    AWKWARD_KEYS,
    as_an_operator_sees,
    bind,
    delete_snapshot,
    refused,
    save,
)
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.waiting import somebody_is_waiting

pytestmark = pytest.mark.by_database


def test_load_current_follows_the_record(store):
    save(store, data=b"saved without a record")
    assert store.load_current("a") is None
    bind(store)
    assert store.load_current("a") == store.load_session_snapshot("s")
    bind(store, session_id="new", generation=1)
    assert store.load_current("a") is None
    save(store, session="new", generation=1, data=b"")
    assert asyncio.run(store.aio.load_current("a")).data == b""
    assert store.load_current("never-used") is None


@pytest.mark.parametrize("key", AWKWARD_KEYS[2:6])
def test_any_identity_can_be_loaded_and_watched(store, key):
    bind(store, identity=key)
    states = store.watch(key, timeout=LONGEST_WAIT)
    assert next(states) is None
    save(store, identity=key)
    assert next(states) == store.load_current(key) == store.load_session_snapshot("s")


def test_a_watch_follows_an_identity_through_saves_reset_restore_and_delete(store):
    def after(change):
        with in_background(partial(next, states)) as state:
            eventually(lambda: somebody_is_waiting(store))
            change()
        return state.result() and state.result().data

    def intervene(kind, **fields):
        StoreBackend().run(kind("a", as_an_operator_sees(), **fields))

    states = store.watch("a", timeout=LONGEST_WAIT)
    assert next(states) is None
    assert after(lambda: (bind(store), save(store, data=b"one"))) == b"one"
    assert after(lambda: save(store, 2, data=b"one")) == b"one"
    info = store.load_current("a")
    assert after(lambda: delete_snapshot(store, info.revision, token=1)) is None
    assert after(lambda: save(store, 3, data=b"two")) == b"two"
    assert after(lambda: intervene(interventions.Restore, source=info, entry=2)) == b"one"
    assert after(lambda: intervene(interventions.Reset)) is None
    new = store.resolve_many(["a"])["a"].session_id
    assert after(lambda: save(store, session=new, generation=1, token=3, data=b"3")) == b"3"
    assert after(lambda: intervene(interventions.Delete)) is None


def test_a_slow_watcher_gets_the_last_state_even_after_its_timeout(store):
    bind(store)
    states = store.watch("a", timeout=1)
    assert next(states) is None
    for version in range(1, 4):
        save(store, version)
    time.sleep(1)
    assert [each.checkpoint_version for each in states] == [3]


@pytest.mark.parametrize("timeout", [0, 0.3])
def test_a_watch_ends_without_an_error_and_repeats_nothing(store, timeout):
    bind(store)
    save(store)
    assert list(store.watch("a", timeout=timeout)) == [store.load_current("a")]


def test_an_async_watch_sees_versions_in_order_up_to_the_last(store):
    async def main():
        seen = []
        async for state in store.aio.watch("a", timeout=LONGEST_WAIT):
            seen.append(state.checkpoint_version if state else 0)
            if not state:
                saving = asyncio.create_task(save_all())
            if seen[-1] == 30:
                await saving
                return seen
        return None

    async def save_all():
        for version in range(1, 31):
            await save(store.aio, version)

    bind(store)
    seen = asyncio.run(main())
    assert seen == sorted(set(seen))


def test_bad_arguments_are_refused_by_the_call_itself(store):
    for call in (store.load_current, store.watch, store.aio.watch):
        with refused(InvalidRequest, fields={"identity": ["must not contain whitespace or '/'"]}):
            call("a/b")
    for timeout in (-1, "1", float("nan")):
        with refused(InvalidRequest):
            store.watch("a", timeout=timeout)
