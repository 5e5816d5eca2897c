"""Who may write a thread. Every caller here shares one saver in one process."""

import asyncio
import copy
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context

import pytest
from django.db.backends.signals import connection_created
from langgraph.graph import START, StateGraph

from continuity.contrib.langgraph import ContinuitySaver, holds
from continuity.errors import InvalidRequest, LeaseHeld, StaleFencingToken
from continuity.store.threads import ASYNC_THREADS
from tests.contrib.graphs import (
    IDENTITY,
    SAVER,
    Log,
    chain,
    echo,
    is_empty,
    log_of,
    on,
    put,
    say,
    says,
    stored_rows,
)
from tests.contrib.tasks import read_in_new_tasks
from tests.support.concurrency import LONGEST_WAIT

pytestmark = [pytest.mark.usefixtures("transactional_db"), pytest.mark.by_database]

CHANGES = [
    lambda: put(x=1),
    lambda: SAVER.put_writes(on(checkpoint_id="1"), [("x", 1)], "task"),
    lambda: SAVER.delete_thread("t"),
    lambda: SAVER.prune(["t"]),
    lambda: SAVER.delete_for_runs(["run"]),
    lambda: SAVER.copy_thread("source", "t"),
]


def revoke(store):
    (lease,) = store.list_leases()
    assert store.revoke_lease(IDENTITY, fencing_token=lease.fence)


def assert_all_changes_fail(context, error, match):
    before = stored_rows()
    for change in CHANGES:
        with pytest.raises(error, match=match):
            context.run(change)
    assert stored_rows() == before


@pytest.fixture
def something_to_change(transactional_db):
    put(on("source"))
    say(echo(), "before", {**on(), "metadata": {"run_id": "run"}})


@pytest.mark.usefixtures("something_to_change")
def test_after_a_takeover_neither_the_old_holder_nor_a_caller_without_a_hold_can_write(store):
    with SAVER.hold("t") as a:
        in_a = copy_context()
        revoke(store)
        with SAVER.hold("t") as b:
            assert_all_changes_fail(in_a, StaleFencingToken, f"Token {a.fencing_token} is stale")
            assert_all_changes_fail(Context(), StaleFencingToken, r"with saver\.hold\(thread_id\)")
            assert say(echo(), "b") == ["before", "re before", "b", "re b"]
            assert (a.lost.is_set(), b.lost.is_set()) == (True, False)
        with pytest.raises(StaleFencingToken, match=f"Token {a.fencing_token} is stale"):
            put()
    assert any(store.list_events(kind="write_refused"))


@pytest.mark.usefixtures("something_to_change")
def test_work_that_outlives_its_block_cannot_write():
    with SAVER.hold("t"):
        straggler = copy_context()
    assert_all_changes_fail(straggler, InvalidRequest, "has ended")


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_superseded_run_stops_and_leaves_its_successor_alone(store, durability):
    thinking, woken = threading.Event(), threading.Event()

    def stall(state):
        thinking.set()
        assert woken.wait(LONGEST_WAIT)
        return {"log": ["late"]}

    def run_a():
        with SAVER.hold("t"):
            say(chain(SAVER, reply=stall, more=says("later")), "a", durability=durability)

    with ThreadPoolExecutor(1) as threads:
        a = threads.submit(run_a)
        assert thinking.wait(LONGEST_WAIT)
        revoke(store)
        with SAVER.hold("t"):
            log = say(echo(), "b")
            before = stored_rows()
            woken.set()
            assert isinstance(a.exception(LONGEST_WAIT), StaleFencingToken)
    assert stored_rows() == before
    assert log_of(echo()) == log


def test_a_superseded_async_run_stops_and_leaves_its_successor_alone(store):
    async def race():
        thinking, woken = asyncio.Event(), asyncio.Event()

        async def stall(state):
            thinking.set()
            await woken.wait()
            return {"log": ["late"]}

        async def run_a():
            async with SAVER.hold("t") as held:
                tokens.append(held.fencing_token)
                await chain(SAVER, reply=stall).ainvoke({"log": ["a"]}, on(), durability="sync")

        tokens = []
        a = asyncio.create_task(run_a())
        await asyncio.wait_for(thinking.wait(), LONGEST_WAIT)
        assert await store.aio.revoke_lease(IDENTITY, fencing_token=tokens[0])
        async with SAVER.hold("t"):
            await echo().ainvoke({"log": ["b"]}, on())
            woken.set()
            with pytest.raises(StaleFencingToken):
                await a

    asyncio.run(race())
    assert log_of(echo()) == ["a", "b", "re b"]


