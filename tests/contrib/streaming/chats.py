"""The manual's streaming handler of each framework, on a Talker.

Each class has `inbox`, `handler`, `identity(name)` and `conversation(name)`, and the framework's
`model`.
"""

import asyncio
from functools import partial
from types import SimpleNamespace

import agents
import pydantic_ai
from agents.testing import assistant_message, function_call
from google import adk
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.prebuilt import ToolNode
from openai.types import responses
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from continuity.contrib import adk as adk_adapter
from continuity.contrib import openai_agents
from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.pydantic_ai import ContinuityDurability
from continuity.inbox import current_turn
from examples.comparison.openai_agents import texts_of
from tests.contrib import graph_agents
from tests.contrib.graphs import on
from tests.contrib.streaming.talker import documented, unique

agents.set_tracing_disabled(True)


class LangGraph:
    def __init__(self, backend, talker, *, tolerant=False):
        """With `tolerant`, the model gets each of the tool's exceptions as text."""

        class Model(graph_agents.Scripted):
            async def _astream(model, messages, *_, **options):
                async for kind, value in talker.reply(self._entries(messages)):
                    call = {"name": "look_up", "args": "{}", "id": value, "index": 0}
                    text, calls = (value, []) if kind == "text" else ("", [call])
                    yield ChatGenerationChunk(message=AIMessageChunk(text, tool_call_chunks=calls))

        self.model = Model
        tools = ToolNode([talker.look_up], handle_tool_errors=tolerant)
        self._graph = graph_agents.agent(id, tools, ContinuitySaver(backend=backend), model=Model)
        names = {"graph": self._graph, "HumanMessage": HumanMessage}
        self.inbox, self.handler = documented("langgraph.md", backend, **names)

    def identity(self, name):
        return f"langgraph:{name}"

    def conversation(self, name):
        return self._entries(self._graph.get_state(on(name)).values.get("messages", []))

    def _entries(self, messages):
        entries = []
        for each in messages:
            if each.type == "tool":
                entries.append(("result", each.tool_call_id, each.text))
            else:
                entries.append(("user" if each.type == "human" else "text", each.text))
                entries += [("call", call["id"]) for call in getattr(each, "tool_calls", ())]
        return entries


class OpenAIAgents:
    def __init__(self, backend, talker, *, tolerant=False):
        class Model(agents.Model):
            get_response = None

            async def stream_response(model, instructions, items, *_, **options):
                text, calls = "", []
                async for kind, value in talker.reply(list(map(self._entry, items))):
                    if kind == "call":
                        calls.append(function_call("look_up", {}, call_id=value))
                        continue
                    text += value
                    yield responses.ResponseTextDeltaEvent.model_construct(
                        type="response.output_text.delta", delta=value
                    )
                output = [assistant_message(text, item_id=unique()), *calls]
                response = responses.Response.model_construct(id=unique(), output=output)
                yield responses.ResponseCompletedEvent.model_construct(
                    type="response.completed", response=response
                )

        handling = {"failure_error_function": lambda *_: "failed"} if tolerant else {}
        tool = agents.function_tool(talker.look_up, **handling)
        self.model = Model()
        agent = agents.Agent("assistant", model=self.model, tools=[tool])
        names = {"agent": agent, "run_turn": openai_agents.run_turn}
        self.inbox, self.handler = documented("openai-agents.md", backend, **names)
        self._backend = backend

    def identity(self, name):
        return f"openai:{name}"

    def conversation(self, name):
        session = openai_agents.ContinuitySession(name, self._backend)
        return list(map(self._entry, asyncio.run(session.get_items())))

    def _entry(self, item):
        match item.get("type"):
            case "function_call":
                return "call", item["call_id"]
            case "function_call_output":
                return "result", item["call_id"], item["output"]
        return "user" if item["role"] == "user" else "text", *texts_of([item])


class PydanticAI:
    def __init__(self, backend, talker, *, tolerant=False):
        async def stream(messages, info):
            assert messages[0].parts[0].content == "Be brief."
            async for kind, value in talker.reply(self._entries(messages)):
                call = DeltaToolCall("look_up", "{}", tool_call_id=value)
                yield value if kind == "text" else {1: call}

        async def look_up():
            try:
                return await talker.look_up()
            except Exception:
                if not tolerant:
                    raise
                return "failed"

        self.model = FunctionModel(stream_function=stream)
        self.inbox, self.handler = documented(
            *("pydantic-ai.md", backend),
            os=SimpleNamespace(environ={"MODEL": self.model}),
            Agent=partial(pydantic_ai.Agent, tools=[look_up], system_prompt="Be brief."),
            ContinuityDurability=ContinuityDurability,
            ModelMessagesTypeAdapter=pydantic_ai.ModelMessagesTypeAdapter,
            current_turn=current_turn,
        )
        self._backend = backend

    def identity(self, name):
        return f"pydantic:{name}"

    def conversation(self, name):
        data = (saved := self._backend.load_current(self.identity(name))) and saved.data
        return self._entries(pydantic_ai.ModelMessagesTypeAdapter.validate_json(data or b"[]"))

    def _entries(self, messages):
        kinds = {
            "user-prompt": lambda part: ("user", part.content),
            "text": lambda part: ("text", part.content),
            "tool-call": lambda part: ("call", part.tool_call_id),
            "tool-return": lambda part: ("result", part.tool_call_id, part.content),
        }
        parts = (part for each in messages for part in each.parts)
        return [kinds[part.part_kind](part) for part in parts if part.part_kind != "system-prompt"]


class ADK:
    def __init__(self, backend, talker, *, tolerant=False):
        class Model(BaseLlm):
            async def generate_content_async(model, llm_request, stream=False):
                text, calls = "", []
                async for kind, value in talker.reply(self._entries(llm_request.contents)):
                    if kind == "call":
                        call = types.FunctionCall(id=value, name="look_up", args={})
                        calls.append(types.Part(function_call=call))
                        continue
                    text += value
                    assert stream
                    yield LlmResponse(content=types.ModelContent(value), partial=True)
                content = types.Content(role="model", parts=[types.Part(text=text), *calls])
                yield LlmResponse(content=content, finish_reason="STOP")

        self.model = Model(model="talker")
        agent = adk.Agent(name="assistant", model=self.model, tools=[talker.look_up])
        if tolerant:
            agent.on_tool_error_callback = lambda **_: {"result": "failed"}
        self._sessions = adk_adapter.ContinuitySessionService(backend)
        runner = adk.Runner(app_name="support", agent=agent, session_service=self._sessions)
        names = {"run_turn": adk_adapter.run_turn, "UserContent": types.UserContent}
        self.inbox, self.handler = documented("adk.md", backend, runner=runner, **names)

    def identity(self, name):
        return f"adk:support:u:{name}"

    def conversation(self, name):
        get = self._sessions.get_session(app_name="support", user_id="u", session_id=name)
        session = asyncio.run(get)
        return self._entries(each.content for each in (session.events if session else ()))

    def _entries(self, contents):
        def entry(role, part):
            if call := part.function_call:
                return "call", call.id
            if result := part.function_response:
                return "result", result.id, *result.response.values()
            return "user" if role == "user" else "text", part.text

        return [entry(each.role, part) for each in contents if each for part in each.parts]


CHATS = {each.__name__: each for each in (ADK, LangGraph, OpenAIAgents, PydanticAI)}
