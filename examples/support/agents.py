import json

from continuity.inbox import Inbox, Turn, current_turn
from continuity.store import ContinuityStore
from examples.support import model, payments

FOLLOW_UP_AFTER = 10

store = ContinuityStore()
inbox = Inbox(store)


def ask_model(key: str, chat: list[model.Line]) -> model.Line:
    reply = model.answer(chat)
    for word in model.write(reply["text"]):
        current_turn().emit(word)
    current_turn().emit("\n")
    return reply


def refund(key: str, order: str) -> str:
    # The step's key covers one message. Another message may ask for the same order.
    return payments.refund(order, idempotency_key=f"refund-{order}")


@inbox.handler("support:", ttl=3)
def support(turn: Turn) -> bytes:
    chat = json.loads(turn.load() or "[]")
    new = [turn.message]
    while new:
        chat += [json.loads(each.data or "") for each in new]
        reply: model.Line = turn.step("model", ask_model, chat)
        # The customer may have written again while the model was thinking.
        new = turn.take_more()
    while order := reply.get("order"):
        # A provider forgets its keys after a while, but the chat remembers.
        if any(line.get("order") == order for line in chat):
            outcome = model.ALREADY_REFUNDED
        else:
            outcome = turn.step("refund", refund, order)
            reminder = {"role": "timer", "text": "Ask how it went."}
            turn.send(turn.identity, json.dumps(reminder).encode(), delay=FOLLOW_UP_AFTER)
        chat += [reply, {"role": "tool", "text": outcome}]
        reply = turn.step("model", ask_model, chat)
    turn.save(json.dumps([*chat, reply]).encode())
    return reply["text"].encode()
