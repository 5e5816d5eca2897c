"""The support agent, through its routes. test_support_in_browser.py has its page."""

from itertools import count

import pytest
from rest_framework.authentication import SessionAuthentication
from rest_framework.views import APIView

from continuity import testing
from examples.support import model, payments
from examples.support.agents import FOLLOW_UP_AFTER, inbox
from tests.chat.browser import Browser, outline
from tests.support.servers import run_python

pytestmark = pytest.mark.django_db(transaction=True)


class Customer(Browser):
    ids = count()

    def says(self, text):
        self.write(text, f"u{next(self.ids)}")
        return self.reply()

    def answers(self, approved=True):
        self.post(self.answered(approved)).close()
        return self.reply()

    def reply(self):
        inbox.drain()
        return outline(self.history())[-1][1:]

    def asked_for(self):
        asking = (p for p in self.history()[-1]["parts"] if p["state"] == "approval-requested")
        return [each["input"]["order"] for each in asking]


@pytest.fixture
def ann(settings, tmp_path, monkeypatch):
    async def think():
        pass

    settings.ROOT_URLCONF, settings.SUPPORT_LEDGER = "examples.support.urls", tmp_path / "ledger"
    monkeypatch.setattr(APIView, "authentication_classes", [SessionAuthentication])
    monkeypatch.setattr(model, "think", think)
    monkeypatch.setattr(model, "SECONDS_PER_WORD", 0)
    return Customer()


def refund(customer, text="Refund order 7"):
    customer.says(text)
    return customer.answers()


def test_a_refund_is_paid_once_although_its_turn_is_taken_over(ann, monkeypatch):
    def pay_and_be_taken_over(order, idempotency_key):
        monkeypatch.setattr(payments, "refund", pay)
        testing.take_over(f"support:{ann.user.pk}:c")
        return pay(order, idempotency_key=idempotency_key)

    pay = payments.refund
    monkeypatch.setattr(payments, "refund", pay_and_be_taken_over)
    assert refund(ann)[1] == ("output-available", "receipt 1 for order 7")
    assert payments.refunded_orders() == [7]


@pytest.mark.parametrize("again", ["Refund order 7", "refund 007, I said"])
def test_an_order_is_not_refunded_again_even_if_the_provider_forgets_its_key(ann, settings, again):
    refund(ann)
    settings.SUPPORT_LEDGER = settings.SUPPORT_LEDGER.with_name("next week")
    assert "refunded already" in ann.says(again)[-1]
    assert (ann.asked_for(), payments.refunded_orders()) == ([], [])


def test_an_order_is_not_refunded_again_after_an_answer_that_paid_and_failed(ann, monkeypatch):
    ann.says("Refund order 7")
    with monkeypatch.context() as outage:
        outage.setattr(model, "report", None)
        ann.answers()
        while not list(inbox.list_messages(state="failed")):
            testing.advance(300)
            inbox.drain()
    assert payments.refunded_orders() == [7]
    assert refund(ann)[1] == ("output-available", "receipt 1 for order 7")


def test_a_retry_keeps_the_decision_of_a_model_that_would_now_pick_another_order(ann, monkeypatch):
    orders = count(1)
    monkeypatch.setattr(model, "decide", lambda messages: ("", [next(orders)]))
    with monkeypatch.context() as broken:
        broken.setattr("continuity.inbox.Turn.save", None)
        ann.says("Refund any order")
    testing.advance(60)
    inbox.drain()
    assert ann.asked_for() == [1]


@pytest.mark.parametrize(
    ("chat", "orders"),
    [
        (["Refund order 66", "No sorry, order 67"], [67]),
        (["Refund not 66, 67"], [67]),
        (["Hello", "yes", "1042"], [1042]),
        (["Refund order 5", "yes"], [5]),
        (["Refund 7 and 8 and 7"], [7, 8]),
    ],
)
def test_the_script_understands_a_person(ann, chat, orders):
    for text in chat:
        ann.says(text)
    assert (ann.asked_for(), payments.refunded_orders()) == (orders, [])
    ann.answers()
    assert sorted(payments.refunded_orders()) == orders


@pytest.mark.slow
def test_an_unknown_model_is_refused_at_the_start(tmp_path):
    variables = {"MODEL": "nonsense", "SUPPORT_DATABASE": str(tmp_path / "db")}
    done = run_python("-m", "examples.support", check=False, **variables)
    assert done.stderr.startswith("MODEL cannot be used. Unknown model")


def test_a_declined_refund_is_not_paid(ann):
    ann.says("Refund order 7")
    assert "not refunded" in ann.answers(False)[-1]
    assert payments.refunded_orders() == []


def test_the_agent_follows_up_unless_the_customer_writes_first(ann):
    refund(ann)
    testing.advance(FOLLOW_UP_AFTER)
    assert ann.reply() == ["Just checking in: has your refund arrived?"]
    assert model.FOLLOW_UP not in str(ann.history())
    assert ann.says("yes") == ["Glad to hear it!"]

    refund(ann, "Refund order 8")
    ann.says("Refund order 9")
    testing.advance(FOLLOW_UP_AFTER)
    inbox.drain()
    assert ann.asked_for() == [9]
