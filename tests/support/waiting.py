"""Queues of waiters, as the tests see and make them. The functions default to identity "a"."""

import asyncio
from contextlib import contextmanager

from django.db.models import F

from continuity.models import Fence, Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinQueue
from continuity.waking.subscriptions import WAITER_TTL_MS
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background


def queue_of(identity="a"):
    """The labels of the waiters in order, without those that were skipped."""
    rows = Waiter.objects.filter(identity=identity, skipped_at=None).order_by("ticket")
    return [row.holder.partition("#")[0] for row in rows]


async def queue_becomes(labels, identity="a"):
    def wait():
        with in_background(lambda: eventually(lambda: queue_of(identity) == labels)):
            pass

    await asyncio.to_thread(wait)


def leave_dead_waiters(store, *holders, identity="a"):
    """What a process leaves behind when it is killed."""
    for holder in holders:
        backend_of(store).run(JoinQueue(identity, holder))


def expire_waiters(after_ms=WAITER_TTL_MS):
    """Stands in for that long without a renewal, while the leases that are free stay free."""
    Waiter.objects.update(renewed_at=F("renewed_at") - after_ms)
    Fence.objects.update(freed_at=F("freed_at") - after_ms)


@contextmanager
def waiter(backend, label, identity="a"):
    """A thread that is in the queue when the block begins. Yields the future of its token."""

    def wait():
        with backend.hold(identity, holder=label, wait=LONGEST_WAIT / 2) as agent:
            return agent.fencing_token

    with in_background(wait) as token:
        eventually(lambda: label in queue_of(identity) or token.done())
        yield token


def somebody_is_waiting(backend):
    return bool(backend_of(backend).waker.waiting())


def subscribed_kinds(backend):
    pauses = backend_of(backend).waker.waiting()
    return {each.kind for pause in pauses for each in pause.subscriptions}
