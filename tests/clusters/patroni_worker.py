"""One process that uses the store in every way, and must get through a failover unaided.

It prints a line when it has reached each stage, and reads a line before it goes on.
"""

import asyncio
import itertools
import json
import os
import sys
import threading
import time
import traceback
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import django

django.setup()

from continuity.errors import Unavailable  # noqa: E402
from continuity.inbox import Inbox  # noqa: E402
from continuity.store import ContinuityStore  # noqa: E402
from continuity.store.waiting import poller  # noqa: E402
from tests.support.concurrency import eventually  # noqa: E402

NAME = sys.argv[1]
LONGEST_WAIT, PAUSE = 180, 0.2

store = ContinuityStore()
inbox = Inbox(store)
finishing = threading.Event()
steps = defaultdict(list)
"""When each activity had a write acknowledged."""


@inbox.handler(f"{NAME}:inbox")
def append(turn):
    turn.save((turn.load() or b"") + turn.message.data)
    steps["turns"].append(time.monotonic())


def count_in_a_hold():
    with store.hold(f"{NAME}:sync") as agent:
        acknowledged = 0
        while not finishing.wait(PAUSE):
            with suppress(Unavailable):
                found = int(agent.load() or 0)
                assert found >= acknowledged
                agent.save(b"%d" % (found + 1))
                acknowledged = found + 1
                steps["sync"].append(time.monotonic())
        assert not agent.lost.is_set()


async def count_in_an_async_hold():
    async with store.hold(f"{NAME}:async") as agent:
        acknowledged = 0
        while not finishing.is_set():
            await asyncio.sleep(PAUSE)
            with suppress(Unavailable):
                found = int(await agent.aload() or 0)
                assert found >= acknowledged
                await agent.asave(b"%d" % (found + 1))
                acknowledged = found + 1
                steps["async"].append(time.monotonic())
        assert not agent.lost.is_set()


def send_messages():
    identity, sent = f"{NAME}:inbox", 0
    while not finishing.wait(PAUSE):
        with suppress(Unavailable):
            inbox.send(identity, b"%d " % sent, message_id=str(sent))
            sent += 1
            steps["sends"].append(time.monotonic())
    assert inbox.get(identity, str(sent - 1), wait=LONGEST_WAIT).state == "done"
    assert list(map(int, store.load_current(identity).data.split())) == list(range(sent))


def wait_at_the_gate():
    with store.hold(f"{NAME}:gate", wait=2 * LONGEST_WAIT) as agent:
        agent.save(agent.load() + b" sync")


async def await_at_the_gate():
    async with store.hold(f"{NAME}:gate", wait=2 * LONGEST_WAIT) as agent:
        await agent.asave(await agent.aload() + b" async")


def watch_the_gate():
    for snapshot in store.watch(f"{NAME}:gate"):
        if snapshot.data.count(b"sync") == 2:
            return


def hear_a_notification():
    """Stops polling, so that only a notification can wake the watch."""
    own_poller = poller.waker_for("default").poller
    eventually(lambda: own_poller.listener.is_listening)
    own_poller._time_to_next_poll = lambda took: 3600
    eventually(lambda: own_poller._poll_at > time.monotonic() + 60)
    sent = inbox.send(f"{NAME}:inbox-notified", b"hello")
    eventually(lambda: inbox.get(sent.identity, sent.message_id).state == "done", timeout=45)


def or_exit(function):
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def await_progress():
    kinds = "sync", "async", "sends", "turns"
    goals = {kind: len(steps[kind]) + 5 for kind in kinds}
    eventually(lambda: all(len(steps[kind]) >= goals[kind] for kind in kinds), LONGEST_WAIT)


def reach(stage):
    print(stage, flush=True)
    assert sys.stdin.readline()


def main():
    start = partial(ThreadPoolExecutor(8).submit, or_exit)
    worker = start(inbox.run)
    counters = [
        start(count_in_a_hold),
        start(lambda: asyncio.run(count_in_an_async_hold())),
        start(send_messages),
    ]
    with ExitStack() as gate:
        keeper = gate.enter_context(store.hold(f"{NAME}:gate"))
        keeper.save(b"closed")
        waiters = [
            start(wait_at_the_gate),
            start(lambda: asyncio.run(await_at_the_gate())),
            start(watch_the_gate),
        ]
        eventually(lambda: store.stats(prefix=f"{NAME}:gate").waiters == 2)
        await_progress()
        reach("working")

        await_progress()
        reach("working again")
        # This thread's connection has been idle since before the fault.
        assert keeper.load() == b"closed"
        keeper.save(b"open")
        assert not keeper.lost.is_set()
    for each in waiters:
        each.result(LONGEST_WAIT)
    assert sorted(store.load_current(f"{NAME}:gate").data.split()) == [b"async", b"open", b"sync"]
    reach("served the waiters")

    await_progress()
    finishing.set()
    for each in counters:
        each.result(LONGEST_WAIT)
    hear_a_notification()
    inbox.stop()
    worker.result(LONGEST_WAIT)
    pauses = {kind: max(b - a for a, b in itertools.pairwise(at)) for kind, at in steps.items()}
    print(json.dumps({kind: round(seconds, 1) for kind, seconds in pauses.items()}))


if __name__ == "__main__":
    or_exit(main)
