"""Adapters inside a turn use its hold, and their writes outlast a failed attempt."""

import pytest

from continuity import testing
from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from tests.contrib import graphs, sessions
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


def test_a_session_writes_under_the_turns_token(backend):
    async def handle(turn):
        await session.add_items(sessions.said("bare"))
        async with session:
            await session.add_items(sessions.said("held"))
        await session.add_items(sessions.said("after"))
        return b" ".join(each["content"].encode() for each in await session.get_items())

    session, inbox = sessions.chat(backend, wait=0), Inbox(backend)
    inbox.handler("openai:", attempts=1)(handle)
    send(inbox, "m", identity=sessions.IDENTITY)
    inbox.drain()
    assert inbox.get(sessions.IDENTITY, "m").result == b"bare held after"
