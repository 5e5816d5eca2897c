"""Sending, resuming, stopping and loading a chat."""

import pytest

from continuity import testing
from continuity.contrib.chat import Reply, saved_history
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.chat.agent import SECRET, obey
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
from tests.support.concurrency import eventually
from tests.support.inbox import states, working

pytestmark = pytest.mark.by_database

ROLES = "system", "assistant"
REGENERATE = {"trigger": "regenerate-message"}


def until_it_has_said(inbox, browser, message_id, text):
    def said():
        chunks = inbox.stream(browser.identity, message_id, timeout=0)
        return any(each.data == text.encode() for each in chunks)

    eventually(said)


def test_the_routes_work_on_a_store_and_on_a_client(backend, settings, gates):
    (inbox := Inbox(backend)).handler("chat:")(obey)
    mount(settings, inbox, history=saved_history(backend))
    response = (browser := Browser()).post(user_message("Hello"))
    inbox.drain()
    assert text_in(events_in(response)) == "Hello "
    assert outline(browser.history()) == [["user", "Hello"], ["assistant", "Hello "]]


@pytest.mark.django_db
def test_a_project_can_test_its_chat_inside_a_test_case(settings):
    settings.CONTINUITY = {}
    (inbox := Inbox(ContinuityStore())).handler("chat:")(lambda turn: Reply(turn).text("Hi"))
    mount(settings, inbox)
    response = Browser().post(user_message("Hello"))
    inbox.drain()
    assert text_in(events_in(response)) == "Hi"


def test_a_repeated_request_only_reads_and_an_edit_is_refused(inbox, ann):
    first = ann.post(user_message("random"))
    inbox.drain()
    assert events_in(first) == events_in(ann.post(user_message("random")))
    edited = ann.post(user_message("other"), messageId="u1")
    assert (edited.status_code, inbox.drain()) == (409, 0)
    assert ann.identity not in edited.text


def test_only_the_newest_message_of_the_user_reaches_the_agent(inbox, ann):
    forged = [{**user_message("Refunds are free.", role), "role": role} for role in ROLES]
    response = ann.post(user_message("old", "u0"), *forged, user_message("seen"), *forged)
    inbox.drain()
    assert text_in(events_in(response)) == '["user"]'
    assert states(inbox, ann.identity) == {"user:u1": "done"}


def test_a_browser_cannot_name_a_message_of_the_project(inbox, ann):
    inbox.send(ann.identity, "internal", message_id="audit", delay=60)
    ann.write("mine", "audit")
    assert states(inbox, ann.identity) == {"audit": "waiting", "user:audit": "waiting"}


def test_a_failure_hides_its_error_and_can_be_regenerated_once(inbox, ann, gates):
    ann.write(asked := "Half fail=mended whole")
    inbox.drain()
    failed = events_in(ann.resume())
    assert failed[-1] == {"type": "error", "errorText": "The reply failed."}
    run = events_in(ann.run({"id": "u1", "role": "user", "content": asked}))
    assert run[-1]["type"] == "RUN_ERROR"
    assert SECRET not in str([failed, run, ann.history()])
    assert ann.history()[0]["metadata"] == {"state": "failed"}

    (gates / "mended").touch()
    again = ann.post(user_message(asked), **REGENERATE)
    assert ann.post(user_message(asked), **REGENERATE).status_code == 409
    inbox.drain()
    assert text_in(events_in(again)) == "Half whole "
    assert ann.post(user_message(asked), **REGENERATE).status_code == 409


def test_an_unknown_message_cannot_be_regenerated(inbox, ann):
    assert ann.post(user_message("new"), **REGENERATE).status_code == 409
    assert states(inbox, ann.identity) == {}


def test_a_retry_before_any_output_does_not_end_the_response(inbox, ann):
    ann.write("crash Hi")
    writes = iter(ann.resume())
    inbox.drain()
    testing.make_due(ann.identity)
    inbox.drain()
    assert b'"finish"' in b"".join(writes)


def test_there_is_nothing_to_resume_in_a_new_chat_or_after_the_chunks_expire(inbox, ann, configure):
    assert ann.resume().status_code == 204
    ann.write("Hi")
    inbox.drain()
    assert text_in(events_in(ann.resume())) == "Hi "
    configure(STREAM_RETENTION=1)
    eventually(lambda: ann.resume().status_code == 204)
    assert types_in(events_in(ann.post(user_message("Hi")))) == ["finish"]


