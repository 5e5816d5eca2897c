"""LangGraph's conformance suite, and real graphs, which must behave as on LangGraph's saver."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.test_utils import generate_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.tables import listing, reading
from continuity.errors import InvalidRequest
from continuity.store import ContinuityStore
from tests.contrib.graphs import (
    SAVER,
    DeltaLog,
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
    values_at,
)
from tests.support.concurrency import LONGEST_WAIT
from tests.support.stored import noise

pytestmark = pytest.mark.usefixtures("transactional_db")


def test_all_81_conformance_tests_pass(backend):
    @checkpointer_test(name="ContinuitySaver")
    async def saver():
        yield ContinuitySaver(backend=backend)

    results = asyncio.run(validate(saver)).results.values()
    assert [failure for each in results for failure in each.failures] == []
    assert sum(each.tests_passed for each in results) == 81


def ask(state):
    return {"log": [interrupt("first?"), interrupt("second?")]}


def interrupt_and_resume(saver, state, **options):
    graph = chain(saver, state, before=says("before"), ask=ask, after=says("after"))
    say(graph, "hi", **options)
    for answer in ("one", "two"):
        yield [each.value for each in graph.get_state(on()).interrupts]
        graph.invoke(Command(resume=answer), on(), **options)
    yield log_of(graph)


def subgraphs(saver, state, **options):
    inner = chain(None, state, before=says("inner"), ask=ask)
    # Deep enough for a namespace of more than 255 characters.
    graph = chain(saver, state, **{"outer" * 30: chain(None, state, **{"middle" * 30: inner})})
    say(graph, "hi", **options)
    (outer,) = graph.get_state(on(), subgraphs=True).tasks
    yield outer.state.tasks[0].state.values
    for answer in ("one", "two"):
        graph.invoke(Command(resume=answer), on(), **options)
    yield log_of(graph)


def parallel_branches(saver, state, **options):
    ran, broken = [], {5}

    def branch(number):
        if number in broken:
            interrupt("broken")
        ran.append(number)
        return {"log": [number]}

    builder = StateGraph(state).add_node(branch)
    builder.add_conditional_edges(START, lambda _: [Send("branch", n) for n in range(14)])
    graph = builder.compile(saver)
    say(graph, "hi", **options)
    broken.clear()
    yield graph.invoke(None, on(), **options)
    yield sorted(ran), log_of(graph)


def time_travel(saver, state, **options):
    graph = echo(saver, state)
    for line in "abcd":
        say(graph, line, **options)
    ends = [each.config for each in graph.get_state_history(on()) if not each.next]
    yield say(graph, "fork", ends[2], **options)
    yield log_of(graph), log_of(graph, ends[0])
    graph.update_state(ends[3], {"log": ["edit"]})
    yield say(graph, "on", **options)
    graph.update_state(ends[1], None, as_node="__copy__")
    yield [(each.values, each.next) for each in graph.get_state_history(on())]


def replay_of_a_subgraph_with_memory(saver, state, **options):
    graph = chain(saver, state, inner=echo(True, state))
    for line in "ab":
        say(graph, line, **options)
    for each in list(graph.get_state_history(on(), limit=2)):
        yield graph.invoke(None, each.config, **options)


@pytest.mark.parametrize(
    ("state", "durability"), [(Log, "async"), (DeltaLog, "sync"), (DeltaLog, "exit")]
)
@pytest.mark.parametrize(
    "story",
    [
        interrupt_and_resume,
        subgraphs,
        parallel_branches,
        time_travel,
        replay_of_a_subgraph_with_memory,
    ],
)
def test_a_graph_behaves_as_on_langgraphs_own_saver(story, state, durability):
    expected = list(story(InMemorySaver(), state, durability=durability))
    with SAVER.hold("t"):
        assert list(story(SAVER, state, durability=durability)) == expected
    assert all(expected)


@pytest.mark.parametrize("story", [subgraphs, parallel_branches, time_travel])
def test_a_graph_over_http_behaves_as_on_langgraphs_own_saver(remote_saver, story):
    with remote_saver.hold("t"):
        assert list(story(remote_saver, DeltaLog)) == list(story(InMemorySaver(), DeltaLog))


def test_an_async_graph_resumes_and_rebuilds_its_delta_channel():
    graph = chain(SAVER, DeltaLog, ask=ask)

    async def converse():
        async with SAVER.hold("t"):
            for given in ({"log": ["hi"]}, Command(resume="one"), Command(resume="two")):
                await graph.ainvoke(given, on())
        return [each.values["log"] async for each in graph.aget_state_history(on())]

    assert asyncio.run(converse()) == [["hi", "one", "two"], ["hi"], []]


def test_parallel_tasks_and_subgraphs_write_under_the_hold_of_their_run():
    @task
    def double(number):
        return 2 * number

    @entrypoint(checkpointer=SAVER)
    def workflow(numbers):
        return [each.result() for each in [double(number) for number in numbers]]

    builder = StateGraph(Log)
    for name in "xy":
        builder.add_node(name, chain(None, reply=says(name))).add_edge(START, name)
    branches = builder.compile(SAVER)

    async def the_same_awaited():
        async with SAVER.hold("c"), SAVER.hold("d"):
            await branches.ainvoke({"log": []}, on("c"))
            return await workflow.ainvoke([1, 2, 3], on("d"))

    with SAVER.hold("a"), SAVER.hold("b"):
        branches.invoke({"log": []}, on("a"))
        assert workflow.invoke([1, 2, 3], on("b")) == [2, 4, 6]
    assert asyncio.run(the_same_awaited()) == [2, 4, 6]
    assert log_of(branches, on("a")) == log_of(branches, on("c")) == ["x", "y"]


def test_a_transcript_channel_is_refused():
    class Transcript(TypedDict):
        log: Annotated[list, TranscriptChannel(list)]

    with pytest.raises(Exception, match="get_transcript"):
        say(chain(SAVER, Transcript, reply=says("re")), "a")


def test_history_and_ancestors_are_read_across_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    monkeypatch.setattr(reading, "ANCESTORS_PER_PAGE", 2)
    graph = echo(state=DeltaLog)
    say(graph, "a")
    assert say(graph, "b") == log_of(graph) == ["a", "re a", "b", "re b"]
    assert [each.metadata["step"] for each in SAVER.list(on())] == [4, 3, 2, 1, 0, -1]


def test_the_newest_checkpoint_is_the_last_stored_whatever_its_id():
    fast_clock = put(checkpoint_id="9", x="old")
    slow_clock = put(fast_clock, checkpoint_id="1", x="new")
    put(checkpoint_id="9", x="old, again")
    assert values_at() == {"x": "new"}
    assert [each.config for each in SAVER.list(on())] == [slow_clock, fast_clock]
    assert [each.config for each in SAVER.list(on(), before=slow_clock)] == [fast_clock]
    assert values_at(fast_clock) == {"x": "old, again"}


def test_listing_before_a_checkpoint_omits_its_subgraph_though_that_was_stored_first():
    inner = on(checkpoint_ns="inner")
    first = put(checkpoint_id="1")
    earlier = put(inner, metadata={"parents": {"": "1"}})
    put(earlier, metadata={"parents": {"": "2"}})
    put(first, checkpoint_id="2")
    found = SAVER.list(inner, before={"configurable": {"checkpoint_id": "2"}})
    assert [each.config for each in found] == [earlier]


def test_concurrent_writes_may_precede_their_checkpoint_and_only_special_ones_are_replaced():
    at, together = on(checkpoint_id="1"), threading.Barrier(14, timeout=LONGEST_WAIT)

    def write(number):
        together.wait()
        for value in ("first", "second"):
            writes = [("x", value), ("__interrupt__", value)]
            SAVER.put_writes(at, writes, f"task {99 - number}", f"path {number:02}")

    with ThreadPoolExecutor(14) as threads:
        list(threads.map(write, range(14)))
    assert SAVER.get_tuple(on()) is None
    put(checkpoint_id="1")
    assert SAVER.get_tuple(on()).pending_writes == [
        (f"task {99 - number}", *write)
        for number in range(14)
        for write in (("__interrupt__", "second"), ("x", "first"))
    ]


@pytest.mark.parametrize("size", [1, 3000])
def test_the_first_ordinary_write_wins_and_a_repeat_leaves_nothing_behind(size):
    at = put()
    SAVER.put_writes(at, [("x", "a" * size)], "task")
    before = stored_rows()
    SAVER.put_writes(at, [("x", "b" * size)], "task")
    assert stored_rows() == before
    assert SAVER.get_tuple(at).pending_writes == [("task", "x", "a" * size)]


def test_any_text_is_a_thread_id_and_a_prefix_keeps_savers_apart(store):
    ids = ["", "Bob", "bob", "a/b c", "a%2Fb%20c", "支援\0", "é/" * 160, "é/" * 161]
    for thread_id in ids:
        put(on(thread_id), x=thread_id)
    put(saver=ContinuitySaver(prefix="other:"))
    assert [values_at(on(each))["x"] for each in ids] == ids
    assert [each.config["configurable"]["thread_id"] for each in SAVER.list(None)] == ids[::-1]
    assert {"langgraph:a%2Fb%20c", "other:t"} < {each.identity for each in store.list_records()}


def test_every_saver_method_takes_a_long_thread_id_or_an_object(backend):
    class Ticket:
        def __str__(self):
            return "ticket " * 50

    saver, ticket, copy = ContinuitySaver(backend=backend), Ticket(), "c" * 320
    with saver.hold(ticket) as held:
        assert say(echo(saver), "a", held.config) == log_of(echo(saver), on(ticket))
        saver.put_writes(put(on(ticket), saver=saver), [("x", 1)], "task")
        saver.prune([ticket])
        saver.copy_thread(ticket, copy)
        saver.copy_thread(copy, 7)
        listed = [each.config["configurable"]["thread_id"] for each in saver.list(None)]
        assert listed == ["7", copy, str(ticket)]
        saver.delete_thread(ticket)
    assert list(saver.list(on(ticket))) == []


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_give_the_same_results_as_on_langgraphs_own_saver(backend, seed):
    def told(found):
        if found is None:
            return None
        return found.config, found.checkpoint, found.metadata, found.parent_config, found[-1]

    def story(saver):
        chance, stored = random.Random(seed), []
        for step in range(50):
            thread = on(chance.choice(["a b", "7", "x" * 320]), checkpoint_ns=chance.choice("nn "))
            at = chance.choice([thread, *stored[-4:]])
            place = {"configurable": {**at["configurable"], "checkpoint_id": None}}
            match chance.choice(["put"] * 8 + ["write"] * 4 + ["get", "list"] * 3 + ["delete"]):
                case "put":
                    values = {"x": noise(chance.choice([3, 3000]), step), "y": step}
                    versions = dict.fromkeys(values, step + 1)
                    made = generate_checkpoint(
                        checkpoint_id=f"{step:03}", channel_values=values, channel_versions=versions
                    )
                    made["ts"] = "2026"
                    stored.append(saver.put(at, made, {"step": step % 3}, versions))
                case "write" if at is not thread:
                    writes = [
                        (chance.choice(["x", "__error__"]), step) for _ in range(1 + step % 2)
                    ]
                    saver.put_writes(at, writes, chance.choice("ab"), "path")
                case "get":
                    yield told(saver.get_tuple(chance.choice([at, place])))
                case "list":
                    options = chance.choice([{}, {"limit": 2}, {"filter": {"step": 1}}])
                    before = None if at is thread else chance.choice([None, at])
                    yield [told(each) for each in saver.list(place, before=before, **options)]
                case "delete":
                    saver.delete_thread(gone := at["configurable"]["thread_id"])
                    stored = [each for each in stored if each["configurable"]["thread_id"] != gone]
        yield sorted(map(told, saver.list(None)), key=lambda each: each[1]["id"])

    assert list(story(ContinuitySaver(backend=backend))) == list(story(InMemorySaver()))


def test_nul_survives_in_metadata_and_in_names():
    at = put(on(checkpoint_ns="a\0", user="b\0"), metadata={"note": "c\0", "run_id": "\0"})
    SAVER.put_writes(at, [("d\0", b"\0")], "e\0", "f\0")
    (found,) = SAVER.list(on(), filter={"user": "b\0"})
    assert found.metadata == {"user": "b\0", "note": "c\0", "run_id": "\0"}
    assert (found.config, found.pending_writes) == (at, [("e\0", "d\0", b"\0")])


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("field", "call"),
    [
        ("using", lambda: ContinuitySaver(backend=ContinuityStore(), using="default")),
        ("backend", lambda: ContinuitySaver(backend="postgresql://")),
        ("other_saver", lambda: SAVER.copy_from("postgresql://")),
        ("thread_id", lambda: SAVER.get_tuple({"configurable": {}})),
        ("checkpoint_id", lambda: put(checkpoint_id="x" * 300)),
        ("checkpoint_id", lambda: SAVER.put_writes(on(), [("x", 1)], "task")),
        ("checkpoint_ns", lambda: put(on(checkpoint_ns=7))),
        ("limit", lambda: list(SAVER.list(on(), limit=-1))),
        ("prefix", lambda: ContinuitySaver(prefix="")),
        ("strategy", lambda: SAVER.prune(["t"], strategy="all")),
        ("thread_ids", lambda: SAVER.prune("t")),
        ("run_ids", lambda: SAVER.delete_for_runs("run")),
    ],
)
def test_bad_input_names_its_field(field, call):
    with pytest.raises(InvalidRequest) as raised:
        call()
    assert list(raised.value.fields) == [field]
    assert is_empty()
