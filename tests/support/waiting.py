"""Lines of waiters, as the tests see and make them. They default to identity "a"."""

import asyncio
from contextlib import contextmanager

from continuity.models import Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinLine
from tests.support.concurrency import PATIENCE, eventually, in_background


def line(identity="a"):
    """The labels of its waiters, in order."""
    holders = Waiter.objects.filter(identity=identity).order_by("ticket").values_list("holder")
    return [holder.partition("#")[0] for (holder,) in holders]


async def line_becomes(labels, identity="a"):
    def look():
        with in_background(lambda: eventually(lambda: line(identity) == labels)):
            pass

    await asyncio.to_thread(look)


def leave_dead_waiters(store, *holders, identity="a"):
    """What a process leaves behind when it is killed."""
    for holder in holders:
        backend_of(store).run(JoinLine(identity, holder))


@contextmanager
def waiter(backend, label, identity="a"):
    """A thread that is in line when the block begins. Yields the future of its token."""

    def wait():
        with backend.hold(identity, holder=label, wait=PATIENCE / 2) as agent:
            return agent.fencing_token

    with in_background(wait) as token:
        eventually(lambda: label in line(identity) or token.done())
        yield token


def somebody_is_waiting(backend):
    return bool(backend_of(backend).waker.waiting())
