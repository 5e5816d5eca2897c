import json

from continuity.inbox import Inbox, Turn
from continuity.store import ContinuityStore
from examples.support import model, payments

FOLLOW_UP_AFTER = 10

store = ContinuityStore()
inbox = Inbox(store)


@inbox.handler("support:", ttl=3)
def support(turn: Turn) -> bytes:
    chat = json.loads(turn.load() or "[]")
    new = [turn.message]
    while new:
        chat += [json.loads(each.data or "") for each in new]
        reply = model.answer(chat)
        # The customer may have written again while the model was thinking.
        new = turn.take_more()
    if order := reply.get("order"):
        receipt = turn.step("refund", lambda key: payments.refund(order, idempotency_key=key))
        chat += [reply, {"role": "tool", "text": receipt}]
        reply = model.answer(chat)
        reminder = {"role": "timer", "text": "Ask how it went."}
        turn.send(turn.identity, json.dumps(reminder).encode(), delay=FOLLOW_UP_AFTER)
    turn.save(json.dumps([*chat, reply]).encode())
    return reply["text"].encode()
