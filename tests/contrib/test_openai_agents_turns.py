"""The sessions of the OpenAI Agents SDK inside a turn."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import Runner, function_tool

from continuity import testing
from continuity.contrib.openai_agents import ContinuitySession, TurnSession, run_turn
from continuity.errors import InvalidRequest
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from examples.comparison.openai_agents import texts_of
from tests.contrib.scripted_openai import Payments, agent_that, attempted, calls, refunds, says
from tests.contrib.sessions import IDENTITY, chat, said
from tests.support.inbox import ended, send, working


def stored(backend, session_id="chat"):
    items = asyncio.run(ContinuitySession(session_id, backend).get_items())
    return texts_of([each for each in items if "role" in each])


@pytest.mark.parametrize("is_held", [False, True], ids=["bare", "in a block"])
def test_a_question_is_stored_once_however_many_attempts_fail(backend, is_held):
    async def handle(turn):
        if not is_held:
            return await Runner.run(agent, "question", session=chat(backend))
        async with chat(backend) as session:
            assert session.fencing_token == turn.fencing_token
            return await Runner.run(agent, "question", session=session)

    agent = agent_that(ConnectionError(), ConnectionError(), says("reply"))
    assert attempted(backend, handle)[0].result == b"reply"
    assert stored(backend) == ["question", "reply"]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_item_that_a_tool_adds_is_kept_beside_a_turn_session(backend, is_async):
    async def anote():
        await chat(backend).add_items(said("note"))

    def note():
        asyncio.run(anote())

    async def handle(turn):
        tool = function_tool(anote if is_async else note, name_override="note")
        agent = agent_that(calls("note", {}, {}), says("reply"), tools=[tool])
        return await Runner.run(agent, "question", session=TurnSession(turn))

    assert attempted(backend, handle, failing=1)[0].state == "done"
    assert stored(backend) == ["question", "note", "note", "reply"]


@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda session: session.pop_item(), ["a", "b"]),
        (lambda session: session.clear_session(), []),
        (lambda session: session._atomic_replace_items(said("summary")), ["summary"]),
    ],
    ids=["pop", "clear", "replace"],
)
def test_each_session_change_commits_once_and_only_with_the_turn(store, change, left):
    async def handle(turn):
        assert texts_of(await TurnSession(turn).get_items()) == ["a", "b", "c"]
        await change(chat(store))
        assert await TurnSession(turn).get_items() == await chat(store).get_items() == said(*left)

    asyncio.run(chat(store).add_items(said("a", "b", "c")))
    message, errors = attempted(store, handle, failing=2)
    assert (message.state, errors, stored(store)) == ("done", [], left)


def test_sessions_in_many_tasks_and_threads_lose_no_item(store):
    async def add(session, name):
        await asyncio.gather(*(session.add_items(said(f"{name}{n}")) for n in range(10)))

    inbox = Inbox(store)

    @inbox.handler("openai:")
    async def handle(turn):
        in_threads = (asyncio.to_thread(asyncio.run, add(chat(store), name)) for name in "abc")
        await asyncio.gather(add(TurnSession(turn), "d"), add(TurnSession(turn), "e"), *in_threads)

    send(inbox, "m", identity=IDENTITY)
    with working(inbox):
        assert ended(inbox, "m", IDENTITY).attempts == 1
    in_order = [f"{name}{n}" for name in "abcde" for n in range(10)]
    assert sorted(stored(store), key=lambda text: text[0]) == in_order


def test_a_blocks_session_carries_the_turn_into_a_thread_without_its_context(store):
    async def handle(turn):
        async with chat(store) as session:
            with ThreadPoolExecutor(1) as pool:
                await asyncio.wrap_future(pool.submit(asyncio.run, session.add_items(said("a"))))

    assert attempted(store, handle, failing=1)[0].state == "done"
    assert stored(store) == ["a"]


def test_a_sync_handlers_session_is_part_of_its_turn(backend):
    inbox = Inbox(backend)

    @inbox.handler("openai:", attempts=1)
    def handle(turn):
        asyncio.run(chat(backend).add_items(said(turn.message.message_id)))
        assert turn.message.message_id == "good"

    send(inbox, "bad", "good", identity=IDENTITY)
    inbox.drain()
    assert stored(backend) == ["good"]


def test_a_session_on_another_identity_commits_at_once(store):
    async def handle(turn):
        await ContinuitySession("other", store).add_items(said(f"{turn.message.attempts}"))

    attempted(store, handle, failing=1)
    assert (stored(store), stored(store, "other")) == ([], ["1", "2"])


def test_a_change_is_refused_in_a_steps_call_and_after_the_commit(store):
    async def handle(turn):
        with pytest.raises(InvalidRequest, match="in a step's call"):
            await turn.astep("note", lambda key: chat(store).add_items(said("skipped")))
        await chat(store).add_items(said("kept"))
        await turn.acommit()
        with pytest.raises(InvalidRequest, match="has ended"):
            await chat(store).add_items(said("late"))
        seen.extend(await chat(store).get_items())

    seen = []
    attempted(store, handle)
    assert (stored(store), seen) == (["kept"], said("kept"))


def test_a_superseded_turns_session_stores_nothing(store):
    async def handle(turn):
        await chat(store).add_items(said(f"{turn.message.attempts}"))
        if turn.message.attempts == 1:
            await asyncio.to_thread(testing.take_over, IDENTITY)

    attempted(store, handle)
    assert stored(store) == ["2"]


def test_a_message_that_failed_in_a_tool_leaves_nothing_for_the_next(store):
    async def handle(turn):
        return await run_turn(agent, turn, turn.message.data.decode())

    pay = Payments(ConnectionError(), ConnectionError())
    agent = agent_that(refunds(7), says("hello"), tools=[pay.tool()])
    assert attempted(store, handle, attempts=2, message_id="bad")[0].state == "failed"
    assert attempted(store, handle, message_id="good")[0].result == b"hello"
    assert agent.model.last_call.input == said("good")


def test_a_turns_session_works_under_plain_django_db(db):
    async def handle(turn):
        session = TurnSession(turn)
        await asyncio.gather(*(session.add_items(said(each)) for each in "ab"))
        assert turn.message.message_id == "good"
        return str(len(await session.get_items())).encode()

    inbox = Inbox(ContinuityStore())
    inbox.handler("openai:", attempts=1)(handle)
    send(inbox, "bad", "good", identity=IDENTITY)
    inbox.drain()
    assert inbox.get(IDENTITY, "good").result == b"2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "scenario", "at_least"),
    [
        ("store", ["echo"], 3),
        ("store", ["refunds"], 16),
        ("client", ["refunds", "streamed", "named", "sync"], 16),
    ],
    ids=["the handler of 0.2.0", "plain", "streamed"],
)
def test_a_handler_survives_a_kill_at_each_point(kills_survived, kind, scenario, at_least):
    assert kills_survived("openai_agents", kind, *scenario) >= at_least
