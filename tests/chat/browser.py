"""Calls the chat routes through Django's test client, with the requests that a browser makes."""

import json
from types import ModuleType

from django.test import Client
from django.urls import include, path

from continuity.contrib.chat import chat_urls
from tests.factories import UserFactory


def identity_of(request, chat_id):
    return f"chat:{request.user.pk}:{chat_id}"


def mount(settings, inbox, identity=identity_of, **options):
    urls = ModuleType("urls")
    urls.urlpatterns = [path("chat/", include(chat_urls(inbox, identity=identity, **options)))]
    settings.ROOT_URLCONF = urls


def user_message(text, message_id="u1"):
    return {"id": message_id, "role": "user", "parts": [{"type": "text", "text": text}]}


def events_in(response):
    body = b"".join(response) if response.streaming else response.content
    assert response.status_code == 200, body
    lines = [each for each in body.decode().split("\n") if each.startswith("data: ")]
    return [json.loads(each[6:]) for each in lines if each != "data: [DONE]"]


def text_in(events):
    return "".join(each["delta"] for each in events if each["type"] == "text-delta")


def types_in(events):
    return [each["type"] for each in events]


def outline(messages):
    """Each message's role and parts. A tool's part is its state, with any output."""

    def described(part):
        if "text" in part:
            return part["text"]
        return (part["state"], part["output"]) if "output" in part else (part["state"],)

    return [[each["role"], *map(described, each["parts"])] for each in messages]


def replayed(events):
    """The parts that a client makes of these events, as outline() describes them."""
    parts = {}
    for event in events:
        key = event.get("toolCallId") or event.get("id")
        match event["type"]:
            case "text-delta" | "reasoning-delta":
                parts[key] = parts.get(key, "") + event["delta"]
            case "tool-input-available":
                parts[key] = ("input-available",)
            case "tool-approval-request":
                parts[key] = ("approval-requested",)
            case "tool-output-available":
                parts[key] = ("output-available", event["output"])
            case "tool-output-denied" | "tool-output-error":
                parts[key] = (event["type"].removeprefix("tool-"),)
    return ["assistant", *parts.values()]


class Browser:
    def __init__(self, user=None, **options):
        self.client, self.user = Client(**options), user or UserFactory()
        self.client.force_login(self.user)
        self.identity = f"chat:{self.user.pk}:c"

    def post(self, *messages, **body):
        body = {"id": "c", "messages": messages, "trigger": "submit-message", **body}
        return self.client.post("/chat/ai-sdk", body, content_type="application/json")

    def run(self, *messages, **body):
        body = {"threadId": "c", "runId": "r", "messages": messages, **body}
        return self.client.post("/chat/ag-ui", body, content_type="application/json")

    def write(self, text, message_id="u1"):
        """Leaves without reading the reply."""
        response = self.post(user_message(text, message_id))
        assert response.status_code == 200, response.content
        response.close()

    def answered(self, approved=True, reason=None):
        """The last reply, as the client posts it once each of its approvals has that answer."""
        *_, reply = self.history()
        for part in (each for each in reply["parts"] if each["state"] == "approval-requested"):
            part["state"] = "approval-responded"
            part["approval"] |= {"approved": approved, "reason": reason}
        return reply

    def history(self, protocol="ai-sdk"):
        response = self.client.get(f"/chat/{protocol}/c")
        assert response.status_code == 200, response.content
        return response.json()

    def resume(self):
        return self.client.get("/chat/ai-sdk/c/stream")

    def stop(self, protocol="ai-sdk"):
        return self.client.post(f"/chat/{protocol}/c/stop").json()["stopped"]
