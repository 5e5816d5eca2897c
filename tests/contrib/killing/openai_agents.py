import asyncio
import json

import agents
from agents.testing import assistant_message, function_call

from continuity.contrib.openai_agents import ContinuitySession, TurnSession, run_turn
from continuity.inbox import Inbox, current_turn
from examples.comparison.openai_agents import texts_of
from tests.contrib.killing import ledger, log, model
from tests.contrib.killing.model import Answer, Call, Question, Result
from tests.contrib.killing.scenarios import Echo, Refunds
from tests.contrib.pages import recipe
from tests.contrib.scripted_openai import Named, agent_that, says, scripted


def items_of(backend, chat):
    return asyncio.run(ContinuitySession(chat, backend).get_items())


def served(backend, run):
    async def handle(turn):
        return (await run(turn, turn.message.data.decode())).final_output.encode()

    inbox = Inbox(backend)
    inbox.handler("openai:")(handle)
    return inbox, lambda chat, text: inbox.send(f"openai:{chat}", text.encode())


def echo(backend):
    """The handler that 0.2.0 documents."""

    def reply(call):
        log.point("reply")
        return says(f"re {texts_of(call.input)[-1]}")

    def run(turn, text):
        return agents.Runner.run(agent, text, session=TurnSession(turn))

    agent = agent_that(*[reply] * 1000)
    return Echo(*served(backend, run), lambda chat: texts_of(items_of(backend, chat)))


def as_entry(item):
    match item:
        case {"type": "function_call"}:
            return Call(item["call_id"], json.loads(item["arguments"])["order"])
        case {"type": "function_call_output"}:
            return Result(item["call_id"], item["output"])
    return (Question if item["role"] == "user" else Answer)(*texts_of([item]))


def as_item(part):
    if isinstance(part, Call):
        return function_call("refund", {"order": part.order}, call_id=part.id)
    return assistant_message(part.text, item_id=part.text)


def refunds(backend, *traits):
    """The manual's handler, or with the trait "streamed" a handler whose run is streamed."""

    def reply(call):
        return list(map(as_item, model.reply(list(map(as_entry, call.input)))))

    def refund(order: int):
        return current_turn().step("refund", ledger.pay, order)

    async def arefund(order: int):
        return await current_turn().astep("refund", ledger.pay, order)

    def run(turn, text):
        config = {"model_provider": Named(own=own)}
        return run_turn(agent, turn, text, on_stream=lambda event: None, run_config=config)

    own = scripted(*[reply] * 1000)
    tool = agents.function_tool(refund if "sync" in traits else arefund, name_override="refund")
    agent = agents.Agent("assistant", model="own" if "named" in traits else own, tools=[tool])
    if "streamed" in traits:
        inbox, ask = served(backend, run)
    else:
        inbox, ask = recipe("openai-agents.md", backend, agent=agent)
    return Refunds(inbox, ask, lambda chat: list(map(as_entry, items_of(backend, chat))))
