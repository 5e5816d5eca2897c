"""One session object, shared by tasks and threads inside and outside `async with`."""

import asyncio
import itertools
import threading
from functools import partial

import pytest

from continuity.errors import InvalidRequest, LeaseHeld, StaleFencingToken, Unavailable
from tests.contrib.sessions import chat, revoke, said
from tests.contrib.tasks import in_a_loop, outside, until
from tests.support.concurrency import LONGEST_WAIT, in_threads
from tests.support.proxy import answer, drop_reply, drop_request, forward

TEXTS = [f"{n:02}" for n in range(8)]
SAVE = "PUT .*/snapshots/"


def texts_of(items):
    return sorted(item["content"] for item in items)


async def add_and_pop_in_parallel(sessions):
    turns = itertools.cycle(sessions)
    await asyncio.gather(*(next(turns).add_items(said(text)) for text in TEXTS))
    assert texts_of(await next(turns).get_items()) == TEXTS
    popped = await asyncio.gather(*(next(turns).pop_item() for _ in [*TEXTS, "one more"]))
    popped.remove(None)
    assert texts_of(popped) == TEXTS


async def every_call_raises(session, kind, match=None):
    add = partial(session.add_items, said("refused"))
    for call in (session.get_items, add, session.pop_item, session.clear_session):
        with pytest.raises(kind, match=match):
            await call()


@in_a_loop
async def test_parallel_changes_without_a_block_are_each_applied_once(backend):
    await add_and_pop_in_parallel([chat(backend), chat(backend)])


@in_a_loop
async def test_parallel_changes_inside_a_block_are_each_applied_once(backend):
    async with chat(backend) as session:
        await add_and_pop_in_parallel([session])
    assert await backend.aio.max_fencing_token() == 1


@in_a_loop
async def test_changes_on_one_object_keep_their_order_and_do_not_compete(store):
    session = chat(store, wait=0)
    await asyncio.gather(*(session.add_items(said(text)) for text in TEXTS))
    assert await session.get_items() == said(*TEXTS)


def test_threads_with_loops_of_their_own_share_a_session(store):
    session = chat(store)

    async def add_two(number):
        await asyncio.gather(*(session.add_items(said(text)) for text in TEXTS[number::4]))

    in_threads(4, lambda number: asyncio.run(add_two(number)))
    assert texts_of(asyncio.run(session.get_items())) == TEXTS


@in_a_loop
async def test_blocks_on_one_session_object_run_one_at_a_time(store):
    session = chat(store)

    async def count():
        async with session:
            await session.add_items(said(f"{len(await session.get_items()):02}"))

    await asyncio.gather(*(count() for _ in TEXTS))
    assert await session.get_items() == said(*TEXTS)


@in_a_loop
async def test_a_task_outside_the_block_may_read_but_not_write(backend):
    async with (session := chat(backend, wait=0)):
        await session.add_items(said("inside"))
        assert await outside(session.get_items()) == said("inside")
        with pytest.raises(LeaseHeld):
            await outside(session.pop_item())
        assert await session.get_items() == said("inside")


@in_a_loop
async def test_a_change_from_outside_waits_for_the_block(connect, proxy):
    async with (session := chat(connect(proxy.port))):
        waiting = outside(session.add_items(said("outside")))
        await until(lambda: proxy.count("waiting/poll"))
        await session.add_items(said("inside"))
    await waiting
    assert await session.get_items() == said("inside", "outside")


@in_a_loop
async def test_a_superseded_block_cannot_borrow_its_successors_hold(backend):
    session, entered, finish = chat(backend), asyncio.Event(), asyncio.Event()

    async def succeed():
        async with session:
            await session.add_items(said("before"))
            entered.set()
            await finish.wait()
            await session.add_items(said("after"))

    async with session:
        await revoke(backend)
        successor = outside(succeed())
        await entered.wait()
        await every_call_raises(session, StaleFencingToken)
    finish.set()
    await successor
    assert await session.get_items() == said("before", "after")


@pytest.mark.parametrize("first_call", ["get_items", "pop_item", "clear_session"])
@in_a_loop
async def test_a_lost_hold_is_not_taken_again_although_the_session_is_free(store, first_call):
    async with chat(store) as session:
        await revoke(store)
        with pytest.raises(StaleFencingToken) as caught:
            await getattr(session, first_call)()
        assert (caught.value.presented, caught.value.current) == (1, 2)
        await every_call_raises(session, StaleFencingToken)
    assert (await store.aio.max_fencing_token(), await store.aio.list_snapshots()) == (2, [])


