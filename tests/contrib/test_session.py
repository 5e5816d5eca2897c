"""The Session protocol, the stored format, and the SDK's own Runner."""

import asyncio
import random
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest
from agents import Agent, Runner, Session, SQLiteSession, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from continuity.contrib.openai_agents import ContinuitySession
from continuity.errors import Corruption, Forbidden, InvalidRequest, StaleFencingToken
from tests.contrib.sessions import (
    IDENTITY,
    OFFLINE,
    chat,
    revoke,
    run_agent,
    said,
)
from tests.contrib.tasks import in_a_loop, outside, read_in_new_tasks, until
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.calls import nothing_changes, refused

VERSION_1 = (Path(__file__).parent / "fixtures/openai_agents_v1.json").read_bytes()
ITEMS_OF_VERSION_1 = [
    {"role": "user", "content": "café \x00 \ud800"},
    {"type": "function_call", "call_id": "c1", "name": "look_up", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "open"},
]


@in_a_loop
async def test_items_are_added_read_popped_and_cleared(backend):
    session = chat(backend)
    assert isinstance(session, Session)
    assert await session.pop_item() is None
    await session.add_items(said("a", "b"))
    await session.add_items(said("c"))
    assert await chat(backend).get_items() == said("a", "b", "c")
    assert [await session.pop_item()] == said("c")
    assert await session.get_items() == said("a", "b")
    await session.clear_session()
    assert (await session.get_items(), await backend.aio.list_leases()) == ([], [])


@in_a_loop
async def test_a_limit_gives_the_latest_items_oldest_first(store):
    session = chat(store, session_settings={"limit": 2})
    await session.add_items(said(*"abc"))
    for limit, texts in [(None, "bc"), (1, "c"), (4, "abc"), (0, ""), (-1, "abc")]:
        assert await session.get_items(limit) == said(*texts)


def test_a_read_and_an_empty_add_write_nothing(backend):
    with nothing_changes():
        assert asyncio.run(chat(backend).get_items()) == []
        asyncio.run(chat(backend).add_items([]))


@in_a_loop
async def test_ids_of_any_text_and_prefixes_keep_sessions_apart(backend):
    ids = ["", ".", "a/b", "a%2Fb", "A/B", " \n", "\x00", "\ud800", "支援", 7, "x" * 320, "x" * 321]
    sessions = [ContinuitySession(each, backend) for each in ids]
    sessions.append(ContinuitySession("a/b", backend, prefix="other:"))
    for number, session in enumerate(sessions):
        await session.add_items(said(str(number)))
    for number, session in enumerate(sessions):
        assert await session.get_items() == said(str(number))
    stored = {record.identity for record in await backend.aio.list_records()}
    assert stored == {session.identity for session in sessions} > {"openai:a%2Fb", "other:a%2Fb"}


def test_bad_input_is_refused_with_its_cause_and_loses_nothing(store):
    with pytest.raises(InvalidRequest, match="session_id is required"):
        ContinuitySession(None, store)
    with pytest.raises(InvalidRequest, match="backend must be"):
        ContinuitySession("chat", "sessions.sqlite3")
    session = chat(store)
    asyncio.run(session.add_items(said("kept")))
    for items, cause in [(said("a", b"b"), "must be JSON .* bytes"), (said("a")[0], "a list")]:
        with pytest.raises(InvalidRequest, match=cause):
            asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items()) == said("kept")


def test_a_forbidden_session_raises_instead_of_reading_as_empty(connect, port_of):
    stranger = TokenFactory(user=AccessGrantFactory(prefix="other:").user).key
    with refused(Forbidden):
        asyncio.run(chat(connect(port_of("gunicorn"), stranger)).get_items())


def test_version_1_is_read_and_written_as_in_the_fixture(store):
    with store.hold(IDENTITY) as agent:
        agent.save(VERSION_1)
    assert asyncio.run(chat(store).get_items()) == ITEMS_OF_VERSION_1
    asyncio.run(ContinuitySession("new", store).add_items(ITEMS_OF_VERSION_1))
    with store.hold("openai:new") as agent:
        assert agent.load() == VERSION_1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (VERSION_1.replace(b'"version":1', b'"version":2'), "format version 2"),
        (VERSION_1.replace(b"openai-agents", b"other"), "not a session"),
        (VERSION_1[:-1], "not a session"),
        (b"", "not a session"),
        (b"\xff", "not a session"),
    ],
    ids=["newer", "foreign", "cut", "empty", "binary"],
)
@in_a_loop
async def test_a_snapshot_that_cannot_be_read_is_left_alone_until_it_is_cleared(store, data, cause):
    async with store.hold(IDENTITY) as agent:
        await agent.asave(data)
    session = chat(store)
    for call in (session.get_items, session.pop_item, lambda: session.add_items(said("a"))):
        with pytest.raises(Corruption, match=cause):
            await call()
    assert await agent.aload() == data
    await session.clear_session()
    assert await session.get_items() == []


