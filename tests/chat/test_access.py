"""Who may use the chat routes, and what they refuse."""

import json

import pytest
from django.core.cache import cache
from django.core.exceptions import PermissionDenied
from django.test import Client
from rest_framework.throttling import UserRateThrottle
from rest_framework.views import APIView

from continuity.api import event_reader
from continuity.contrib.chat import chat_urls, requests
from continuity.errors import InvalidRequest
from tests.chat.browser import Browser, events_in, mount, text_in, user_message

pytestmark = pytest.mark.by_version

BODY = {"id": "c", "threadId": "c", "runId": "r", "messages": []}
POSTS = "ai-sdk", "ag-ui", "ai-sdk/c/stop", "ag-ui/c/stop"
GETS = "ai-sdk/c", "ag-ui/c", "ai-sdk/c/stream"
BOTH = {**user_message("Hi"), "content": "Hi"}


def call_all(client, routes=POSTS + GETS, **headers):
    def call(route):
        if route in GETS:
            return client.get(f"/chat/{route}", headers=headers)
        body = BODY | {"messages": [BOTH]}
        return client.post(f"/chat/{route}", body, "application/json", headers=headers)

    responses = [call(route) for route in routes]
    for response in responses:
        response.close()
    return responses


def statuses(responses):
    return {each.status_code for each in responses}


def test_an_anonymous_caller_is_refused_without_a_password_dialog(inbox):
    responses = call_all(Client())
    assert (statuses(responses), list(inbox.list_messages())) == ({403}, [])
    assert not any("WWW-Authenticate" in each for each in responses)


def test_anonymous_callers_can_be_allowed(inbox, settings, monkeypatch):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0)
    mount(settings, inbox, lambda request, chat_id: f"chat:{chat_id}", allow_anonymous=True)
    response = Client().post("/chat/ai-sdk", BODY | {"messages": [BOTH]}, "application/json")
    inbox.drain()
    assert text_in(events_in(response)) == "Hi "


def test_a_session_needs_the_csrf_token(inbox):
    client = Browser(enforce_csrf_checks=True).client
    client.cookies["csrftoken"] = token = "x" * 32
    assert (statuses(call_all(client, POSTS)), list(inbox.list_messages())) == ({403}, [])
    assert statuses(call_all(client, POSTS, x_csrftoken=token)) == {200}


def test_a_posted_stream_passes_its_later_checks_of_the_login(inbox, monkeypatch):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0)
    client = Browser(enforce_csrf_checks=True).client
    client.cookies["csrftoken"] = token = "x" * 32
    body, headers = BODY | {"messages": [BOTH]}, {"X-CSRFToken": token}
    response = client.post("/chat/ai-sdk", body, "application/json", headers=headers)
    inbox.drain()
    assert text_in(events_in(response)) == "Hi "


def test_identity_may_refuse_a_caller(inbox, settings):
    def identity(request, chat_id):
        raise PermissionDenied("Not your chat.")

    mount(settings, inbox, identity)
    assert {each.json()["detail"] for each in call_all(Browser().client)} == {"Not your chat."}


@pytest.mark.parametrize("withdrawn", ["logout", "inactive", "identity"])
def test_a_stream_ends_when_its_reader_loses_access(inbox, settings, monkeypatch, withdrawn):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0)
    mount(settings, inbox, lambda request, chat_id: f"chat:{request.user.first_name}")
    response = (ann := Browser()).post(user_message("Hi"))
    if withdrawn == "logout":
        ann.client.logout()
    else:
        changes = {"is_active": False} if withdrawn == "inactive" else {"first_name": "other"}
        type(ann.user).objects.update(**changes)
    inbox.drain()
    assert events_in(response) == [{"type": "error", "errorText": "resume"}]


def test_the_projects_throttles_apply(ann, monkeypatch):
    cache.clear()
    monkeypatch.setattr(UserRateThrottle, "rate", "1/day", raising=False)
    monkeypatch.setattr(APIView, "throttle_classes", [UserRateThrottle])
    ann.history()
    assert statuses(call_all(ann.client, accept="text/event-stream")) == {429}


@pytest.mark.parametrize("chat_id", ["", "a:b", "a b", "é", "a\n", "x" * 129, "1/../2"])
def test_a_chat_id_that_could_name_another_identity_is_refused(inbox, ann, chat_id):
    responses = ann.post(BOTH, id=chat_id), ann.run(BOTH, threadId=chat_id)
    assert {each.json()["detail"].split()[0] for each in responses} == {"chat_id"}
    assert ann.client.get("/chat/ai-sdk/a:b").status_code == 400


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "must end with a user's message"),
        ([user_message(" ")], "that has text"),
        ([user_message("Hi", "a/b")], "must have ids of"),
        ([user_message("Hi", "reply:u1")], "must have ids of"),
        ([{**BOTH, "parts": [{"type": "file", "url": "data:,"}]}], "only text from the user"),
        ([{**BOTH, "parts": [{"type": "text", "text": 1}]}], "Expected `str`"),
        ([{"role": "user"}], "missing required field `id`"),
        ([BOTH, {"id": "reply:u1", "role": "assistant", "parts": []}], "must end with"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(inbox, ann, messages, cause):
    response = ann.post(*messages)
    assert (response.status_code, list(inbox.list_messages())) == (400, [])
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("route", ["ai-sdk", "ag-ui"])
@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b'{"x":' + b"[" * 100_000])
def test_a_body_that_is_not_the_protocols_is_refused(ann, route, body):
    assert ann.client.post(f"/chat/{route}", body, "application/json").status_code == 400


def test_half_an_emoji_does_not_end_the_chat(inbox, ann):
    ann.post(user_message("\ud83d", "old"), user_message("\\ud83d 😀 \ud83d😀")).close()
    assert ann.history()[0]["parts"][0]["text"] == "\\ud83d 😀 \ufffd😀"


def test_a_form_is_refused_because_any_site_could_post_one(ann):
    assert ann.client.post("/chat/ai-sdk", json.dumps(BODY), "text/plain").status_code == 415


def test_a_long_conversation_is_accepted_up_to_the_limit(inbox, ann, settings):
    old = user_message("x" * settings.DATA_UPLOAD_MAX_MEMORY_SIZE, "old")
    assert ann.post(old, BOTH).status_code == 200
    assert ann.post(user_message("x" * requests.MAX_BODY_BYTES, "old"), BOTH).status_code == 413


def test_a_full_inbox_and_a_long_message_are_refused_without_the_identity(inbox, ann, configure):
    configure(MAX_WAITING_MESSAGES=1, MAX_MESSAGE_BYTES=1024)
    too_long = ann.post(user_message("x" * 1025))
    ann.write("Hi")
    full = ann.post(user_message("Hi", "u2"))
    assert [each.json()["code"] for each in (too_long, full)] == ["too_large", "inbox_full"]
    assert ann.identity not in too_long.text + full.text


@pytest.mark.parametrize("wrong", [{"inbox": None}, {"identity": "chat:"}, {"history": []}])
def test_a_wrong_option_is_refused_at_start_up(inbox, wrong):
    with pytest.raises(InvalidRequest, match=next(iter(wrong))):
        chat_urls(**{"inbox": inbox, "identity": str, **wrong})