@in_a_loop
async def test_a_hold_that_could_not_be_renewed_is_lost_even_without_a_successor(connect, proxy):
    async def read_for_ever():
        while await session.get_items() == []:
            await asyncio.sleep(0.1)

    async with chat(connect(proxy.port, retries=0), ttl=1) as session:
        proxy.on("renew", itertools.repeat(answer(502)))
        with pytest.raises(StaleFencingToken, match="was lost"):
            await read_for_ever()
        await every_call_raises(session, StaleFencingToken)
    assert proxy.count(SAVE) == 0


@in_a_loop
async def test_a_task_that_outlives_its_block_is_refused_until_it_takes_a_hold(store):
    async def straggle():
        await block_ended.wait()
        await every_call_raises(session, InvalidRequest, "has ended")
        async with session:
            await session.add_items(said("own hold"))

    block_ended = asyncio.Event()
    async with chat(store) as session:
        straggler = asyncio.create_task(straggle())
    block_ended.set()
    await straggler
    assert await session.get_items() == said("own hold")


@in_a_loop
async def test_a_task_that_was_handed_the_hold_cannot_go_on_after_the_block(store):
    async def straggle():
        await session.add_items(said("in time"))
        await block_ended.wait()
        await every_call_raises(session, InvalidRequest, "has ended")

    block_ended = asyncio.Event()
    async with chat(store) as session:
        straggler = outside(straggle())
        while not await session.get_items():
            pass
    block_ended.set()
    await straggler
    assert await session.get_items() == said("in time")


@in_a_loop
async def test_a_nested_block_is_refused_and_leaves_the_outer_one_whole(store):
    async with chat(store) as session:
        with pytest.raises(InvalidRequest, match="already inside"):
            await session.__aenter__()
        await session.add_items(said("a"))
    assert await session.get_items() == said("a")


@in_a_loop
async def test_a_block_that_another_task_leaves_is_released(store):
    session = await outside(chat(store).__aenter__())
    assert len(await store.aio.list_leases()) == 1
    await session.__aexit__(None, None, None)
    assert await store.aio.list_leases() == []


@in_a_loop
async def test_a_cancelled_change_finishes_first_and_releases_its_hold(connect, proxy, store):
    arrived, go_on = threading.Event(), threading.Event()

    def hold_back(proxy, request):
        arrived.set()
        go_on.wait(LONGEST_WAIT)
        return forward(proxy, request)

    proxy.on(SAVE, [hold_back])
    session = chat(connect(proxy.port), ttl=600)
    saving, queued, last = (asyncio.create_task(session.add_items(said(each))) for each in "abc")
    await until(arrived.is_set)
    saving.cancel()
    queued.cancel()
    await asyncio.wait([queued])
    await outside(session.get_items())
    assert not saving.done()
    go_on.set()
    await last
    assert (saving.cancelled(), queued.cancelled()) == (True, True)
    assert (await session.get_items(), await store.aio.list_leases()) == (said("a", "c"), [])


@in_a_loop
async def test_a_change_whose_reply_is_lost_happens_once(connect, proxy):
    session = chat(connect(proxy.port))
    proxy.on(SAVE, [drop_reply, forward] * 2)
    await session.add_items(said(*"abc"))
    assert [await session.pop_item()] == said("c")
    assert (await session.get_items(), proxy.count(SAVE)) == (said("a", "b"), 4)


@in_a_loop
async def test_an_unknown_outcome_stops_the_block_and_the_next_block_invalidates_the_write(
    connect, proxy
):
    proxy.on(SAVE, [drop_request])
    async with chat(connect(proxy.port, retries=0)) as session:
        with pytest.raises(Unavailable) as caught:
            await session.add_items(said("in doubt"))
        assert caught.value.outcome_unknown
        straggler = next(each for each in proxy.requests if b"in doubt" in each.body)
        await every_call_raises(session, InvalidRequest, "unknown outcome")
    async with session:
        assert b"stale_fencing_token" in forward(proxy, straggler)
        assert await session.get_items() == []
