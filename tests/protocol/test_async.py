import asyncio
import inspect
import time

import pytest

from continuity.errors import InvalidRequest, LeaseHeld, StaleFencingToken
from continuity.holding.facade import Facade
from tests.factories import RecordFactory
from tests.support.calls import acquire, bind, fence, fill, refused
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import events_locked, fence_locked

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


def test_aio_has_every_shared_call_with_the_same_arguments(store):
    names = [name for name in dir(Facade) if not name.startswith("_") and name != "aio"]
    assert len(names) == 21
    for name in names:
        sync, twin = getattr(store, name), getattr(store.aio, name)
        assert inspect.signature(twin).parameters == inspect.signature(sync).parameters


def test_the_calls_work_as_coroutines(store):
    async def main(aio):
        grant = (await aio.acquire_leases(["a"], "worker"))["a"]
        assert await aio.renew_leases([grant]) == {"a": grant}
        record = await aio.upsert_continuity_record(RecordFactory(), fencing_token=1)
        assert await aio.resolve_many(["a"]) == {"a": record}
        at = {"generation": 0, "checkpoint_version": 1}
        info = await aio.save_session_snapshot("a", "s", b"state", **at, fencing_token=1)
        assert (await aio.load_session_snapshot("s")).data == b"state"
        assert await aio.list_snapshots(identity="a") == [info]
        assert [lease.holder async for lease in aio.list_leases()] == ["worker"]
        assert await aio.revoke_lease("a", fencing_token=1)
        await aio.release_leases([grant])
        delete = aio.delete_session_snapshot_if_current_revision
        with pytest.raises(StaleFencingToken):
            await delete("s", info.revision, fencing_token=1)
        await aio.delete_continuity_record("a", fencing_token=2)
        return await aio.max_fencing_token(), await aio.list_records()

    assert asyncio.run(main(store.aio)) == (2, [])


def test_a_long_async_list_is_complete(store):
    async def main():
        return [record.identity async for record in store.aio.list_records()]

    keys = fill(1200)
    assert asyncio.run(main()) == keys
    assert len(asyncio.run(store.aio.list_records())) == len(keys)


def test_an_async_hold_saves_resumes_and_resets(store):
    async def main():
        async with store.hold("a") as agent:
            assert await agent.aload() is None
            await agent.asave(b"one")
        with pytest.raises(InvalidRequest, match="has ended"):
            await agent.asave(b"late")
        async with store.hold("a") as agent:
            assert await agent.aload() == b"one"
            assert (await agent.areset()).generation == 1
            assert await agent.aload() is None

    asyncio.run(main())
    assert list(store.list_leases()) == []


def test_a_contended_async_hold_raises_or_waits(store):
    async def enter(**options):
        async with store.hold("a", **options) as agent:
            return agent.fencing_token

    acquire(store)
    with refused(LeaseHeld):
        asyncio.run(enter(wait=0.1))
    acquire(store, ttl=0.3)
    assert asyncio.run(enter(wait=LONGEST_WAIT)) == 3


def test_saves_land_in_the_order_of_their_calls(store):
    async def main():
        async with store.hold("a") as agent:
            infos = await asyncio.gather(*(agent.asave(b"%d" % n) for n in range(1, 21)))
            return [info.checkpoint_version for info in infos], await agent.aload()

    assert asyncio.run(main()) == (list(range(1, 21)), b"20")


def test_a_cancelled_save_cannot_land_after_a_later_one(store):
    async def main():
        async with store.hold("a") as agent:
            with fence_locked():
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(agent.asave(b"cancelled"), 0.2)
                later = asyncio.create_task(agent.asave(b"acknowledged"))
            await later
            return await agent.aload()

    assert asyncio.run(main()) == b"acknowledged"


def test_the_loop_runs_while_a_hold_waits_for_a_lock(store):
    async def enter():
        async with store.hold("a") as agent:
            return agent.fencing_token

    async def main():
        # Only this loop frees the lock, so a hold that blocked it would time out.
        with fence_locked():
            entering = asyncio.create_task(enter())
            await asyncio.sleep(0.3)
        return await entering

    bind(store)
    assert asyncio.run(main()) == 2


def test_renewal_goes_on_while_the_loop_is_blocked(store):
    async def main():
        async with store.hold("a", ttl=1.5) as agent:
            time.sleep(2)
            assert not agent.lost.is_set()
            assert not (await store.aio.acquire_leases(["a"], "rival"))["a"]

    asyncio.run(main())


@pytest.mark.parametrize("times", [1, 2])
def test_a_cancelled_task_releases_its_lease(store, times):
    async def work(entered):
        async with store.hold("a", ttl=3600):
            entered.set()
            await asyncio.sleep(LONGEST_WAIT)

    async def main():
        entered = asyncio.Event()
        task = asyncio.create_task(work(entered))
        await entered.wait()
        for _ in range(times):
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    eventually(lambda: not list(store.list_leases()))


@pytest.mark.parametrize(
    "take",
    [
        lambda store: store.hold("a", ttl=3600).__aenter__(),
        lambda store: store.aio.acquire_leases(["a"], "worker", ttl=3600),
    ],
    ids=["hold", "acquire_leases"],
)
def test_a_task_cancelled_while_acquiring_releases_what_it_gets(store, take):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(take(store), 0.3)

    bind(store)
    with events_locked():
        asyncio.run(main())
    eventually(lambda: fence() == 2 and not list(store.list_leases()))
