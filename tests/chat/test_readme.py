"""Runs the README's example as it is printed, behind the chat routes."""

from continuity.contrib.pydantic_ai import chat_history
from tests.chat.browser import Browser, events_in, mount, outline, text_in
from tests.contrib.pages import examples_in

REPLY = "success (no tool calls)"  # What Pydantic AI's model "test" says.


def test_the_readmes_handler_streams_replies_and_saves_the_conversation(
    store, settings, monkeypatch
):
    monkeypatch.setenv("MODEL", "test")
    [example] = examples_in("../README.md")
    exec(example, readme := {})
    mount(settings, readme["inbox"], history=chat_history(store))
    browser = Browser()

    for text in ("Hello", "Again"):
        browser.write(text, message_id=text)
        assert readme["inbox"].drain() == 1
        assert text_in(events_in(browser.resume())) == REPLY

    assert outline(browser.history()) == [
        ["user", "Hello"],
        ["assistant", REPLY],
        ["user", "Again"],
        ["assistant", REPLY],
    ]
