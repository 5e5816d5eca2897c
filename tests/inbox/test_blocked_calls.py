"""A call that blocks in the threads for async calls holds up no other call."""

import asyncio
import threading
from functools import partial

import pytest

from continuity.concurrency import thread_pool
from continuity.concurrency.thread_pool import Job, ThreadPool
from continuity.protocol.calls import release_quietly
from continuity.store.threads import ASYNC_THREADS
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import fence_locked

pytestmark = pytest.mark.by_version


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


def threads_named(name):
    return sum(each.name == name for each in threading.enumerate())


@pytest.mark.only_on("postgresql", "mysql")
def test_async_calls_that_wait_for_a_lock_do_not_stall_another_call(store, configure, monkeypatch):
    def note_release(*arguments):
        release_quietly(*arguments)
        released.append(arguments)

    async def main():
        with_lock = partial(store.aio.acquire_leases, ["a"], "worker")
        blocked = [asyncio.create_task(with_lock()) for _ in range(ASYNC_THREADS + 1)]
        await asyncio.sleep(0)
        assert await asyncio.wait_for(store.aio.load_current("b"), LONGEST_WAIT / 4) is None
        return [each.done() for each in blocked]

    released = []
    monkeypatch.setattr("continuity.protocol.aio.release_quietly", note_release)
    configure(LOCK_TIMEOUT=LONGEST_WAIT / 2, CALL_TIMEOUT=LONGEST_WAIT)
    with store.hold("a"):
        pass
    with fence_locked():
        assert not any(asyncio.run(main()))
    # The cancelled calls go on once the lock is free, and must not outlive the test.
    eventually(lambda: len(released) == ASYNC_THREADS + 1)


def test_a_pool_grows_past_blocked_calls_up_to_its_bound_and_shrinks_again(gate, monkeypatch):
    class Keeper(thread_pool.ConnectionKeeper):
        def may_stay_idle(self, idle_since):
            return not has_ended.is_set()

    monkeypatch.setattr(thread_pool, "SLOW_AFTER", 0.02)
    monkeypatch.setattr(thread_pool, "IDLE_SECONDS", 0.05)
    begun, has_ended, pool = [], threading.Event(), ThreadPool(2, "growing", Keeper(), max_size=6)
    jobs = [pool.submit(lambda: begun.append(1) or gate.wait()) for _ in range(10)]
    eventually(lambda: len(begun) == 6)
    assert pool.submit(lambda: "urgent", urgent=True).result(LONGEST_WAIT) == "urgent"
    assert (jobs[-1].wait(0.2), len(begun)) == (False, 6)
    gate.set()
    eventually(lambda: len(begun) == 10 and threads_named("growing") == 3)
    has_ended.set()


def test_quick_calls_do_not_make_a_pool_grow(monkeypatch):
    monkeypatch.setattr(thread_pool, "SLOW_AFTER", LONGEST_WAIT / 10)
    pool = ThreadPool(2, "quick", max_size=6)
    jobs = [pool.submit(threading.current_thread) for _ in range(500)]
    assert len({job.result(LONGEST_WAIT) for job in jobs}) <= 2


def test_calls_behind_a_blocked_lane_keep_their_order_and_cost_others_nothing(gate, monkeypatch):
    class CountingJob(Job):
        def __getattribute__(self, name):
            reads.append(name == "lane")
            return super().__getattribute__(name)

    reads, order, pool = [], [], ThreadPool(2, "lanes")
    monkeypatch.setattr(thread_pool, "Job", CountingJob)
    pool.submit(lambda: order.append("first") or gate.wait(), "lane")
    eventually(lambda: order)
    behind = [pool.submit(partial(order.append, number), "lane") for number in range(500)]
    for _ in range(100):
        pool.submit(int).result(LONGEST_WAIT)
    pool.submit(partial(order.append, "urgent"), "lane", urgent=True)
    gate.set()
    behind[-1].result(LONGEST_WAIT)
    assert order == ["first", "urgent", *range(500)]
    assert sum(reads) < 20 * 600
