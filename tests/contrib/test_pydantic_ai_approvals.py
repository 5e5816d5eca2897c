"""The manual's handler for approvals."""

import json

import pytest
from pydantic_ai import ModelHTTPError, ToolCallPart

from continuity import testing
from continuity.inbox import Inbox
from tests.contrib.pages import examples_in
from tests.contrib.scripted_pydantic_ai import Script, durable

pytestmark = pytest.mark.on_lowest

IDENTITY = "approving:1"
OUTAGE = ModelHTTPError(503, "scripted")


def refund(order, call_id="always the same"):
    return ToolCallPart("refund_in_full", {"order": order}, call_id)


class Chat:
    def __init__(self, backend, *replies):
        self.inbox, self.payments = Inbox(backend), {}
        names = {"inbox": self.inbox, "agent": durable(Script(*replies).model), "pay": self._pay}
        exec(next(each for each in examples_in("pydantic-ai.md") if "approving" in each), names)

    def _pay(self, key, order):
        return f"paid {self.payments.setdefault(key, order)}"

    @property
    def paid(self):
        return list(self.payments.values())

    def send(self, **sent):
        """Sends a message, and returns it after its first attempt."""
        message = self.inbox.send(IDENTITY, json.dumps(sent).encode())
        self.inbox.drain()
        return self.inbox.get(IDENTITY, message.message_id)

    def say(self, **sent):
        message = self.send(**sent)
        assert message.state == "done", message.error
        return json.loads(message.result)


NOT_OPEN = {"error": "That question is not open."}


@pytest.mark.parametrize("approved", [True, False])
def test_a_late_answer_does_not_reach_the_next_question(backend, approved):
    chat = Chat(backend, refund(5), refund(9999), "{1}")
    (first,) = chat.say(prompt="refund 5")["questions"]
    (second,) = chat.say(prompt="no, 9999")["questions"]
    assert (chat.say(question=first, approved=approved), chat.paid) == (NOT_OPEN, [])
    assert chat.say(question=second, approved=True) == {"text": "paid 9999"}


def test_a_repeated_answer_does_not_reach_the_next_question(store):
    chat = Chat(store, refund(5), refund(5))
    (first,) = chat.say(prompt="refund 5")["questions"]
    assert "questions" in chat.say(question=first, approved=True)
    assert (chat.say(question=first, approved=True), chat.paid) == (NOT_OPEN, [5])


def test_each_of_two_questions_gets_its_own_answer(store):
    chat = Chat(store, [refund(5, "a"), refund(6, "b")], "done")
    five, six = chat.say(prompt="refund both")["questions"]
    assert chat.say(question=five, approved=False) == {}
    assert chat.say(question=five, approved=True) == NOT_OPEN
    assert (chat.say(question=six, approved=True), chat.paid) == ({"text": "done"}, [6])


def test_a_retried_answer_pays_once(store):
    chat = Chat(store, refund(5), OUTAGE, "{0}")
    (question,) = chat.say(prompt="refund 5")["questions"]
    message = chat.send(question=question, approved=True)
    testing.make_due(IDENTITY)
    chat.inbox.drain()
    assert chat.inbox.get(IDENTITY, message.message_id).result == b'{"text": "paid 5"}'
    assert chat.paid == [5]


@pytest.mark.parametrize("answers_again", [True, False])
def test_an_answer_cancelled_after_it_paid_does_not_harm_the_next_message(store, answers_again):
    chat = Chat(store, refund(5), OUTAGE, "done")
    (question,) = chat.say(prompt="refund 5")["questions"]
    assert chat.inbox.cancel(IDENTITY, chat.send(question=question, approved=True).message_id)
    following = {"question": question, "approved": True} if answers_again else {"prompt": "well?"}
    assert (chat.say(**following), chat.paid) == ({"text": "done"}, [5])
