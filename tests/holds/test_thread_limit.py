"""A process that may start no more threads, as under a container's limit on pids."""

import asyncio
import threading

import pytest

from continuity.pool import Pool
from tests.support.concurrency import PATIENCE


def test_a_hold_that_found_no_thread_is_not_taken_later(store, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    async def enter():
        async with store.hold("a"):
            pass

    calls = Pool(1, "continuity-call")
    monkeypatch.setitem(vars(store._background), "calls", calls)
    with monkeypatch.context() as at_the_limit:
        at_the_limit.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError, match="new thread"):
            asyncio.run(enter())
    assert calls.submit(lambda: list(store.list_leases())).result(PATIENCE) == []
