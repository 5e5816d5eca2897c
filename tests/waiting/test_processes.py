"""Fifty waiters in five processes, and waiters whose process is killed or frozen."""

import asyncio
import os
import random
import signal
import time
from contextlib import ExitStack, suppress

import pytest

from continuity.client import ContinuityClient
from continuity.errors import LeaseHeld
from continuity.store import ContinuityStore
from tests.support.calls import acquire
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, other_process
from tests.support.servers import api_url
from tests.support.waiting import queue_of, waiter

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


def worker(pipe):
    """For each label that it is sent, a task waits for "a" and adds the label to its state."""
    server = pipe.recv()
    backend = ContinuityClient(*server) if server else ContinuityStore()

    async def sign(label):
        async with backend.hold("a", holder=label, wait=2 * LONGEST_WAIT) as agent:
            await agent.asave(((await agent.aload()) or b"") + f"{label} ".encode())

    async def main():
        tasks = []
        while True:
            tasks.append(asyncio.create_task(sign(await asyncio.to_thread(pipe.recv))))

    asyncio.run(main())


@pytest.fixture(params=["store", "client"])
def start_worker(request, store):
    server = None
    if request.param == "client":
        port = request.getfixturevalue("port_of")("gunicorn")
        server = api_url(port), request.getfixturevalue("api_token")
    with ExitStack() as stack:

        def start_worker():
            pid, pipe = stack.enter_context(other_process(worker))
            pipe.send(server)
            return pid, pipe

        yield start_worker


def queue_up(pipe, label):
    pipe.send(label)
    eventually(lambda: label in queue_of())


def signatures(store):
    return state.data.decode().split() if (state := store.load_current("a")) else []


def sign_without_a_pause(store, until):
    """Asks again the moment that it has released or been refused."""
    while until not in signatures(store):
        with suppress(LeaseHeld), store.hold("a", holder="greedy") as agent:
            agent.save((agent.load() or b"") + b"greedy ")


@pytest.mark.parametrize("killed", [(), (0, 3)], ids=["all alive", "two killed"])
def test_fifty_waiters_get_the_lease_in_their_order_of_arrival_and_nobody_starves_them(
    store, start_worker, killed
):
    workers = [start_worker() for _ in range(5)]
    homes = [0, *random.Random(14).choices(range(5), k=49)]
    first = acquire(store, ttl=3600)
    for number, home in enumerate(homes):
        queue_up(workers[home][1], str(number))
    for home in killed:
        os.kill(workers[home][0], signal.SIGKILL)
    alive = [str(number) for number, home in enumerate(homes) if home not in killed]
    store.release_leases([first])
    with in_background(lambda: sign_without_a_pause(store, until=alive[-1])):
        pass
    assert signatures(store)[: len(alive)] == alive
    assert set(signatures(store)[len(alive) :]) <= {"greedy"}


def test_a_frozen_waiter_is_skipped_and_gets_its_turn_when_it_thaws(store, start_worker):
    pid, pipe = start_worker()
    first = acquire(store, ttl=3600)
    queue_up(pipe, "frozen")
    # So that it does not freeze in the middle of joining, which on SQLite locks the file.
    time.sleep(0.5)
    os.kill(pid, signal.SIGSTOP)
    try:
        with waiter(store, "next") as token:
            store.release_leases([first])
            assert token.result(LONGEST_WAIT) == 2
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: signatures(store) == ["frozen"])
