"""An inbox in mid-work: `leave` runs on the release that is frozen, and `finish` on today's code.

`finish` expects all of this in every dump since 0.2.0, so add to it but change nothing.
"""

import asyncio
import json
import os
from datetime import timedelta

from google.adk import Runner
from google.adk.agents import BaseAgent
from google.adk.events import Event
from google.genai.types import Content, Part
from langgraph.types import Command

from continuity import testing
from continuity.contrib import adk, langgraph
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.promises.releases import graph

STORE = ContinuityStore()
INBOX = Inbox(STORE)


class Echo(BaseAgent):
    async def _run_async_impl(self, context):
        reply = Content(role="model", parts=[Part(text=f"re {context.user_content.parts[0].text}")])
        yield Event(author=self.name, invocation_id=context.invocation_id, content=reply)


SESSIONS = adk.ContinuitySessionService(STORE)
RUNNER = Runner(app_name="app", agent=Echo(name="echo"), session_service=SESSIONS)


def send(identity, *names, **options):
    for name in names:
        INBOX.send(identity, name.encode(), message_id=name, **options)


def drain(identity, handler, **options):
    inbox = Inbox(STORE)
    inbox.handler(identity, **options)(handler)
    inbox.drain(identity)


def append(turn):
    """Its result is the key of its step, as the first attempt recorded it."""
    recorded = turn.step("pay é", lambda key: {"key": key, "attempt": turn.message.attempts})
    turn.save(
        (turn.load() or b"") + b"".join(each.data for each in (turn.message, *turn.take_more()))
    )
    return json.dumps(recorded).encode()


def fail_in_a_step(turn):
    def call(key):
        raise KeyError(key)

    append(turn)
    turn.step("ship", call)


def die(turn):
    append(turn)
    os._exit(0)


def run_graph(turn):
    text = turn.message.data.decode()
    given = {"log": [text], "document": "d"} if text == "start" else Command(resume=text)
    return langgraph.run_turn(graph.GRAPH, turn, given)["document"].encode()


def run_adk(turn):
    question = Content(role="user", parts=[Part(text=turn.message.data.decode())])
    events = asyncio.run(adk.run_turn(RUNNER, turn, question))
    return events[-1].content.parts[0].text.encode()


def then_fail(handler):
    def handle(turn):
        handler(turn)
        raise ValueError("after the run")

    return handle


def adk_ids(kind):
    return {"app_name": "app", "user_id": kind, "session_id": "s"}


def leave(kind):
    send(f"{kind}:ended", "1", "2", "cancelled")
    INBOX.cancel(f"{kind}:ended", "cancelled")
    drain(f"{kind}:ended", append)
    send(f"{kind}:ended", "timer", delay=timedelta(days=30_000))
    for name, attempts in (("retrying", 12), ("failed", 1)):
        send(f"{kind}:{name}", "1", "2")
        drain(f"{kind}:{name}", fail_in_a_step, attempts=attempts)
    send(f"{kind}:running", "1", "2")
    if (pid := os.fork()) == 0:
        drain(f"{kind}:running", die)
    os.waitpid(pid, 0)
    for name in ("retrying", "running"):
        send(f"{kind}:{name}", "3")

    asking, answering = (graph.SAVER.identity(f"{kind}-{each}") for each in ("asking", "answering"))
    send(asking, "start")
    drain(asking, then_fail(run_graph))
    send(answering, "start")
    drain(answering, run_graph)
    send(answering, "approved")
    drain(answering, then_fail(run_graph))
    send(chat := SESSIONS.identity(**adk_ids(kind)), "hi")
    drain(chat, then_fail(run_adk))


def finish(kind):
    def ship(turn):
        if turn.message.message_id == "1":
            keys.append(turn.step("ship", str))
        return append(turn)

    def go_on(identity, handler):
        testing.take_over(identity)
        testing.make_due(identity)
        drain(identity, handler)
        assert {each.state for each in INBOX.list_messages(identity=identity)} <= {
            "done",
            "cancelled",
        }

    first, taken = (INBOX.get(f"{kind}:ended", each) for each in "12")
    assert first.result == taken.result is not None
    errors = [INBOX.get(f"{kind}:{name}", "1").error for name in ("retrying", "failed")]
    assert INBOX.retry(f"{kind}:failed", "2")
    keys = []
    expected = {"retrying": b"123", "failed": b"12", "running": b"123", "ended": b"12timer"}
    for name, state in expected.items():
        go_on(identity := f"{kind}:{name}", ship)
        assert STORE.load_current(identity).data == state
        first, taken = (INBOX.get(identity, each) for each in "12")
        assert first.result == taken.result
        assert json.loads(first.result)["attempt"] == 1
    assert errors == [f"KeyError: '{key}'" for key in keys[:2]]

    for name, document in (("asking", "d drafted"), ("answering", "d drafted approved")):
        go_on(graph.SAVER.identity(f"{kind}-{name}"), run_graph)
        state = graph.GRAPH.get_state(graph.on(f"{kind}-{name}")).values
        assert (state["document"], state["log"].count("start")) == (document, 1)
    go_on(chat := SESSIONS.identity(**adk_ids(kind)), run_adk)
    events = asyncio.run(SESSIONS.get_session(**adk_ids(kind))).events
    assert [each.content.parts[0].text for each in events] == ["hi", "re hi"]
    assert INBOX.get(chat, "hi").result == b"re hi"
    assert not list(STORE.list_events(kind="step_abandoned"))
