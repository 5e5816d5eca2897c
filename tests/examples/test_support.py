"""The support chat, tested as the manual says to test an agent."""

import json
import re
from uuid import uuid4

import pytest

from continuity import testing
from examples.support import model, payments
from examples.support import settings as own_settings
from examples.support.agents import inbox, store


@pytest.fixture(autouse=True)
def chat(db, settings, tmp_path, monkeypatch):
    settings.ROOT_URLCONF, settings.TEMPLATES = own_settings.ROOT_URLCONF, own_settings.TEMPLATES
    settings.SUPPORT_LEDGER = tmp_path / "ledger"
    monkeypatch.setattr(model, "think", lambda: None)
    monkeypatch.setattr(model, "SECONDS_PER_WORD", 0)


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


def write(client, *texts, customer="guest"):
    for text in texts:
        client.post(f"/{customer}/", {"id": uuid4(), "text": text})
    inbox.drain()


def said_by(role):
    chat = json.loads(store.load_current("support:guest").data)
    return [line["text"] for line in chat if line["role"] == role]


def timers():
    return len(list(inbox.list_messages(state="waiting")))


def retry():
    testing.make_due("support:guest")
    inbox.drain()


def fail_after_paying(chat, answer=model.answer):
    if chat[-1]["role"] == "tool":
        raise ConnectionError("The model is down.")
    return answer(chat)


@pytest.mark.parametrize("again", ["Refund order 7", "refund 007, I said"])
def test_an_order_that_a_later_message_asks_for_is_not_refunded_again(client, again):
    write(client, "Refund order 7")
    write(client, again)
    assert (payments.refunded_orders(), timers()) == (["7"], 1)
    assert said_by("agent")[-1] == "That has been refunded already."


def test_an_order_is_not_refunded_again_once_the_provider_has_forgotten_its_key(client, settings):
    write(client, "Refund order 7")
    settings.SUPPORT_LEDGER = settings.SUPPORT_LEDGER.with_name("next week")
    write(client, "Refund order 7")
    assert payments.refunded_orders() == []


def test_an_order_that_another_chat_asks_for_is_not_refunded_again(client):
    write(client, "Refund order 7")
    write(client, "Refund order 7", customer="other")
    assert payments.refunded_orders() == ["7"]


def test_each_order_of_a_batch_is_refunded_once_with_its_own_receipt(client):
    write(client, "Refund order 7", "Refund order 8", "Refund order 7")
    assert payments.refunded_orders() == ["7", "8"]
    assert said_by("tool") == ["receipt 1 for order 7", "receipt 2 for order 8"]


def test_an_order_that_the_model_picks_twice_is_refunded_once(client, monkeypatch):
    replies = iter([{"order": "7"}, {"order": "7"}, {}])
    monkeypatch.setattr(
        model, "answer", lambda chat: {"role": "agent", "text": "", **next(replies)}
    )
    write(client, "Refund order 7")
    assert (payments.refunded_orders(), timers()) == (["7"], 1)


def test_an_order_is_not_refunded_again_after_a_message_that_paid_and_failed(client, monkeypatch):
    with monkeypatch.context() as outage:
        outage.setattr(model, "answer", fail_after_paying)
        write(client, "Refund order 7")
        for _ in range(11):
            retry()
    [failed] = inbox.list_messages(state="failed")
    assert payments.refunded_orders() == ["7"]
    write(client, "Refund order 7")
    assert said_by("tool") == ["receipt 1 for order 7"]
    assert inbox.retry(failed.identity, failed.message_id)
    inbox.drain()
    assert inbox.get(failed.identity, failed.message_id).state == "done"
    assert payments.refunded_orders() == ["7"]


def test_a_retry_keeps_the_decision_of_a_model_that_would_now_pick_another_order(
    client, monkeypatch
):
    def answer(chat):
        asked.append(chat[-1]["role"])
        if chat[-1]["role"] == "user":
            return {"role": "agent", "text": "", "order": str(len(asked))}
        if asked.count("tool") == 1:
            raise ConnectionError("The model is down.")
        return {"role": "agent", "text": "Done."}

    asked = []
    monkeypatch.setattr(model, "answer", answer)
    write(client, "Refund an order", "Any of them")
    retry()
    assert asked == ["user", "user", "tool", "tool"]
    assert (payments.refunded_orders(), said_by("tool")) == (["2"], ["receipt 1 for order 2"])
    assert said_by("user") == ["Refund an order", "Any of them"]


def followed_by_page(client):
    found = re.search(r'EventSource\("\./(.*)"\)', client.get("/guest/?lines").text)
    return found and f"/guest/{found[1]}"


def test_the_page_shows_a_message_at_once_and_follows_it_before_an_earlier_timer(client):
    assert followed_by_page(client) is None
    write(client, "Refund order 7")
    [timer] = inbox.list_messages(state="waiting")
    client.post("/guest/", {"id": "thanks", "text": "<i>Thanks"})
    assert "&lt;i&gt;Thanks" in client.get("/guest/?lines").text
    assert followed_by_page(client) == "/guest/thanks/stream/"
    inbox.drain()
    assert followed_by_page(client) == f"/guest/{timer.message_id}/stream/"


def test_the_stream_of_a_retried_turn_has_each_of_the_models_replies_once(client, monkeypatch):
    client.post("/guest/", {"id": "form", "text": "Refund order 7"})
    address = followed_by_page(client)
    with monkeypatch.context() as outage:
        outage.setattr(model, "answer", fail_after_paying)
        inbox.drain()
    retry()
    events = re.findall("^data: (.*)", client.get(address).getvalue().decode(), re.M)
    *words, end = map(json.loads, events)
    assert "".join(each["text"] for each in words).splitlines() == said_by("agent")
    assert (len(said_by("agent")), end) == (2, {"state": "done"})
