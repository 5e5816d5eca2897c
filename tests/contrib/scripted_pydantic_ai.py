"""A scripted model for Pydantic AI, and a way to run one message's attempts."""

import asyncio
import inspect
import json

import pytest
from asgiref.sync import sync_to_async
from django.db import connections
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from continuity import testing
from continuity.contrib.pydantic_ai import ContinuityDurability
from continuity.inbox import Inbox


@pytest.fixture(scope="module", autouse=True)
def closes_asgirefs_connection():
    """An open connection in asgiref's thread would keep the test database in use."""
    yield
    asyncio.run(sync_to_async(connections.close_all)())


def model_of(reply, **options):
    """reply(messages) gives the parts, or an awaitable of them. The model can also stream."""

    async def parts(messages):
        return await each if inspect.isawaitable(each := reply(messages)) else each

    async def respond(messages, info):
        return ModelResponse(await parts(messages))

    async def stream(messages, info):
        for at, part in enumerate(await parts(messages)):
            if isinstance(part, TextPart):
                yield part.content[:1]
                yield part.content[1:]
            else:
                arguments = json.dumps(part.args)
                yield {at: DeltaToolCall(part.tool_name, arguments, tool_call_id=part.tool_call_id)}

    return FunctionModel(respond, stream_function=stream, **options)


class Script:
    """Gives its replies in order, each once: a text, calls, or an error to raise."""

    def __init__(self, *replies):
        self.replies, self.asked = replies, 0
        self.model = model_of(self._reply)

    def _reply(self, messages):
        self.asked += 1
        if isinstance(reply := self.replies[self.asked - 1], Exception):
            raise reply
        if isinstance(reply, str):
            return [TextPart(reply.format(*results_in(messages)))]
        return reply if isinstance(reply, list) else [reply]


def call(name, **arguments):
    return ToolCallPart(name, arguments)


def results_in(messages):
    return [p.content for m in messages for p in m.parts if p.part_kind == "tool-return"]


def durable(model, *tools, name="support", capabilities=(), **options):
    capabilities = [*capabilities, ContinuityDurability()]
    return Agent(model, name=name, tools=tools, capabilities=capabilities, **options)


async def streamed(agent, prompt, **options):
    async with agent.run_stream(prompt, **options) as result:
        await result.get_output()
    return result


def run_sync(agent, prompt, **options):
    """Closes the event loop that Pydantic AI would leave open in this thread."""
    with asyncio.Runner() as runner:
        runner.get_loop()
        return agent.run_sync(prompt, **options)


def handled(backend, work, *, crashes=1, attempts=4):
    """Returns the ended message. The first `crashes` attempts fail after work(turn) returns."""

    def end(turn, result):
        assert turn.message.attempts > crashes, "a crash"
        return json.dumps(result).encode()

    async def ahandle(turn):
        return end(turn, await work(turn))

    inbox = Inbox(backend)
    handle = ahandle if inspect.iscoroutinefunction(work) else lambda turn: end(turn, work(turn))
    inbox.handler("a", attempts=attempts)(handle)
    message = inbox.send("a", b"")
    while inbox.drain():
        testing.make_due("a")
    return inbox.get("a", message.message_id)


def result_of(message):
    assert message.state == "done", message.error
    return json.loads(message.result)


def running(agent, prompt="go", **options):
    async def work(turn):
        return (await agent.run(prompt, **options)).output

    return work
