"""Stands in for a language model: it follows a script, and takes its time."""

import re
import time

Line = dict[str, str]
"""Who said it as `role`, and its `text`. A call of the refund tool also has an `order`."""


def think() -> None:
    time.sleep(2)


def answer(chat: list[Line]) -> Line:
    think()
    last_answer = max((at for at, each in enumerate(chat) if each["role"] == "agent"), default=-1)
    new = chat[last_answer + 1 :]
    if receipts := [each["text"] for each in new if each["role"] == "tool"]:
        return {"role": "agent", "text": f"Your money is on its way: {receipts[0]}."}
    asked = " ".join(each["text"] for each in new if each["role"] == "user")
    if not asked:
        return {"role": "agent", "text": "Has your refund arrived?"}
    if "refund" not in asked.lower():
        return {"role": "agent", "text": "I can refund an order. Would you like that?"}
    if order := re.search(r"[0-9]+", asked):
        return {"role": "agent", "text": f"I will refund order {order[0]}.", "order": order[0]}
    return {"role": "agent", "text": 'Which order? Write "refund" and its number.'}
