"""Under a hold, a task's writes commit with the next checkpoint, and return only once stored."""

import asyncio
from contextlib import contextmanager

import pytest

from continuity import testing
from continuity.contrib.langgraph import ContinuitySaver, batching, pooled_calls
from continuity.errors import StaleFencingToken, TooLarge, Unavailable
from tests.contrib.graphs import IDENTITY, SAVER, put
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.proxy import drop_request, forward
from tests.support.stored import noise


@pytest.fixture
def long_batch_wait(monkeypatch):
    monkeypatch.setattr(pooled_calls, "MAX_WAIT", LONGEST_WAIT)


def waiting_tasks():
    return [task for batch in batching._batches.values() for task in batch._waiting]


def writes_at(config):
    return [value for _, _, value in SAVER.get_tuple(config).pending_writes]


@contextmanager
def waiting_write(saver, config, value=1):
    with in_background(lambda: saver.put_writes(config, [("x", value)], "task")) as written:
        eventually(waiting_tasks)
        yield written


def test_a_write_and_its_checkpoint_take_one_request(connect, proxy, long_batch_wait):
    saver = ContinuitySaver(backend=connect(proxy.port))
    put()
    with saver.hold("t") as held:
        first = put(held.config, saver=saver)
        with waiting_write(saver, first) as written:
            assert (written.done(), writes_at(first)) == (False, [])
            put(first, saver=saver)
    routes = [each.line.split("/")[-3] for each in proxy.requests]
    assert ([route for route in routes if "put" in route], writes_at(first)) == (["put"] * 2, [1])


def test_a_write_that_no_checkpoint_follows_is_stored_alone(store):
    with SAVER.hold("t"):
        SAVER.put_writes(first := put(), [("x", 1)], "a")
    with SAVER.hold("t"):
        asyncio.run(SAVER.aput_writes(first, [("x", 2)], "b"))
    assert writes_at(first) == [1, 2]


def test_only_small_ordinary_writes_of_the_newest_checkpoint_are_batched(store, long_batch_wait):
    with SAVER.hold("t") as held:
        second = put(first := put(held.config))
        for at, write in (
            (first, ("x", 1)),
            (second, ("__error__", "failed")),
            (second, ("x", noise(batching.MAX_BATCHED_BYTES + 1))),
        ):
            SAVER.put_writes(at, [write], "task")
            assert write[1] in writes_at(at)
            assert not waiting_tasks()


def test_a_refused_checkpoint_acknowledges_no_write(store, monkeypatch):
    monkeypatch.setattr(pooled_calls, "MAX_WAIT", 1)
    with SAVER.hold("t") as held:
        first = put(held.config)
        testing.take_over(IDENTITY)
        with pytest.raises(StaleFencingToken), waiting_write(SAVER, first):  # noqa: SIM117
            with pytest.raises(StaleFencingToken):
                put(first)
    assert writes_at(first) == []


def test_a_batched_write_that_is_too_large_does_not_fail_its_checkpoint(
    store, monkeypatch, configure
):
    monkeypatch.setattr(pooled_calls, "MAX_WAIT", 1)
    configure(MAX_SNAPSHOT_BYTES=1000)
    with SAVER.hold("t") as held:
        first = put(held.config)
        with pytest.raises(TooLarge), waiting_write(SAVER, first, noise(2000)):
            put(first, x=2)
    assert (SAVER.get(held.config)["channel_values"], writes_at(first)) == ({"x": 2}, [])


def test_a_cancelled_write_is_not_stored_later(store, long_batch_wait):
    async def cancel_a_write():
        task = asyncio.create_task(SAVER.aput_writes(first, [("x", 1)], "task"))
        await asyncio.to_thread(eventually, waiting_tasks)
        task.cancel()

    with SAVER.hold("t"):
        first = put()
        asyncio.run(cancel_a_write())
        put(first)
    assert writes_at(first) == []


def test_a_checkpoint_that_arrives_late_does_not_displace_a_later_run(connect, proxy):
    def keep_back(*arguments):
        late.append(arguments)
        return drop_request(*arguments)

    saver, late = ContinuitySaver(backend=connect(proxy.port, retries=0)), []
    with saver.hold("t") as held:
        first = put(held.config, saver=saver)
        proxy.on("/put/", [keep_back])
        with pytest.raises(Unavailable):
            put(first, saver=saver, x="unanswered")
        put(first, saver=saver, x="acknowledged")
        forward(*late[0])
        assert saver.get(held.config)["channel_values"] == {"x": "acknowledged"}
