"""The OpenAI Agents SDK inside a turn."""

import asyncio

from continuity.contrib.openai_agents import TurnSession
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.contrib import sessions
from tests.support.inbox import send


def test_a_session_writes_under_the_turns_token(backend):
    async def handle(turn):
        await session.add_items(sessions.said("bare"))
        async with session:
            await session.add_items(sessions.said("held"))
        await session.add_items(sessions.said("after"))
        return b" ".join(each["content"].encode() for each in await session.get_items())

    session, inbox = sessions.chat(backend, wait=0), Inbox(backend)
    inbox.handler("openai:", attempts=1)(handle)
    send(inbox, "m", identity=sessions.IDENTITY)
    inbox.drain()
    assert inbox.get(sessions.IDENTITY, "m").result == b"bare held after"


def test_a_turns_session_works_under_plain_django_db(db):
    async def handle(turn):
        session = TurnSession(turn)
        await asyncio.gather(*(session.add_items(sessions.said(each)) for each in "ab"))
        assert turn.message.message_id == "good"
        return str(len(await session.get_items())).encode()

    inbox = Inbox(ContinuityStore())
    inbox.handler("openai:", attempts=1)(handle)
    send(inbox, "bad", "good", identity=sessions.IDENTITY)
    inbox.drain()
    assert inbox.get(sessions.IDENTITY, "good").result == b"2"


def test_the_recipe_survives_a_kill_at_each_step(kills_survived):
    assert kills_survived("openai_agents", "store") >= 3
