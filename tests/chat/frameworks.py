"""Each framework's chat handler from the manual, on a model that never repeats a token."""

from functools import partial
from uuid import uuid4

import agents
import pydantic_ai
from google import adk
from langgraph.prebuilt import ToolNode, ToolRuntime
from pydantic_ai import ApprovalRequired, DeferredToolRequests, RunContext

from continuity.contrib import adk as adk_adapter
from continuity.contrib import langgraph, openai_agents
from continuity.contrib import pydantic_ai as pydantic_adapter
from continuity.inbox import current_turn
from tests.contrib import graph_agents
from tests.contrib.streaming.chats import CHATS
from tests.contrib.streaming.talker import Talker


class Clerk(Talker):
    """Its tool pays once for each key."""

    def __init__(self, *, needs_approval=False):
        super().__init__()
        self.needs_approval, self.paid = needs_approval, {}

    async def look_up(self) -> str:
        """Pays."""

        async def pay(key):
            self.paid.setdefault(key, uuid4().hex)
            await self.reach("step")
            return self.paid[key]

        receipt = await current_turn().astep("pay", pay)
        await self.reach("tool")
        return receipt


def with_pydantic_ai(backend, clerk, model):
    async def look_up(ctx: RunContext) -> str:
        if clerk.needs_approval and not ctx.tool_call_approved:
            raise ApprovalRequired
        return await clerk.look_up()

    agent = pydantic_ai.Agent(
        model,
        name="clerk",
        system_prompt="Be brief.",
        tools=[look_up],
        output_type=[str, DeferredToolRequests],
        capabilities=[pydantic_adapter.ContinuityDurability()],
    )
    return partial(pydantic_adapter.chat_turn, agent), pydantic_adapter.chat_history(backend)


def with_langgraph(backend, clerk, model):
    async def look_up(runtime: ToolRuntime) -> str:
        """Pays."""
        if clerk.needs_approval and (refusal := langgraph.ask_approval(runtime)):
            return refusal
        return await clerk.look_up()

    saver = langgraph.ContinuitySaver(backend=backend)
    graph = graph_agents.agent(id, ToolNode([look_up]), saver, model=model)
    return partial(langgraph.chat_turn, graph), langgraph.chat_history(graph)


def with_openai_agents(backend, clerk, model):
    agent = agents.Agent("clerk", model=model, tools=[agents.function_tool(clerk.look_up)])
    return partial(openai_agents.chat_turn, agent), openai_agents.chat_history(backend)


def with_adk(backend, clerk, model):
    agent = adk.Agent(name="clerk", model=model, tools=[clerk.look_up])
    sessions = adk_adapter.ContinuitySessionService(backend)
    runner = adk.Runner(app_name="support", agent=agent, session_service=sessions)
    return partial(adk_adapter.chat_turn, runner), adk_adapter.chat_history(backend)


BUILDERS = {
    "ADK": with_adk,
    "LangGraph": with_langgraph,
    "OpenAIAgents": with_openai_agents,
    "PydanticAI": with_pydantic_ai,
}


class Framework:
    def __init__(self, name, backend, clerk):
        scripted = CHATS[name](backend, clerk)
        self.clerk, self.identity, self.conversation = (
            clerk,
            scripted.identity,
            scripted.conversation,
        )
        self._run, self.history = BUILDERS[name](backend, clerk, scripted.model)

    async def handle(self, turn):
        await self._run(turn)
