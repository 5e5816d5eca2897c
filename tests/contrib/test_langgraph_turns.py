"""LangGraph inside a turn."""

import pytest
from langgraph.types import Command, interrupt

from continuity import testing
from continuity.contrib.langgraph import arun_turn, run_turn
from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from tests.contrib import graphs
from tests.support.inbox import ended, send, working


@pytest.mark.parametrize("is_async", [False, True])
def test_a_graph_writes_under_the_turns_token(store, is_async):
    def handle(turn):
        graphs.say(graph, "bare")
        with graphs.SAVER.hold("t") as thread:
            assert thread.fencing_token == turn.fencing_token
            graphs.say(graph, "held")
        assert turn.message.attempts == 2

    async def ahandle(turn):
        await graph.ainvoke({"log": ["bare"]}, graphs.on())
        async with graphs.SAVER.hold("t"):
            await graph.ainvoke({"log": ["held"]}, graphs.on())
        assert turn.message.attempts == 2

    graph, inbox = graphs.echo(), Inbox(store)
    inbox.handler("langgraph:", attempts=2)(ahandle if is_async else handle)
    send(inbox, "m", identity=graphs.IDENTITY)
    with working(inbox):
        assert ended(inbox, "m", graphs.IDENTITY).state == "done"
    assert graphs.log_of(graph) == ["bare", "re bare", "held", "re held"] * 2


def test_a_superseded_turns_graph_writes_nothing(store):
    def handle(turn):
        testing.take_over(turn.identity)
        with pytest.raises(StaleFencingToken, match="Token 1 is stale"):
            graphs.say(graph, "late")

    graph, inbox = graphs.echo(), Inbox(store)
    inbox.handler("langgraph:", attempts=1)(handle)
    send(inbox, "m", identity=graphs.IDENTITY)
    assert (inbox.drain(), graphs.log_of(graph)) == (1, None)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_repeated_answer_does_not_also_answer_the_next_question(store, is_async, is_nested):
    def given(turn):
        text = turn.message.data.decode()
        return {"log": []} if text == "hi" else Command(resume=text)

    def handle(turn):
        run_turn(graph, turn, given(turn))
        assert turn.message.attempts == 2

    async def ahandle(turn):
        await arun_turn(graph, turn, given(turn))
        assert turn.message.attempts == 2

    def ask(state):
        return {"log": [interrupt("first?"), interrupt("second?")]}

    graph = graphs.chain(graphs.SAVER, ask=graphs.chain(None, ask=ask) if is_nested else ask)
    inbox = Inbox(store)
    inbox.handler("langgraph:")(ahandle if is_async else handle)
    for text in ("hi", "one", "two"):
        send(inbox, text, identity=graphs.IDENTITY)
        inbox.drain()
        testing.make_due(graphs.IDENTITY)
        inbox.drain()
        assert inbox.get(graphs.IDENTITY, text).state == "done"
    assert graphs.log_of(graph) == ["one", "two"]


@pytest.mark.parametrize(
    ("thread_id", "arguments", "options", "cause"),
    [
        ("t", [{"log": []}], {"interrupt_before": ["reply"]}, "not at breakpoints"),
        ("t", [Command(update={"log": []})], {}, "nothing but `resume`"),
        ("t", [None, graphs.on(checkpoint_id="1")], {}, "must not have a checkpoint_id"),
        ("t", [None, graphs.on("other")], {}, "must have the thread_id"),
        ("t" * 320, [None], {}, "must have the thread_id"),
    ],
    ids=["breakpoint", "update", "checkpoint", "other thread", "long id"],
)
def test_a_run_that_could_not_be_repeated_is_refused(store, thread_id, arguments, options, cause):
    inbox, identity = Inbox(store), graphs.SAVER.identity(thread_id)
    inbox.handler("langgraph:")(lambda turn: run_turn(graphs.echo(), turn, *arguments, **options))
    send(inbox, "m", identity=identity)
    inbox.drain()
    assert cause in inbox.get(identity, "m").error
    assert graphs.is_empty()


@pytest.mark.slow
def test_the_manuals_langgraph_handler_survives_a_kill_at_each_point(kills_survived):
    assert kills_survived("langgraph", "client") >= 8


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "shape"), [("store", "agent"), ("client", "nested")])
def test_a_model_that_never_repeats_itself_agrees_with_the_ledger_after_each_kill(
    kills_survived, kind, shape
):
    assert kills_survived("langgraph", kind, "refunds", shape) >= 20