def test_a_superseded_runs_parallel_writes_do_not_borrow_its_successors_token(store):
    with SAVER.hold("t") as a:
        # LangGraph looks this method up when a run begins, and may call it in any context.
        put_writes_of_a = SAVER.put_writes
        revoke(store)
        with SAVER.hold("t"), pytest.raises(StaleFencingToken) as raised:
            put_writes_of_a(on(checkpoint_id="1"), [("x", 1)], "task")
    assert raised.value.presented == a.fencing_token
    assert is_empty()


def test_tasks_that_wait_for_the_hold_each_build_on_the_previous_run():
    async def turn(line):
        async with SAVER.hold("t", wait=LONGEST_WAIT):
            await echo().ainvoke({"log": [line]}, on())

    async def all_at_once():
        await asyncio.gather(*map(turn, "abcd"))

    asyncio.run(all_at_once())
    log = log_of(echo())
    assert sorted(zip(log[::2], log[1::2], strict=True)) == [(q, f"re {q}") for q in "abcd"]


def test_writes_need_a_hold_once_a_thread_has_been_held_and_reads_never_do():
    say(echo(), "a")
    with SAVER.hold("t"):
        say(echo(copy.copy(SAVER)), "b")
        say(echo(), "elsewhere", on("another"))
        with pytest.raises(LeaseHeld), SAVER.hold("t"):
            pytest.fail("It got in.")
    with pytest.raises(StaleFencingToken, match=r"with saver\.hold\(thread_id\)"):
        say(echo(), "c")
    assert log_of(echo()) == ["a", "re a", "b", "re b"]


def test_deleting_the_record_deletes_the_thread_and_its_old_worker_cannot_bring_it_back(store):
    with SAVER.hold("t") as held:
        put(x="x" * 5000)
        SAVER.put_writes(on(checkpoint_id="1"), [("x", 1)], "task")
        revoke(store)
        store.delete_continuity_record(IDENTITY, fencing_token=held.fencing_token + 1)
        with pytest.raises(StaleFencingToken):
            put()
    assert is_empty()
    assert list(store.list_records()) == []


def test_runs_share_a_few_connections():
    opened = []

    def note(connection, **_):
        opened.append(threading.current_thread().name)

    connection_created.connect(note)
    try:
        for line in "abc":
            say(echo(), line)
    finally:
        connection_created.disconnect(note)
    assert set(opened) <= {"continuity-call"}
    assert len(opened) <= 2 * ASYNC_THREADS


def fan_out(saver):
    builder = StateGraph(Log)
    for name in "xy":
        builder.add_node(name, chain(None, reply=says(name))).add_edge(START, name)
    return builder.compile(saver)


def test_the_config_carries_the_hold_into_any_context_that_reads_a_stream(backend):
    def stream():
        with saver.hold("t") as held:
            yield "begun"
            yield from graph.stream({"log": []}, held.config)
            yield graph.update_state(held.config, None, as_node="__copy__")

    async def astream():
        async with saver.hold("t") as held:
            yield "begun"
            async for chunk in graph.astream({"log": []}, held.config):
                yield chunk

    graph = fan_out(saver := ContinuitySaver(backend=backend))
    chunks = stream()
    while Context().run(next, chunks, None):
        pass
    assert log_of(graph) == ["x", "y"]
    asyncio.run(read_in_new_tasks(astream()))
    assert log_of(graph) == ["x", "y", "x", "y", "x", "x", "y", "y"]
    assert list(backend.list_leases()) == []
    assert not any("continuity" in str(each.metadata) for each in saver.list(on()))


def test_a_config_writes_only_with_its_own_holds_token(store):
    with SAVER.hold("t") as a:
        stale = json.loads(json.dumps(a.config))
        revoke(store)
        with SAVER.hold("t"), pytest.raises(StaleFencingToken, match="Token 1 is stale"):
            put(stale)
        put({"configurable": {**stale["configurable"], "thread_id": "other"}})
    stale["configurable"][holds.SETTING] = f"of-another-process {IDENTITY}"
    for config in (a.config, stale):
        with SAVER.hold("t"), pytest.raises(InvalidRequest, match="has ended"):
            put(config)
    assert SAVER.get_tuple(on()) is None


def test_a_run_past_its_max_duration_changes_nothing():
    with SAVER.hold("t", max_duration=0.2) as held:
        assert held.lost.wait(LONGEST_WAIT)
        with pytest.raises(StaleFencingToken):
            say(echo(), "late", held.config)
    assert is_empty()
