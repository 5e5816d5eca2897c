"""The SDK's wrappers use private methods of a session. These tests notice if that changes."""

import inspect
from contextlib import closing
from types import SimpleNamespace

import pytest
from agents import OpenAIResponsesCompactionSession, SQLiteSession, function_tool
from agents.extensions.memory import EncryptedSession
from agents.testing import assistant_message, function_call
from cryptography.fernet import InvalidToken

from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.contrib.openai_agents import ContinuitySession, internals
from continuity.contrib.openai_agents.internals import ADDS_AFTER_CLEAR, COMPACTS
from continuity.errors import InvalidRequest, StaleFencingToken, TooLarge
from tests.contrib.sessions import IDENTITY, chat, run_agent, said
from tests.contrib.tasks import in_a_loop, outside

SUMMARY = {"type": "compaction", "encrypted_content": "summary"}


def encrypted(session):
    return EncryptedSession("chat", session, "a key that only this test uses")


def compacting(session, meanwhile=None, output=(SUMMARY,)):
    async def compact(**asked):
        if meanwhile:
            await meanwhile()
        return SimpleNamespace(output=output, usage=None)

    return OpenAIResponsesCompactionSession(
        "chat",
        session,
        client=SimpleNamespace(responses=SimpleNamespace(compact=compact)),
        compaction_mode="input",
        should_trigger_compaction=lambda context: len(context["session_items"]) >= 3,
    )


class OwnWrapper:
    """Passes on only the four public methods, so the SDK finds no atomic replacement."""

    def __init__(self, inner):
        self.get_items, self.add_items = inner.get_items, inner.add_items
        self.pop_item, self.clear_session = inner.pop_item, inner.clear_session


class Shouting(ContinuitySession):
    async def add_items(self, items):
        await super().add_items([{**each, "loud": True} for each in items])


@pytest.mark.parametrize("kind", [ContinuitySession, Shouting])
@pytest.mark.parametrize(
    "wrap", [lambda session: session, encrypted, OwnWrapper], ids=["bare", "encrypted", "own"]
)
@in_a_loop
async def test_compaction_is_one_write_so_a_lost_hold_cannot_empty_the_session(
    store, monkeypatch, kind, wrap
):
    def save_and_be_revoked(held, data, **options):
        save(held, data, **options)
        assert store.revoke_lease(IDENTITY, fencing_token=held.lease.fencing_token)

    save, is_loud = HeldSnapshot.save, kind is Shouting and wrap is not encrypted
    async with kind("chat", store) as held:
        await (session := wrap(held)).add_items(said(*"abc"))
        monkeypatch.setattr(HeldSnapshot, "save", save_and_be_revoked)
        await compacting(session).run_compaction({"force": True})
        with pytest.raises(StaleFencingToken):
            await session.clear_session()
    assert await session.get_items() == [SUMMARY | ({"loud": True} if is_loud else {})]
    assert (await store.aio.load_current(IDENTITY)).checkpoint_version == 2


@in_a_loop
async def test_a_summary_that_cannot_be_stored_through_a_wrapper_never_empties_the_session(
    store, configure
):
    configure(MAX_SNAPSHOT_BYTES=3000)
    await (session := encrypted(chat(store))).add_items(said("a"))
    with pytest.raises(TooLarge):
        await compacting(session, output=said("b" * 3000)).run_compaction({"force": True})
    await session.add_items(said("c"))
    assert await session.get_items() == said("a", "c")
    bound = await store.aio.load_current(IDENTITY)
    assert min(each.size for each in await store.aio.list_history(bound.session_id)) > 200


@in_a_loop
async def test_a_clear_that_no_add_follows_is_stored_at_once(store):
    wrapper = compacting(session := encrypted(chat(store)), output=[])
    for clear in (wrapper.clear_session, lambda: wrapper.run_compaction({"force": True})):
        await wrapper.add_items(said("a"))
        await clear()
        assert await outside(session.get_items()) == []


@pytest.mark.parametrize("limit", [None, 2, 4])
@pytest.mark.parametrize("is_encrypted", [False, True])
@in_a_loop
async def test_runs_compact_as_on_the_sdks_own_session(store, limit, is_encrypted):
    @function_tool
    def look_up() -> str:
        return "open"

    async def story(stored):
        session, told = compacting(stored), []
        if is_encrypted:
            session = encrypted(session)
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
async def test_automatic_compaction_keeps_items_added_while_the_summary_was_made(store):
    await chat(store).add_items(said("a"))
    session = compacting(chat(store), meanwhile=lambda: chat(store).add_items(said("meanwhile")))
    await run_agent(session, "b", [assistant_message("c")])
    items = await session.get_items()
    assert (len(items), items[-1:]) == (4, said("meanwhile"))


@pytest.mark.parametrize("order", ["bare", "encrypted inside", "encrypted outside"])
@pytest.mark.parametrize("when", ["while it is made", "just before it is stored"])
@in_a_loop
async def test_a_manual_compaction_loses_no_other_writers_item(store, order, when):
    async def add_once():
        if not added:
            added.append(await outside(plain(chat(store)).add_items(said("meanwhile"))))

    class Racing(ContinuitySession):
        async def _store(self, change):
            await add_once()
            return await super()._store(change)

    added, plain = [], (lambda session: session) if order == "bare" else encrypted
    await plain(chat(store)).add_items(said(*"abc"))
    inner, meanwhile = Racing("chat", store), add_once if when == "while it is made" else None
    if order == "encrypted outside":
        session = encrypted(compacting(inner, meanwhile))
    else:
        session = compacting(plain(inner), meanwhile)
    await session.run_compaction({"force": True})
    assert await plain(chat(store)).get_items() == said(*"abc", "meanwhile")


@in_a_loop
async def test_an_unknown_way_of_compacting_is_refused_before_it_clears(store, monkeypatch):
    monkeypatch.setattr(internals, "ADDS_AFTER_CLEAR", {"_renamed_by_a_later_version": "items"})
    await (session := encrypted(chat(store))).add_items(said("a"))
    with pytest.raises(InvalidRequest, match="Install the version"):
        await compacting(session).run_compaction({"force": True})
    assert await session.get_items() == said("a")
    await compacting(chat(store)).run_compaction({"force": True})
    assert await chat(store).get_items() == [SUMMARY]
    await compacting(session).clear_session()
    assert await chat(store).get_items() == []


def test_the_sdks_private_names_are_still_those_that_we_offer():
    def parameters(kind):
        return list(inspect.signature(kind._get_compaction_snapshot).parameters)

    assert parameters(ContinuitySession) == parameters(SQLiteSession)
    assert '"_atomic_replace_items"' in inspect.getsource(OpenAIResponsesCompactionSession)
    assert hasattr(OpenAIResponsesCompactionSession, COMPACTS)
    clearing = {
        name: inspect.signature(method).parameters
        for name, method in vars(OpenAIResponsesCompactionSession).items()
        if inspect.isfunction(method) and ".clear_session()" in inspect.getsource(method)
    }
    assert clearing.keys() == {"clear_session", *ADDS_AFTER_CLEAR}
    assert all(argument in clearing[name] for name, argument in ADDS_AFTER_CLEAR.items())


@in_a_loop
async def test_a_pop_under_the_wrong_key_removes_nothing(store):
    await (session := encrypted(chat(store))).add_items(said("a", "b"))
    with pytest.raises(InvalidToken):
        await EncryptedSession("chat", chat(store), "another key").pop_item()
    assert [await session.pop_item(), *await session.get_items()] == said("b", "a")
