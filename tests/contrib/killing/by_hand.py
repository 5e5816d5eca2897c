"""An agent's loop with no framework, and the mistakes that the checks have to catch in it."""

import json
from dataclasses import asdict
from uuid import uuid4

from continuity.inbox import Inbox
from tests.contrib.killing import ledger, model
from tests.contrib.killing.model import Call, Question, Result
from tests.contrib.killing.scenarios import Refunds


def dumped(entries):
    return [[type(each).__name__, asdict(each)] for each in entries]


def loaded(entries):
    return [getattr(model, kind)(**fields) for kind, fields in entries]


def refunds(backend, mistake=None):
    def decide(turn, chat):
        if mistake == "unrecorded reply":
            return model.reply(chat)
        return loaded(turn.step("model", lambda key, _: dumped(model.reply(chat)), dumped(chat)))

    def pay(key, order):
        return ledger.pay(uuid4().hex if mistake == "new key" else key, order)

    def refund(turn, call):
        return turn.step("refund", pay, 7 if mistake == "other order" else call.order)

    def handle(turn):
        chat = [*loaded(json.loads(turn.load() or "[]")), Question(turn.message.data.decode())]
        if mistake == "question twice" and turn.message.attempts > 1:
            chat.append(chat[-1])
        while isinstance((parts := decide(turn, chat))[0], Call):
            chat += [*parts, *(Result(each.id, refund(turn, each)) for each in parts)]
        turn.save(json.dumps(dumped(chat + parts)).encode())
        return parts[0].text.encode()

    inbox = Inbox(backend)
    inbox.handler("chat")(handle)
    return Refunds(
        inbox,
        ask=lambda chat, text: inbox.send(chat, text.encode()),
        conversation=lambda chat: loaded(json.loads(backend.load_current(chat).data)),
    )
