import json
import os
from concurrent.futures import ThreadPoolExecutor

from asgiref.sync import SyncToAsync
from pydantic_ai import Agent, ModelMessagesTypeAdapter, TextPart, ToolCallPart

from continuity.inbox import Inbox, current_turn
from tests.contrib.killing import ledger, log, model
from tests.contrib.killing.model import Answer, Call, Question, Result
from tests.contrib.killing.scenarios import Echo, Refunds
from tests.contrib.pages import examples_in, recipe
from tests.contrib.scripted_pydantic_ai import durable, model_of, run_sync, streamed

PAGE = "pydantic-ai.md"


def renew_asgirefs_thread():
    """drain() uses asgiref's thread for run_sync(), and a fork does not copy that thread."""
    SyncToAsync.single_thread_executor = ThreadPoolExecutor(1)


os.register_at_fork(after_in_child=renew_asgirefs_thread)


def echo(backend):
    """An agent without the capability, as in release 0.2.0."""

    def reply(messages):
        log.point("reply")
        return [TextPart(f"re {messages[-1].parts[0].content}")]

    def texts(name):
        messages = json.loads(backend.load_current(f"pydantic:{name}").data)
        return [each["parts"][0]["content"] for each in messages]

    return Echo(*recipe(PAGE, backend, agent=Agent(model_of(reply))), texts)


def entries(messages):
    kinds = {
        "user-prompt": lambda part: Question(part.content),
        "tool-call": lambda part: Call(part.tool_call_id, part.args_as_dict()["order"]),
        "tool-return": lambda part: Result(part.tool_call_id, part.content),
        "text": lambda part: Answer(part.content),
    }
    return [kinds[part.part_kind](part) for message in messages for part in message.parts]


def reply(messages):
    return [
        ToolCallPart("refund", {"order": each.order}, each.id)
        if isinstance(each, Call)
        else TextPart(each.text)
        for each in model.reply(entries(messages))
    ]


def refunds(backend, style="manual"):
    async def refund(order: int):
        return await current_turn().astep("refund", ledger.pay, order)

    def loaded(data):
        return ModelMessagesTypeAdapter.validate_json(data or b"[]")

    def saved(turn, result):
        turn.save(result.all_messages_json())
        return result.response.text.encode()

    def handle_sync(turn):
        history = loaded(turn.load())
        return saved(turn, run_sync(agent, turn.message.data.decode(), message_history=history))

    async def handle_streaming(turn):
        prompt, history = turn.message.data.decode(), loaded(await turn.aload())
        return saved(turn, await streamed(agent, prompt, message_history=history))

    agent = durable(model_of(reply))
    inbox, ask = recipe(PAGE, backend, agent=agent)
    if style == "streaming":
        agent = durable(model_of(reply), refund)
    else:
        tool = next(each for each in examples_in(PAGE) if "def refund(" in each)
        exec(tool, {"agent": agent, "pay": ledger.pay})
    if style != "manual":
        inbox = Inbox(backend)
        inbox.handler("pydantic:")(handle_sync if style == "sync" else handle_streaming)
    return Refunds(
        inbox, ask, lambda chat: entries(loaded(backend.load_current(f"pydantic:{chat}").data))
    )
