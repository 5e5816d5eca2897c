"""A chat's handler with no framework. The words of the user's message tell it what to do."""

import asyncio
import json
import os
from pathlib import Path
from uuid import uuid4

from continuity.contrib.chat import Reply
from continuity.inbox import Fail

SECRET = "the key is sk-123"


async def gate(name):
    """Waits until the test has made a file of that name."""
    path = Path(os.environ["CHAT_GATES"], name)
    await asyncio.to_thread(path.with_suffix(".reached").touch)
    while not await asyncio.to_thread(path.exists):
        await asyncio.sleep(0.02)


async def obey(turn):
    reply = Reply(turn, json.loads(await turn.aload() or "[]"))
    async with turn.until_interrupted():
        for call, answer in reply.answers if reply.is_resumed else ():
            if answer.approved:
                await perform(turn, reply, call.input["then"])
                reply.tool_result(call.id, {"paid": call.input["order"]})
            reply.text("Paid." if answer.approved else f"Not paid: {answer.reason}")
        await perform(turn, reply, reply.question)
    reply.save()


async def perform(turn, reply, words):
    for word in words.split():
        match word.split("=", 1):
            case ["think"]:
                reply.reasoning(f"Thought {turn.message.attempts}.")
            case ["attempt"]:
                reply.text(f"Attempt {turn.message.attempts}.")
            case ["random"]:
                reply.text(uuid4().hex)
            case ["tool"]:
                call = reply.tool_call("look_up", {"order": 7}, call_id="reused")
                reply.tool_result(call, {"status": "shipped"})
            case ["unfinished"]:
                reply.tool_call("look_up", {})
            case ["refund", *then]:
                asked = {"order": 7, "then": "".join(then).replace(",", " ")}
                reply.ask_approval(reply.tool_call("refund", asked))
            case ["seen"]:
                reply.text(json.dumps([each["role"] for each in reply.messages]))
            case ["wait", name]:
                await gate(name)
            case ["crash"] if turn.message.attempts == 1:
                raise RuntimeError(SECRET)
            case ["fail", name] if not Path(os.environ["CHAT_GATES"], name).exists():
                raise Fail(SECRET)
            case ["crash"] | ["fail", _]:
                pass
            case _:
                reply.text(f"{word} ")
