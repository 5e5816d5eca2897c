"""What chat_turn() and chat_history() do alike for every framework."""

import asyncio
from itertools import count

import pytest

from continuity import testing
from continuity.inbox import Inbox, current_turn
from continuity.store import ContinuityStore
from tests.chat.browser import Browser, events_in, mount, outline, replayed
from tests.chat.frameworks import BUILDERS, Clerk, Framework
from tests.contrib.streaming.chats import CHATS

# Two tokens, the tool's step, the rest of the tool, and two more tokens.
POINTS = range(6)
DONE = "output-available"
WITH_APPROVALS = pytest.mark.parametrize("name", ["LangGraph", "PydanticAI"])


class Chat(Framework):
    def __init__(self, name, backend, settings, **options):
        super().__init__(name, backend, Clerk(**options))
        self.inbox, self.browser = Inbox(backend), Browser()
        self.inbox.handler("", attempts=3)(self.handle)
        mount(settings, self.inbox, lambda _, chat_id: self.identity(chat_id), history=self.history)

    def at_point(self, number, act):
        async def reach(point):
            if next(points) == number:
                await act()

        points, self.clerk.reach = count(), reach

    def settle(self):
        while self.inbox.drain():
            testing.make_due(self.identity("c"))
        messages = list(self.inbox.list_messages())
        assert {each.state for each in messages} == {"done"}, [each.error for each in messages]

    def write(self, text, message_id):
        self.browser.write(text, message_id)
        self.settle()

    def answer(self, *answer):
        self.browser.post(self.browser.answered(*answer)).close()
        self.settle()

    def last_reply(self):
        """The replayed stream and the history have to agree, in their ids too."""
        events, saved = events_in(self.browser.resume()), self.browser.history()[-1]
        assert replayed(events) == outline([saved])[0]
        calls = [each["toolCallId"] for each in events if each["type"] == "tool-input-available"]
        assert calls == [each["toolCallId"] for each in saved["parts"] if "toolCallId" in each]
        assert events[0]["messageId"] == saved["id"]
        return replayed(events)[1:]

    def check_model_got_a_whole_conversation(self):
        entries = self.clerk.requests[-1]
        calls, results = ([e[1] for e in entries if e[0] == kind] for kind in ("call", "result"))
        assert calls == results
        return entries


@pytest.fixture(params=list(BUILDERS))
def name(request):
    return request.param


@pytest.fixture
def chat(name, store, settings):
    return Chat(name, store, settings)


@pytest.fixture
def asking(name, store, settings):
    (chat := Chat(name, store, settings, needs_approval=True)).write("Refund", "u1")
    assert (chat.last_reply()[1:], chat.clerk.paid) == ([("approval-requested",)], {})
    return chat


async def fail():
    await asyncio.to_thread(testing.take_over, current_turn().identity)
    raise ConnectionError


async def stop():
    await Inbox(ContinuityStore()).aio.interrupt(current_turn().identity)
    await asyncio.sleep(60)


def is_whole(reply, clerk):
    [receipt] = clerk.paid.values()
    before, (state, output), after = reply
    return (len(before), state, receipt in str(output), len(after)) == (20, DONE, True, 20)


def test_two_replies_with_a_tool(name, backend, settings):
    (chat := Chat(name, backend, settings)).write("one", "u1")
    assert is_whole(chat.last_reply(), chat.clerk)
    chat.write("two", "u2")
    chat.last_reply()
    assert [each["id"] for each in chat.browser.history()] == ["u1", "reply:u1", "u2", "reply:u2"]
    asked = [each[1] for each in chat.check_model_got_a_whole_conversation() if each[0] == "user"]
    assert asked == ["one", "two"]


@pytest.mark.parametrize("point", POINTS)
def test_after_a_takeover_the_reply_reads_like_one_undisturbed_run(chat, point):
    chat.at_point(point, fail)
    chat.write("one", "u1")
    assert [each.attempts for each in chat.inbox.list_messages()] == [2]
    assert is_whole(chat.last_reply(), chat.clerk)


@pytest.mark.parametrize("point", POINTS)
def test_a_stop_keeps_what_was_said_and_the_chat_goes_on(chat, point):
    chat.at_point(point, stop)
    chat.write("one", "u1")
    said = "".join(each for each in replayed(events_in(chat.browser.resume()))[1:] if "<" in each)
    assert len(said) == 10 * [0, 1, 2, 2, 2, 3][point]
    question, *replies = outline(chat.browser.history())
    assert question == ["user", "one"]
    assert "".join(part for each in replies for part in each[1:] if "<" in part) == said

    chat.clerk.paid.clear()
    chat.write("two", "u2")
    assert is_whole(chat.last_reply(), chat.clerk)
    entries = chat.check_model_got_a_whole_conversation()
    earlier = entries[: entries.index(("user", "two"))]
    assert "".join(each[1] for each in earlier if each[0] == "text") == said


def test_a_timers_prompt_reaches_the_model_but_not_the_browser(chat):
    chat.write("one", "u1")
    chat.inbox.send(chat.identity("c"), "Ask how it went", name="follow-up")
    chat.settle()
    assert ("user", "Ask how it went") in chat.clerk.requests[-1]
    assert [each[0] for each in outline(chat.browser.history())] == ["user", *2 * ["assistant"]]
    chat.last_reply()


def test_a_conversation_from_another_handler_is_shown_and_continued(name, chat, store):
    earlier = CHATS[name](store, Clerk())
    earlier.inbox.send(earlier.identity("c"), "old")
    earlier.inbox.drain()
    chat.write("new", "u1")
    assert outline(chat.browser.history())[::2] == [["user", "old"], ["user", "new"]]


@WITH_APPROVALS
def test_an_approved_call_runs_once_and_the_reply_goes_on(asking):
    answered = asking.browser.answered()
    asking.answer()
    asking.browser.post(answered).close()
    asking.settle()
    assert is_whole(asking.last_reply(), asking.clerk)


@WITH_APPROVALS
@pytest.mark.parametrize("point", range(4))
def test_an_approved_call_survives_a_takeover(asking, point):
    asking.at_point(point, fail)
    asking.answer()
    assert is_whole(asking.last_reply(), asking.clerk)


@WITH_APPROVALS
@pytest.mark.parametrize("point", range(4))
def test_the_chat_goes_on_after_a_stop_during_an_approved_call(asking, point):
    asking.at_point(point, stop)
    asking.answer()
    assert "approval-requested" not in str(asking.browser.history())
    asking.write("two", "u2")
    asking.check_model_got_a_whole_conversation()
    assert (asking.last_reply()[1:], len(asking.clerk.paid)) == ([("approval-requested",)], 1)


@WITH_APPROVALS
def test_a_declined_call_does_not_run_and_the_model_hears_why(asking):
    asking.answer(False, "Wrong order")
    assert (asking.last_reply()[1], asking.clerk.paid) == (("output-denied",), {})
    assert "Wrong order" in asking.check_model_got_a_whole_conversation()[-1][-1]


@WITH_APPROVALS
@pytest.mark.parametrize("act", [None, fail, stop])
def test_another_message_declines_the_call_and_a_late_answer_does_nothing(asking, act):
    late = asking.browser.answered()
    if act:
        asking.at_point(0, act)
    asking.browser.write("Something else", "u2")
    asking.browser.post(late).close()
    asking.settle()
    assert outline(asking.browser.history())[1][-1] == ("output-denied",)
    assert asking.check_model_got_a_whole_conversation()[-1] == ("user", "Something else")
    assert asking.clerk.paid == {}
