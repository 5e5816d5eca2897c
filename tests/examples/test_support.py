"""The support chat, tested as the manual says to test an agent."""

import pytest

from continuity import testing
from examples.support import model, payments
from examples.support import settings as own_settings
from examples.support.agents import inbox


@pytest.fixture(autouse=True)
def chat(db, settings, tmp_path, monkeypatch):
    settings.ROOT_URLCONF, settings.TEMPLATES = own_settings.ROOT_URLCONF, own_settings.TEMPLATES
    settings.SUPPORT_LEDGER = tmp_path / "ledger"
    monkeypatch.setattr(model, "think", lambda: None)


def test_a_refund_is_paid_once_although_its_turn_is_taken_over(client, monkeypatch):
    def pay_and_be_taken_over(order, idempotency_key):
        monkeypatch.setattr(payments, "refund", pay)
        testing.take_over("support:guest")
        return pay(order, idempotency_key=idempotency_key)

    pay = payments.refund
    monkeypatch.setattr(payments, "refund", pay_and_be_taken_over)
    for _ in range(2):
        client.post("/guest/", {"id": "form", "text": "<b>Refund</b> order 7"})
    assert (inbox.drain(), payments.refunded_orders()) == (2, ["7"])
    testing.make_due("support:guest")
    inbox.drain()
    page = client.get("/guest/?lines").text
    assert (page.count("&lt;b&gt;Refund"), page.count("Has your refund arrived?")) == (1, 1)


def test_the_form_has_an_id_and_a_bad_one_is_refused(client):
    assert 'name="id"' in client.get("/", follow=True).text
    assert client.post("/guest/", {"id": "a/b", "text": "hello"}).status_code == 400