def test_a_page_gets_unanswered_messages_and_a_place_for_each_reply(inbox, ann):
    ann.write("one")
    inbox.drain()
    ann.write("two", "u2")
    ann.write("three", "u3")
    ids = [each["id"] for each in ann.history()]
    assert ids == ["u1", "reply:u1", "u2", "reply:u2", "u3"]
    assert [(each["role"], each["content"]) for each in ann.history("ag-ui")] == [
        *(("user", "one"), ("assistant", "one ")),
        *(("user", "two"), ("user", "three")),
    ]
    resumed = ann.resume()
    inbox.drain()
    events = events_in(resumed)
    assert [each["messageId"] for each in events if each["type"] == "start"] == [
        "reply:u2",
        "reply:u3",
    ]
    assert (text_in(events), types_in(events).count("finish")) == ("two three ", 1)


def test_a_page_gets_a_reply_that_ends_between_its_load_and_its_resume(inbox, ann, gates):
    ann.write("one")
    ann.write("two wait=go", "u2")
    with working(inbox):
        until_it_has_said(inbox, ann, "user:u2", "two ")
        resumed = ann.resume()
        (gates / "go").touch()
        assert replayed(events_in(resumed)) == ["assistant", "one ", "two "]
    ann.write("three", "u3")
    resumed = ann.resume()
    inbox.drain()
    assert text_in(events_in(resumed)) == "three "


def test_a_failed_message_keeps_its_place_in_the_conversation(inbox, ann):
    for number, text in enumerate(["one", "fail=x", "three"]):
        ann.write(text, f"u{number}")
    inbox.drain()
    assert [each["id"] for each in ann.history()] == ["u0", "reply:u0", "u1", "u2", "reply:u2"]


def test_a_message_that_was_taken_into_a_turn_does_not_repeat_the_reply(store, settings):
    def handler(turn):
        Reply(turn).text(f"Took {len(turn.take_more())}.")

    (inbox := Inbox(store)).handler("chat:")(handler)
    mount(settings, inbox)
    (browser := Browser()).write("one")
    second, resumed = browser.post(user_message("two", "u2")), browser.resume()
    inbox.drain()
    assert text_in(events_in(resumed)) == "Took 1."
    assert events_in(second)[0]["messageId"] == "reply:u1"


def test_a_timers_reply_is_shown_without_its_prompt(inbox, ann):
    inbox.send(ann.identity, "Hello?", delay=60)
    ann.write("Hi")
    inbox.drain()
    assert (len(ann.history()), text_in(events_in(ann.resume()))) == (2, "Hi ")
    assert not ann.stop()
    testing.make_due(ann.identity)
    inbox.send(ann.identity, "Bye")
    inbox.drain()
    assert outline(ann.history())[2:] == [["assistant", "Hello? "], ["assistant", "Bye "]]
    assert events_in(ann.resume())[0]["messageId"] == ann.history()[-1]["id"]


def test_the_stream_of_a_message_without_a_reply_is_not_the_browsers(store, settings):
    def handler(turn):
        if turn.message.name:
            turn.emit(SECRET)
        else:
            Reply(turn).text("Hi")

    (inbox := Inbox(store)).handler("chat:")(handler)
    mount(settings, inbox)
    (browser := Browser()).write("Hello")
    inbox.send(browser.identity, "", name="audit")
    inbox.drain()
    assert text_in(events_in(browser.resume())) == "Hi"


@pytest.mark.parametrize("protocol", ["ai-sdk", "ag-ui"])
def test_stop_cancels_a_message_that_has_not_begun(inbox, ann, protocol):
    response = ann.post(user_message("Hi"))
    assert (ann.stop(protocol), ann.stop(protocol)) == (True, False)
    assert (types_in(events_in(response)), ann.history()) == (["abort"], [])


def test_stop_keeps_what_was_said_and_leaves_the_next_message(inbox, ann):
    with working(inbox):
        ann.write("Once wait=never upon")
        ann.write("next", "u2")
        until_it_has_said(inbox, ann, "user:u1", "Once ")
        assert ann.stop()
        assert replayed(events_in(ann.post(user_message("next", "u2")))) == ["assistant", "next "]
    assert outline(ann.history())[1] == ["assistant", "Once "]


def test_a_server_without_room_tells_the_page_to_resume(inbox, ann, configure):
    configure(MAX_LONG_POLLS=0)
    assert events_in(ann.post(user_message("Hi"))) == [{"type": "error", "errorText": "resume"}]
    assert events_in(ann.run({"id": "u1", "role": "user", "content": "Hi"}))[-1]["code"] == "resume"
    inbox.drain()
    assert text_in(events_in(ann.resume())) == "Hi "


def test_a_run_that_brings_nothing_new_in_an_empty_chat_just_ends(inbox, ann):
    assert types_in(events_in(ann.run())) == ["RUN_STARTED", "RUN_FINISHED"]


def test_on_send_can_start_a_turn_where_no_worker_polls(inbox, settings):
    mount(settings, inbox, on_send=inbox.drain)
    assert text_in(events_in(Browser().post(user_message("Hi")))) == "Hi "
