"""Tasks that wait for a locked identity keep no thread from anybody else."""

import asyncio
from contextlib import contextmanager

import pytest

from continuity.errors import LeaseHeld, Unavailable
from tests.support.calls import acquire, expire
from tests.support.concurrency import LONGEST_WAIT
from tests.support.databases import database_url, fence_locked
from tests.support.servers import app_server

pytestmark = pytest.mark.by_database


@contextmanager
def live(store):
    acquire(store, ttl=3600)
    with fence_locked():
        yield LeaseHeld


@contextmanager
def run_out(store):
    acquire(store)
    expire()
    with fence_locked():
        # Only the first waiter meets the lock. The others may be told of that waiter.
        yield Unavailable | LeaseHeld


@contextmanager
def being_created(store):
    with store.fenced("a"):
        yield Unavailable | LeaseHeld


async def wait_in_vain(backend):
    async def wait():
        async with backend.hold("a", wait=1):
            pytest.fail("got a locked identity")

    return await asyncio.gather(*(wait() for _ in range(16)), return_exceptions=True)


@pytest.fixture(params=["store", "client"])
def patient_backend(request, store, configure):
    """A waiter that queued for the lock would outlast the test."""
    configure(LOCK_TIMEOUT=10 * LONGEST_WAIT, STALL_TIMEOUT=10 * LONGEST_WAIT)
    if request.param == "store":
        yield store
        return
    with app_server("gunicorn", database_url(), LOCK_TIMEOUT=10 * LONGEST_WAIT) as port:
        yield request.getfixturevalue("connect")(port)


@pytest.mark.slow
@pytest.mark.only_on("postgresql", "mysql")
@pytest.mark.parametrize("lease", [live, run_out, being_created])
def test_waiters_give_up_and_another_identity_saves_meanwhile(store, patient_backend, lease):
    async def main():
        async with patient_backend.hold("b") as other:
            waiting = asyncio.create_task(wait_in_vain(patient_backend))
            while not waiting.done():
                await other.asave(b"state")
                await asyncio.sleep(0.05)
            return await waiting

    with lease(store) as expected:
        errors = asyncio.run(asyncio.wait_for(main(), LONGEST_WAIT / 2))
    assert {(isinstance(each, expected), each.outcome_unknown) for each in errors} == {
        (True, False)
    }


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("lease", [live, run_out])
def test_waiters_give_up_although_the_whole_file_is_locked(store, configure, lease):
    configure(LOCK_TIMEOUT=10 * LONGEST_WAIT)
    with lease(store) as expected:
        errors = asyncio.run(asyncio.wait_for(wait_in_vain(store), LONGEST_WAIT / 2))
    assert all(isinstance(each, expected) for each in errors)
