import asyncio
import os

from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext, ToolReturnPart
from pydantic_ai.models import infer_model

from continuity.contrib.pydantic_ai import ContinuityDurability, chat_turn
from continuity.inbox import Inbox, Turn, current_turn
from continuity.store import ContinuityStore
from examples.support import model, payments

FOLLOW_UP_AFTER = 10

store = ContinuityStore()
inbox = Inbox(store)
agent = Agent(
    infer_model(os.environ.get("MODEL") or model.scripted),
    name="support",
    instructions="You are a shop's support agent. Be brief, and write plain text. To refund an "
    "order, call the tool, which asks the customer to confirm.",
    output_type=[str, DeferredToolRequests],
    capabilities=[ContinuityDurability()],
)


@inbox.handler("support:", ttl=3)
async def support(turn: Turn) -> None:
    # The customer has written first. A follow-up now would also decline an open approval.
    turn.cancel_message(turn.identity, name="follow-up")
    await chat_turn(agent, turn)


@agent.tool
async def refund(ctx: RunContext[object], order: int) -> str:
    """Refunds one of the customer's orders in full."""
    # A provider forgets its keys after a while, but the conversation remembers.
    results = (p for each in ctx.messages for p in each.parts if isinstance(p, ToolReturnPart))
    if any(str(each.content).endswith(f" for order {order}") for each in results):
        return model.ALREADY_REFUNDED
    if not ctx.tool_call_approved:
        raise ApprovalRequired
    _, customer, _ = (turn := current_turn()).identity.split(":")
    receipt: str = await turn.astep("refund", pay, customer, order)
    turn.send(turn.identity, model.FOLLOW_UP, name="follow-up", delay=FOLLOW_UP_AFTER)
    return receipt


async def pay(key: str, customer: str, order: int) -> str:
    # The step's key covers one message. Another message may ask for the same order.
    once = f"refund-{customer}-{order}"
    return await asyncio.to_thread(payments.refund, order, idempotency_key=once)