@in_a_loop
async def test_a_run_sees_the_previous_run_with_its_tool_calls(backend):
    @function_tool
    def look_up() -> str:
        return "open"

    async with chat(backend) as session:
        call = function_call("look_up", {}, call_id="c1")
        await run_agent(session, "Is it?", [call], [assistant_message("Yes.")], tools=[look_up])
    first_run = await session.get_items()
    kinds = [item.get("role") or item["type"] for item in first_run]
    assert kinds == ["user", "function_call", "function_call_output", "assistant"]
    model = await run_agent(chat(backend), "Sure?", [assistant_message("Quite.", item_id="m2")])
    assert model.last_call.input == first_run + said("Sure?")
    assert len(await session.get_items()) == 6


@in_a_loop
async def test_a_streamed_run_writes_under_the_blocks_hold(store):
    agent = Agent("assistant", model=ScriptedModel([[assistant_message("Hello.")]]))
    async with chat(store, wait=0) as session:
        run = Runner.run_streamed(agent, "Hi", session=session, run_config=OFFLINE)
        assert [event async for event in run.stream_events()]
    assert [item["role"] for item in await session.get_items()] == ["user", "assistant"]
    assert await store.aio.max_fencing_token() == 1


@in_a_loop
async def test_a_run_that_is_superseded_while_the_model_thinks_stores_no_reply(backend):
    session = chat(backend)

    async def be_superseded(call):
        await revoke(backend)
        await outside(session.add_items(said("successor")))
        return [assistant_message("Too late.")]

    with pytest.raises(StaleFencingToken):
        async with session:
            await run_agent(session, "Hi", ModelStep.respond(be_superseded))
    assert await session.get_items() == said("Hi", "successor")


@in_a_loop
async def test_a_run_streamed_from_a_generator_is_stored_whichever_task_reads_it(backend):
    async def stream():
        async with chat(backend, wait=0) as session:
            yield "begun"
            agent = Agent("assistant", model=ScriptedModel([[assistant_message("Hello.")]]))
            run = Runner.run_streamed(agent, "Hi", session=session, run_config=OFFLINE)
            async for event in run.stream_events():
                yield event

    assert len(await read_in_new_tasks(stream())) > 1
    assert [item["role"] for item in await chat(backend).get_items()] == ["user", "assistant"]
    assert (await backend.aio.max_fencing_token(), await backend.aio.list_leases()) == (1, [])


@in_a_loop
async def test_a_tool_can_tell_that_its_run_was_superseded(store):
    @function_tool
    async def pay() -> str:
        seen.append((session.fencing_token, session.lost.is_set()))
        await revoke(store)
        await until(session.lost.is_set)
        return "not paid"

    session, seen = chat(store, ttl=1), []
    assert (session.fencing_token, session.lost.is_set()) == (None, True)
    with pytest.raises(StaleFencingToken):
        async with session:
            await run_agent(session, "Pay", [function_call("pay", {}, call_id="c")], tools=[pay])
    assert seen == [(1, False)]


@in_a_loop
async def test_a_block_past_its_max_duration_changes_nothing(store):
    async with chat(store, max_duration=0.2) as session:
        await until(session.lost.is_set)
        with pytest.raises(StaleFencingToken):
            await session.add_items(said("late"))
    assert await session.get_items() == []


@pytest.mark.parametrize("seed", range(3))
@in_a_loop
async def test_random_calls_give_the_same_results_as_on_the_sdks_own_session(store, seed):
    async def story(make):
        chance, told = random.Random(seed), []
        sessions = [make(each, {"limit": chance.choice(limits)}) for each in ids]
        for step in range(60):
            session, items = chance.choice(sessions), said(*map(str, range(step, step + step % 4)))
            call = chance.choice(
                [partial(session.add_items, items)] * 3
                + [partial(session.get_items, chance.choice(limits))] * 3
                + [session.pop_item, session.clear_session, partial(replace_suffix, session)]
            )
            told.append(await call())
        return told + [await each.get_items(-1) for each in sessions]

    async def replace_suffix(session):
        newest = await session._get_compaction_snapshot(3)
        return newest.items, newest.complete, await newest.replace_suffix(1, said("summary"))

    def theirs(session_id, settings):
        return opened.enter_context(closing(SQLiteSession(session_id, session_settings=settings)))

    ids, limits = ["a b", 7, "x" * 320], [None, None, -1, 0, 2, 100]
    with ExitStack() as opened:
        expected = await story(theirs)
    assert await story(lambda id_, s: ContinuitySession(id_, store, session_settings=s)) == expected
