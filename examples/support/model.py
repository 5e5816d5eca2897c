"""Stands in for a language model: it follows a script, and takes its time."""

import random
import re
import time
from collections.abc import Iterator

Line = dict[str, str]
"""Who said it as `role`, and its `text`. A call of the refund tool also has an `order`."""

ALREADY_REFUNDED = "already refunded"
SECONDS_PER_WORD = 0.2
# Like a real model, this one may word the same answer differently when it is asked again.
OFFERS = [
    "Thanks for writing! If something went wrong with an order, I can refund it for you.",
    "Hello, and welcome. Refunds are what I do best, so tell me which order you mean.",
]


def think() -> None:
    time.sleep(2)


def write(text: str) -> Iterator[str]:
    """The text word by word, as a model's API streams it."""
    for word in re.findall(r"\s*\S+", text):
        time.sleep(SECONDS_PER_WORD)
        yield word


def answer(chat: list[Line]) -> Line:
    think()
    answers = (
        at for at, each in enumerate(chat) if each["role"] == "agent" and "order" not in each
    )
    new = chat[max(answers, default=-1) + 1 :]
    asked = [each["text"] for each in new if each["role"] == "user"]
    if not asked:
        return {"role": "agent", "text": "Has your refund arrived?"}
    if "refund" not in " ".join(asked).lower():
        return {"role": "agent", "text": random.choice(OFFERS)}
    orders = [found[1] for each in asked if (found := re.search("0*([0-9]+)", each))]
    if not orders:
        return {"role": "agent", "text": 'Which order? Write "refund" and its number.'}
    handled = {each.get("order") for each in new}
    if order := next((each for each in orders if each not in handled), None):
        return {"role": "agent", "text": f"I will see to order {order}.", "order": order}
    outcomes = [each["text"] for each in new if each["role"] == "tool"]
    if receipts := [each for each in outcomes if each != ALREADY_REFUNDED]:
        return {"role": "agent", "text": f"Your money is on its way: {', '.join(receipts)}."}
    return {"role": "agent", "text": "That has been refunded already."}
