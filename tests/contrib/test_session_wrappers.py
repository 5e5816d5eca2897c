"""The SDK's wrappers use private methods of a session. These tests notice if that changes."""

import dataclasses
import inspect
from contextlib import closing
from types import SimpleNamespace

import pytest
from agents import OpenAIResponsesCompactionSession, SQLiteSession, function_tool
from agents.extensions.memory import EncryptedSession
from agents.memory import session as sdk
from agents.testing import assistant_message, function_call

from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.contrib.openai_agents import ContinuitySession
from continuity.contrib.openai_agents.items import NewestItems
from continuity.errors import StaleFencingToken
from tests.contrib.sessions import IDENTITY, chat, run_agent, said
from tests.contrib.tasks import in_a_loop

SUMMARY = {"type": "compaction", "encrypted_content": "summary"}


def compacting(session, meanwhile=None):
    async def compact(**asked):
        if meanwhile:
            await meanwhile()
        return SimpleNamespace(output=[SUMMARY], usage=None)

    return OpenAIResponsesCompactionSession(
        "chat",
        session,
        client=SimpleNamespace(responses=SimpleNamespace(compact=compact)),
        compaction_mode="input",
        should_trigger_compaction=lambda context: len(context["session_items"]) >= 3,
    )


class Shouting(ContinuitySession):
    async def add_items(self, items):
        await super().add_items([{**each, "loud": True} for each in items])


@pytest.mark.parametrize("kind", [ContinuitySession, Shouting])
@in_a_loop
async def test_compaction_is_one_write_so_a_lost_hold_cannot_empty_it(store, monkeypatch, kind):
    def save_and_be_revoked(held, data):
        save(held, data)
        assert store.revoke_lease(IDENTITY, fencing_token=held.lease.fencing_token)

    save = HeldSnapshot.save
    async with kind("chat", store) as session:
        await session.add_items(said(*"abc"))
        monkeypatch.setattr(HeldSnapshot, "save", save_and_be_revoked)
        await compacting(session).run_compaction({"force": True})
        with pytest.raises(StaleFencingToken):
            await session.clear_session()
    assert await session.get_items() == [SUMMARY | ({"loud": True} if kind is Shouting else {})]
    assert (await store.aio.load_current(IDENTITY)).checkpoint_version == 2


@pytest.mark.parametrize("limit", [None, 2, 4])
@pytest.mark.parametrize("is_encrypted", [False, True])
@in_a_loop
async def test_runs_compact_and_see_what_they_do_on_the_sdks_own_session(
    store, limit, is_encrypted
):
    @function_tool
    def look_up() -> str:
        return "open"

    async def story(stored):
        session, told = compacting(stored), []
        if is_encrypted:
            session = EncryptedSession("chat", session, "a key that only this test uses")
        for turn in range(4):
            steps = [[assistant_message(f"reply {turn}", item_id=f"m{turn}")]]
            if turn % 2 == 0:
                steps.insert(0, [function_call("look_up", {}, call_id=f"c{turn}")])
            model = await run_agent(session, f"question {turn}", *steps, tools=[look_up])
            told.append((model.last_call.input, await session.get_items(100)))
        return told

    with closing(SQLiteSession("chat", session_settings={"limit": limit})) as theirs:
        expected = await story(theirs)
    async with chat(store, session_settings={"limit": limit}) as ours:
        assert await story(ours) == expected
    assert limit == 2 or any(SUMMARY in items for _, items in expected)


@in_a_loop
async def test_a_summary_does_not_replace_what_was_added_while_it_was_made(store):
    await chat(store).add_items(said("a"))
    session = compacting(chat(store), meanwhile=lambda: chat(store).add_items(said("meanwhile")))
    await run_agent(session, "b", [assistant_message("c")])
    items = await session.get_items()
    assert (len(items), items[-1:]) == (4, said("meanwhile"))


def test_the_sdks_private_names_are_still_those_that_we_offer():
    def parameters(kind):
        return list(inspect.signature(kind._get_compaction_snapshot).parameters)

    def fields(kind):
        return [each.name for each in dataclasses.fields(kind)]

    assert parameters(ContinuitySession) == parameters(SQLiteSession)
    assert fields(NewestItems) == fields(sdk._CompactionSnapshot)
    assert '"_atomic_replace_items"' in inspect.getsource(OpenAIResponsesCompactionSession)
