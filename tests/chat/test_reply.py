"""What a handler writes with Reply, as both protocols show it."""

import json
from datetime import date

import pytest

from continuity import testing
from continuity.contrib.chat import Reply, saved_history
from continuity.errors import InvalidRequest
from continuity.inbox import Inbox
from tests.chat.browser import (
    Browser,
    events_in,
    mount,
    outline,
    replayed,
    text_in,
    types_in,
    user_message,
)
from tests.support.servers import run_python

pytestmark = pytest.mark.by_database


@pytest.fixture
def handled(store, settings):
    def handled(handler):
        (inbox := Inbox(store)).handler("chat:", attempts=2)(handler)
        mount(settings, inbox, history=saved_history(store))
        (browser := Browser()).write("hello")
        while inbox.drain():
            testing.make_due(browser.identity)
        return browser

    return handled


def test_one_stored_stream_serves_both_protocols(inbox, ann):
    ann.write("think Hi tool there")
    inbox.drain()
    assert types_in(events_in(ann.resume())) == [
        *("start", "reasoning-start", "reasoning-delta", "reasoning-end"),
        *("text-start", "text-delta", "text-end", "tool-input-available", "tool-output-available"),
        *("text-start", "text-delta", "text-end", "finish"),
    ]
    run = ann.run({"id": "u1", "role": "user", "content": "think Hi tool there"})
    text = "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"
    assert types_in(events_in(run)) == [
        *("RUN_STARTED", "REASONING_START", "REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT"),
        *("REASONING_MESSAGE_END", "REASONING_END", *text),
        *("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "TOOL_CALL_RESULT"),
        *(*text, "RUN_FINISHED"),
    ]


def test_the_smallest_handler_needs_no_history(store, settings):
    (inbox := Inbox(store)).handler("chat:")(lambda turn: (r := Reply(turn)).text(r.question * 2))
    mount(settings, inbox)
    response = (browser := Browser()).post(user_message("é😀"))
    inbox.drain()
    assert response["x-vercel-ai-ui-message-stream"] == "v1"
    assert text_in(events_in(response)) == "é😀é😀"
    refused = browser.client.get("/chat/ai-sdk/c")
    assert (refused.status_code, "history=" in refused.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    "text", ['\n\ndata: {"type":"finish"}\n\n', "\r\u2028\x85\0", 'ÿ{"type":"tool","id":"1"}']
)
def test_no_text_can_forge_an_event(handled, text):
    browser = handled(lambda turn: Reply(turn).text(text))
    assert replayed(events_in(browser.resume())) == ["assistant", text]


def test_a_plain_emit_is_text_even_without_a_reply(handled):
    browser = handled(lambda turn: turn.emit("a") or turn.emit(b"\xffb"))
    start, *rest = events_in(browser.resume())
    assert (start["messageId"], text_in(rest)) == ("reply:u1", "a\ufffdb")


def test_a_call_that_is_left_open_ends_as_an_error(inbox, ann):
    ann.write("unfinished")
    inbox.drain()
    assert replayed(events_in(ann.resume())) == ["assistant", ("output-error",)]
    assert outline(ann.history())[-1] == ["assistant", ("output-error",)]


def test_calls_with_the_same_id_stay_apart(inbox, ann):
    ann.write("tool tool")
    ann.write("tool", "u2")
    inbox.drain()
    parts = [part for each in ann.history() for part in each["parts"] if "toolCallId" in part]
    assert len({each["toolCallId"] for each in parts}) == 3


def test_values_that_are_not_json_become_text(handled):
    def handler(turn):
        reply = Reply(turn)
        call = reply.tool_call("t", {"day": date(2027, 1, 2), "n": float("nan")})
        reply.tool_result(call, range(2))
        reply.save()

    [part] = handled(handler).history()[-1]["parts"]
    assert (part["input"], part["output"]) == ({"day": "2027-01-02", "n": None}, "range(0, 2)")


def test_the_messages_have_what_a_reused_step_emits_again(handled):
    def handler(turn):
        reply = Reply(turn)
        turn.step("model", lambda key: reply.text(f"Attempt {turn.message.attempts}."))
        assert turn.message.attempts == 2
        reply.save()

    assert outline(handled(handler).history()) == [["user", "hello"], ["assistant", "Attempt 1."]]


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda turn: Reply(turn).text(None), "text must be a str"),
        (lambda turn: Reply(turn).tool_result("unknown", 1), "call_id must be that of a tool call"),
        (lambda turn: Reply(turn, [{"role": "user"}]), "history must be a list of chat messages"),
        (lambda turn: Reply("turn"), "turn must be"),
    ],
)
def test_a_misuse_is_refused_with_its_cause(handled, misuse, cause):
    def handler(turn):
        with pytest.raises(InvalidRequest, match=cause):
            misuse(turn)
        turn.save(b"[]")
        turn.emit("checked")

    assert text_in(events_in(handled(handler).resume())) == "checked"


def test_what_is_saved_has_the_documented_shape(inbox, ann, store):
    ann.write("think Hi tool")
    inbox.drain()
    call = {"type": "tool", "id": "reused", "name": "look_up", "input": {"order": 7}}
    call |= {"state": "done", "output": {"status": "shipped"}, "approval_id": None}
    said = [{"type": "reasoning", "text": "Thought 1."}, {"type": "text", "text": "Hi "}, call]
    assert json.loads(store.load_current(ann.identity).data) == [
        user_message("think Hi tool"),
        {"id": "reply:u1", "role": "assistant", "parts": said},
    ]


@pytest.mark.slow
def test_a_worker_can_use_reply_without_django():
    code = "import sys; from continuity.contrib.chat import Reply; print('django' in sys.modules)"
    assert run_python("-c", code).stdout == "False\n"
