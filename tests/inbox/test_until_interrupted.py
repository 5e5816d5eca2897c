"""The block that an interrupt cancels. turn.until_interrupted() is until_set() of its latch."""

import asyncio
import threading

import pytest

from continuity.concurrency.cancel_scope import until_set
from continuity.concurrency.latch import Latch
from tests.support.concurrency import LONGEST_WAIT


@pytest.fixture
def latch():
    return Latch()


async def hang():
    await asyncio.sleep(LONGEST_WAIT)
    pytest.fail("it was not cancelled")


@pytest.mark.parametrize("when", ["before", "inside", "in another thread"])
def test_the_block_is_cancelled_at_its_await_and_the_task_goes_on(latch, when):
    async def main():
        if when == "before":
            latch.set()
        async with until_set(latch):
            reached.append("block")
            (threading.Thread(target=latch.set).start if "thread" in when else latch.set)()
            await hang()
        await asyncio.sleep(0.01)
        return asyncio.current_task().cancelling()

    reached = []
    assert (asyncio.run(main()), reached) == (0, ["block"])


def test_an_interrupt_after_the_blocks_last_await_cancels_nothing_behind_it(latch):
    async def main():
        async with until_set(latch):
            latch.set()
        return await asyncio.sleep(0.01, "went on")

    assert asyncio.run(main()) == "went on"


@pytest.mark.parametrize("is_set_before", [False, True])
def test_nested_blocks_go_on_behind_the_outermost(latch, is_set_before):
    async def main():
        if is_set_before:
            latch.set()
        async with until_set(latch):
            async with until_set(latch):
                latch.set()
                await hang()
            pytest.fail("the outer block went on")
        return await asyncio.sleep(0.01, "went on")

    assert asyncio.run(main()) == "went on"


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_cancellation_from_outside_passes(latch, is_interrupted):
    async def main():
        if is_interrupted:
            latch.set()
        async with until_set(latch):
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
            await hang()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_the_blocks_own_timeout_passes(latch):
    async def main():
        async with until_set(latch), asyncio.timeout(0.01):
            await hang()

    with pytest.raises(TimeoutError):
        asyncio.run(main())


@pytest.mark.parametrize("error", [TimeoutError, ValueError])
def test_an_error_of_the_blocks_clean_up_passes(latch, error):
    async def main():
        async with until_set(latch):
            try:
                latch.set()
                await hang()
            finally:
                raise error("in the clean-up")

    with pytest.raises(error, match="in the clean-up"):
        asyncio.run(main())


def test_the_tasks_of_a_group_in_the_block_are_cancelled(latch):
    async def main():
        async with until_set(latch), asyncio.TaskGroup() as group:
            tasks = [group.create_task(hang()) for _ in range(2)]
            latch.set()
        return [each.cancelled() for each in tasks]

    assert asyncio.run(main()) == [True, True]


def test_in_a_loop_each_block_after_the_interrupt_is_cancelled_and_none_is_remembered(latch):
    async def main():
        finished = []
        for number in range(5):
            if number == 3:
                assert not latch._listeners
                latch.set()
            async with until_set(latch):
                finished.append(await asyncio.sleep(0.001, number))
        return finished

    assert asyncio.run(main()) == [0, 1, 2]
