"""Runs that overlap on a thread that was never held. One run happens while the other waits."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from continuity.contrib.langgraph import ContinuitySaver
from continuity.errors import StaleCheckpointVersion
from tests.contrib import test_langgraph_graphs as stories
from tests.contrib.graphs import SAVER, DeltaLog, Log, chain, echo, log_of, on, say

pytestmark = pytest.mark.usefixtures("transactional_db")


def elsewhere(call, *arguments):
    with ThreadPoolExecutor(1) as threads:
        return threads.submit(call, *arguments).result()


@pytest.mark.parametrize("before", [[], ["old", "re old"]], ids=["new thread", "old thread"])
@pytest.mark.parametrize(
    ("state", "durability", "is_async"),
    [
        (Log, "sync", False),
        (DeltaLog, "sync", True),
        (Log, "exit", True),
        (DeltaLog, "exit", False),
    ],
)
def test_a_run_without_a_hold_raises_if_another_run_wrote_meanwhile(
    backend, before, state, durability, is_async
):
    def slow(_):
        returned.extend(elsewhere(say, echo(saver, state), "b"))
        return {"log": ["re a"]}

    def run(*arguments, **options):
        if is_async:
            return asyncio.run(graph.ainvoke(*arguments, **options))
        return graph.invoke(*arguments, **options)

    saver, returned = ContinuitySaver(backend=backend), []
    graph = chain(saver, state, reply=slow)
    if before:
        say(echo(saver, state), "old")
    with pytest.raises(StaleCheckpointVersion, match=r"Another run has written.*saver\.hold"):
        run({"log": ["a"]}, on(), durability=durability)
    assert returned == [*before, *["a"] * (durability == "sync"), "b", "re b"] == log_of(graph)
    assert say(echo(saver, state), "a") == [*returned, "a", "re a"]


@pytest.mark.parametrize("is_nested", [False, True])
def test_one_of_two_overlapping_answers_to_a_question_raises(is_nested):
    def ask(_):
        first = interrupt("first?")
        if first == "slow":
            elsewhere(graph.invoke, Command(resume={question.id: "quick"}), on())
        return {"log": [first, interrupt("second?")]}

    graph = chain(SAVER, ask=chain(None, ask=ask) if is_nested else ask)
    (question,) = graph.invoke({"log": []}, on())["__interrupt__"]
    with pytest.raises(StaleCheckpointVersion):
        graph.invoke(Command(resume={question.id: "slow"}), on())
    assert graph.invoke(Command(resume="end"), on())["log"] == ["quick", "end"]


def test_a_run_does_not_erase_an_update_made_meanwhile():
    def slow(_):
        elsewhere(graph.update_state, on(), {"log": ["edit"]}, "reply")
        return {"log": ["late"]}

    with pytest.raises(StaleCheckpointVersion):
        say(graph := chain(SAVER, reply=slow), "a", durability="sync")
    assert log_of(graph) == ["a", "edit"]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_update_does_not_erase_a_run_made_meanwhile(is_async):
    def slow_route(_):
        elsewhere(say, echo(), "b")
        return []

    builder = StateGraph(Log).add_node("reply", lambda _: None).add_edge(START, "reply")
    graph = builder.add_conditional_edges("reply", slow_route).compile(SAVER)
    say(echo(), "a")
    edit = on(), {"log": ["edit"]}, "reply"
    with pytest.raises(StaleCheckpointVersion):
        asyncio.run(graph.aupdate_state(*edit)) if is_async else graph.update_state(*edit)
    assert log_of(graph) == ["a", "re a", "b", "re b"]


def test_forks_may_overlap():
    def slow(_):
        assert elsewhere(say, echo(), "c", start) == ["a", "re a", "c", "re c"]
        return {"log": ["re b"]}

    say(echo(), "a")
    start = echo().get_state(on()).config
    assert say(chain(SAVER, reply=slow), "b", start) == ["a", "re a", "b", "re b"]


def test_a_config_from_a_stream_of_checkpoints_can_fork_the_thread_later():
    graph = echo()
    *_, last = graph.stream({"log": ["a"]}, on(), stream_mode="checkpoints")
    say(graph, "b")
    graph.update_state(last["config"], {"log": ["edit"]})
    assert say(graph, "c", last["config"]) == ["a", "re a", "c", "re c"]


@pytest.mark.parametrize(("state", "durability"), [(Log, "async"), (DeltaLog, "exit")])
@pytest.mark.parametrize(
    "story",
    [
        stories.subgraphs,
        stories.parallel_branches,
        stories.time_travel,
        stories.replay_of_a_subgraph_with_memory,
    ],
)
def test_runs_that_do_not_overlap_need_no_hold(story, state, durability):
    expected = list(story(InMemorySaver(), state, durability=durability))
    assert list(story(SAVER, state, durability=durability)) == expected
