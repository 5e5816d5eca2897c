"""The manual's streaming handlers, with a retry or a stop at each point of a run."""

import asyncio
from itertools import count

import pytest

from continuity import testing
from continuity.inbox import Inbox, RetryLater, current_turn
from tests.contrib.scripted_pydantic_ai import closes_asgirefs_connection  # noqa: F401
from tests.contrib.streaming.chats import CHATS
from tests.contrib.streaming.talker import Talker, check_stream_agrees, streamed
from tests.support.concurrency import LONGEST_WAIT

pytestmark = pytest.mark.parametrize("framework", CHATS)

POINTS = ["model", "model", "step", "tool", "model", "model"]


def chat_with(framework, backend, disturb, at, **options):
    """Awaits disturb(point) at the points with these numbers, counted over all attempts."""

    async def reach(point):
        if next(numbers) in at:
            await disturb(point)

    numbers, talker = count(), Talker()
    talker.reach = reach
    return CHATS[framework](backend, talker, **options), talker


def ask(chat, text, name="c"):
    message = chat.inbox.send(identity := chat.identity(name), text.encode())
    while chat.inbox.drain():
        testing.make_due(identity)
    return chat.inbox.get(identity, message.message_id)


def check_next_message_is_answered(chat, talker, questions, name="c"):
    message = ask(chat, "next", name)
    check_stream_agrees(streamed(chat.inbox, message), chat.conversation(name))
    asked = talker.requests[-2]
    assert [each[1] for each in asked if each[0] == "user"] == [*questions, "next"]
    for at, entry in enumerate(asked):
        assert entry[0] != "call" or asked[at + 1][:2] == ("result", entry[1]), asked
    return asked


def test_the_stream_agrees_with_the_conversation_after_an_error_at_each_point(store, framework):
    async def fail(point):
        failed.append(point)
        # The Agents SDK gives the model any other error of a tool as text.
        raise RetryLater(0) if point == "tool" else ConnectionError

    for name, at in enumerate([[1], [2], [3], [5], [2, 4, 6]]):
        failed = []
        chat, _ = chat_with(framework, store, fail, at)
        message = ask(chat, "q", str(name))
        conversation = chat.conversation(str(name))
        assert (len(failed), len(conversation)) == (len(at), 5)
        check_stream_agrees(streamed(chat.inbox, message), conversation)


@pytest.mark.parametrize("grace", [LONGEST_WAIT, 0])
def test_the_next_message_builds_on_a_stop_at_each_point(store, framework, grace):
    async def stop(point):
        assert await chat.inbox.aio.interrupt(current_turn().identity, grace=grace)
        await asyncio.sleep(LONGEST_WAIT)
        missed.append(point)

    missed = []
    for at in (1, 2, 3, 5):
        chat, talker = chat_with(framework, store, stop, [at])
        assert ask(chat, "stopped", str(at)).state == ("done" if grace else "cancelled")
        is_kept = grace or framework == "LangGraph"
        asked = check_next_message_is_answered(
            chat, talker, ["stopped"] if is_kept else [], str(at)
        )
        has_call = is_kept and at > (3 if framework == "OpenAIAgents" else 1)
        assert [each[0] for each in asked if each[0] != "user"] == (
            ["text", "call", "result"] if has_call else []
        )
    assert not missed


def test_a_stop_that_comes_before_the_run_keeps_the_question_and_the_history(store, framework):
    async def hang(point):
        await asyncio.sleep(LONGEST_WAIT)

    async def stopped_first(turn):
        assert await chat.inbox.aio.interrupt(turn.identity, grace=LONGEST_WAIT)
        assert await asyncio.to_thread(turn.interrupted.wait, LONGEST_WAIT)
        hanging.append(len(POINTS))
        await chat.handler(turn)
        hanging.clear()

    chat, talker = chat_with(framework, store, hang, hanging := [])
    ask(chat, "first")
    inbox, chat.inbox = chat.inbox, Inbox(store)
    chat.inbox.handler(chat.identity("c"))(stopped_first)
    assert ask(chat, "stopped").state == "done"
    chat.inbox = inbox
    assert len(check_next_message_is_answered(chat, talker, ["first", "stopped"])) == 7


def test_a_refused_emit_that_the_model_gets_as_text_commits_no_answer(store, framework):
    async def outlast_the_lease(point):
        # Nobody has taken over, so the store would still admit the token.
        current_turn().lost.set()

    chat, _ = chat_with(framework, store, outlast_the_lease, [3], tolerant=True)
    message = ask(chat, "q")
    assert message.attempts == 2
    check_stream_agrees(streamed(chat.inbox, message), chat.conversation("c"))
