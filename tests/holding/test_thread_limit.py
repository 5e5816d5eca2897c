"""A process that may start no more threads, as under a container's limit on pids."""

import asyncio
import threading

import pytest

from continuity.concurrency.thread_pool import ThreadPool
from continuity.store.threads import threads_for
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually

pytestmark = pytest.mark.by_version


def test_a_hold_that_could_not_start_a_thread_does_not_acquire_later(store, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    async def enter():
        async with store.hold("a"):
            pass

    calls = ThreadPool(1, "continuity-call")
    monkeypatch.setitem(vars(threads_for("default")), "calls", calls)
    with monkeypatch.context() as at_the_limit:
        at_the_limit.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError, match="new thread"):
            asyncio.run(enter())
    assert calls.submit(lambda: list(store.list_leases())).result(LONGEST_WAIT) == []


def test_renewal_tries_again_after_a_thread_could_not_be_started(store, monkeypatch):
    start, refusals = threading.Thread.start, iter(range(3))

    def refuse_at_first(thread):
        if thread.name == "continuity-renewal" and next(refusals, None) is not None:
            raise RuntimeError("can't start new thread")
        start(thread)

    eventually(lambda: not background_threads())
    monkeypatch.setattr(threading.Thread, "start", refuse_at_first)
    with store.hold("a", ttl=3) as agent:
        assert not agent.lost.wait(4)
    assert next(refusals, None) is None
