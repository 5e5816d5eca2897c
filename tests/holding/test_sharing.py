"""One hold object that is entered by several threads or tasks."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests.contrib.graphs import IDENTITY, SAVER
from tests.support.concurrency import LONGEST_WAIT, in_background

pytestmark = pytest.mark.by_version


@contextmanager
def through_exit_stack(hold):
    with ExitStack() as stack:
        yield stack.enter_context(hold)


@pytest.mark.parametrize("enter", [lambda hold: hold, through_exit_stack], ids=["with", "stack"])
@pytest.mark.parametrize("of", ["store", "saver"])
def test_a_thread_that_leaves_ends_only_its_own_lease(store, enter, of):
    hold = store.hold(IDENTITY) if of == "store" else SAVER.hold("t")
    inside, first_has_left = threading.Event(), threading.Event()

    def second():
        with enter(hold):
            inside.set()
            assert first_has_left.wait(LONGEST_WAIT)
            return [lease.fence for lease in store.list_leases()]

    with ExitStack() as later:
        with enter(hold) as first:
            store.revoke_lease(IDENTITY, fencing_token=first.fencing_token)
            leases = later.enter_context(in_background(second))
            assert inside.wait(LONGEST_WAIT)
        first_has_left.set()
    assert leases.result() == [3]
    assert list(store.list_leases()) == []


def test_tasks_that_share_a_hold_take_turns(backend):
    hold = backend.hold("a", wait=LONGEST_WAIT)

    async def append():
        async with hold as agent:
            await agent.asave((await agent.aload() or b"") + b"x")
            return await agent.aload()

    async def main():
        return await asyncio.gather(*(append() for _ in range(4)))

    assert sorted(asyncio.run(main())) == [b"x", b"xx", b"xxx", b"xxxx"]


def test_fenced_works_as_a_decorator(store):
    @store.fenced("a", fencing_token=4)
    def highest():
        return store.max_fencing_token()

    assert [highest(), highest()] == [4, 4]
