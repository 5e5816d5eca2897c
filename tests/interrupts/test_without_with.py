"""Blocks that are entered through an ExitStack or by hand, where no `with` statement ends them."""

import asyncio
import gc
import sys
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress

import pytest
from django.contrib.auth.models import Group

from continuity.contrib.openai_agents import ContinuitySession
from tests.contrib.graphs import SAVER
from tests.interrupts.injector import ControlC
from tests.interrupts.scene import set_scene
from tests.support.concurrency import eventually

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]

# So long that only a release can end the lease.
TTL = 3600


@contextmanager
def interrupt_after_entering():
    """Interrupts the stack's first call after `__enter__`. Keeps the traceback, as Celery may."""
    has_entered = False

    def see(frame, event, argument):
        nonlocal has_entered
        if frame.f_back.f_code.co_name in ("enter_context", "enter_async_context"):
            if has_entered and event == "call" and frame.f_code.co_name.startswith("_push"):
                raise ControlC
            has_entered |= event == "return" and frame.f_code.co_name.endswith("enter__")

    sys.setprofile(see)
    try:
        with pytest.raises(ControlC) as caught:
            yield caught
    finally:
        sys.setprofile(None)


@pytest.fixture
def scene(store):
    with set_scene(store) as scene:
        yield scene


def fenced(scene):
    return scene.backend.fenced("alice", fencing_token=scene.alice.fencing_token)


def leases(store):
    return [each.identity for each in store.list_leases()]


def wait_until_dropped_holds_are_released(store):
    def is_released():
        gc.collect()
        return not leases(store)

    eventually(is_released)


def adk_hold(backend):
    from continuity.contrib.adk import ContinuitySessionService

    return ContinuitySessionService(backend).hold(
        app_name="app", user_id="u", session_id="s", ttl=TTL
    )


SYNC_HOLDS = {
    "hold": lambda backend: backend.hold("a", ttl=TTL),
    "langgraph": lambda backend: SAVER.hold("t", ttl=TTL),
}
HOLDS = SYNC_HOLDS | {
    "agents": lambda backend: ContinuitySession("s", backend, ttl=TTL),
    "adk": adk_hold,
}


def test_a_save_commits_while_the_interrupt_of_a_fenced_block_is_alive(scene):
    with interrupt_after_entering() as kept, ExitStack() as stack:
        stack.enter_context(fenced(scene))
    scene.check_unharmed()
    assert kept.tb


def test_writes_commit_with_a_stack_inside_which_the_interrupt_was_caught(scene):
    with ExitStack() as stack:
        with interrupt_after_entering() as kept:
            stack.enter_context(fenced(scene))
        Group.objects.create(name="inside")
        del kept
        gc.collect()
        scene.alice.save(state := scene.new_state())
    assert scene.has_group("inside")
    assert scene.is_stored(state)


@pytest.mark.parametrize("name", SYNC_HOLDS)
def test_a_hold_is_released_while_its_interrupt_is_alive(store, name):
    with interrupt_after_entering() as kept, ExitStack() as stack:
        stack.enter_context(SYNC_HOLDS[name](store))
    assert (leases(store), store.max_fencing_token()) == ([], 1)
    assert kept.tb


@pytest.mark.parametrize("name", HOLDS)
def test_an_async_hold_is_released_while_its_interrupt_is_alive(store, name):
    async def main():
        with interrupt_after_entering() as kept:
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(hold)
        assert await store.aio.list_leases() == []
        assert await store.aio.max_fencing_token() == 1
        assert kept.tb

    hold = HOLDS[name](store)
    asyncio.run(main())


def test_a_stack_commits_or_rolls_back_as_a_with_statement_does(scene):
    with ExitStack() as stack:
        stack.enter_context(fenced(scene))
        Group.objects.create(name="kept")
    with suppress(ZeroDivisionError), ExitStack() as stack:
        stack.enter_context(fenced(scene))
        Group.objects.create(name="undone")
        raise ZeroDivisionError
    assert (scene.has_group("kept"), scene.has_group("undone")) == (True, False)


def test_a_block_that_is_popped_off_its_stack_stays_open_until_it_is_left_by_hand(scene):
    with ExitStack() as stack:
        stack.enter_context(block := fenced(scene))
        stack.pop_all()
    gc.collect()
    Group.objects.create(name="inside")
    assert not scene.has_group("inside")
    block.__exit__(None, None, None)
    assert scene.has_group("inside")


@pytest.mark.parametrize("enter", ["by hand", "on a stack"])
def test_a_fenced_block_that_nobody_can_leave_is_rolled_back(scene, enter):
    if enter == "by hand":
        (kept := fenced(scene)).__enter__()
    else:
        (kept := ExitStack()).enter_context(fenced(scene))
    Group.objects.create(name="inside")
    del kept
    gc.collect()
    scene.check_unharmed()
    assert not scene.has_group("inside")


@pytest.mark.parametrize("keep", ["hold", "agent"])
def test_a_hold_that_is_entered_by_hand_lasts_until_nobody_can_use_it_or_leave_it(backend, keep):
    objects = {"hold": backend.hold("a", ttl=TTL)}
    objects["agent"] = objects["hold"].__enter__()
    lease = objects["agent"]._lease
    kept = objects.pop(keep)
    objects.clear()
    gc.collect()
    assert not lease.has_ended
    del kept
    wait_until_dropped_holds_are_released(backend)


@pytest.mark.parametrize("name", HOLDS)
def test_an_async_hold_that_nobody_can_use_or_leave_is_released(store, name):
    async def main():
        await HOLDS[name](store).__aenter__()

    asyncio.run(main())
    wait_until_dropped_holds_are_released(store)
    assert store.max_fencing_token() == 1
