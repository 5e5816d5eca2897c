"""Stands in for a language model: it follows a script, and takes its time."""

import asyncio
import json
import random
import re
from collections.abc import AsyncIterator

from pydantic_ai import ModelMessage, ModelResponse, ToolReturnPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

ALREADY_REFUNDED = "This order has been refunded already."
FOLLOW_UP = "The customer has been quiet. Ask whether their refund has arrived."
SECONDS_PER_WORD = 0.1
# Like a real model, this one may word the same answer differently when it is asked again.
OFFERS = [
    "Thanks for writing! I am a scripted stand-in for a language model, so I know just one trick. "
    "If something went wrong with an order, I can refund it for you. Shall I?",
    "Hello, and welcome. I follow a short script, so most questions are beyond me, but refunds "
    "are what I do best. Would you like one for an order of yours?",
]
# Long enough to try Stop, a reload or a kill.
STORY = "Once upon a time a parcel set out for your door. " + " ".join(
    f"On day {day} it was scanned at depot {day * 7 % 23}, and sent on its way again."
    for day in range(1, 41)
)


async def think() -> None:
    await asyncio.sleep(0.7)


async def write(text: str) -> AsyncIterator[str]:
    """The text word by word, as a model's API streams it."""
    for word in re.findall(r"\s*\S+", text):
        await asyncio.sleep(SECONDS_PER_WORD)
        yield word


def decide(messages: list[ModelMessage]) -> tuple[str, list[int]]:
    """What to say, and which orders to refund."""
    prompts = [str(p.content) for p in messages[-1].parts if isinstance(p, UserPromptPart)]
    if not prompts:
        results = (each for each in messages[-1].parts if isinstance(each, ToolReturnPart))
        return " ".join(map(report, results)), []
    if (said := prompts[-1]) == FOLLOW_UP:
        return "Just checking in: has your refund arrived?", []
    words = set(re.findall("[a-z]+", said.lower()))
    if "story" in words:
        return STORY, []
    if orders := list(dict.fromkeys(map(int, re.findall(r"\b[0-9]{1,9}\b", said)))):
        # In "not 66, 67" the last number corrects the first.
        return "Let me see to that.", orders if "and" in words else orders[-1:]
    replies = (each for each in reversed(messages) if isinstance(each, ModelResponse))
    before, is_yes = next(replies, ModelResponse([])), words & {"yes", "yeah", "ok", "sure"}
    if "arrived" in (before.text or "") and (is_yes or words & {"no", "not"}):
        return "Glad to hear it!" if is_yes else "It can take three working days to show.", []
    if is_yes and before.tool_calls:
        asked = [each.args_as_dict()["order"] for each in before.tool_calls]
        return "Good. Since this moves money, please confirm with the button.", asked
    if is_yes or "refund" in words:
        return "Of course. What is the number of the order?", []
    if words & {"no", "thanks", "thank", "bye"}:
        return "All right. I am here if you need anything else.", []
    return random.choice(OFFERS), []


def report(result: ToolReturnPart) -> str:
    if result.outcome != "success":
        return "All right, I have not refunded that order."
    if result.content == ALREADY_REFUNDED:
        return "That order has been refunded already, so I have not paid it again."
    return f"Done! Your money is on its way, with {result.content}."


async def stream(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    await think()
    text, orders = decide(messages)
    async for word in write(text):
        yield word
    for index, order in enumerate(orders, 1):
        yield {index: DeltaToolCall("refund", json.dumps({"order": order}))}


scripted = FunctionModel(stream_function=stream)
