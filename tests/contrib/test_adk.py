"""The ADK session service: through ADK's Runner, and beside InMemorySessionService."""

import asyncio
import copy
import json
import random
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from celery.exceptions import SoftTimeLimitExceeded
from google.adk import Runner
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.base_events_summarizer import BaseEventsSummarizer
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.events.event_actions import EventCompaction
from google.adk.sessions import InMemorySessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part, UserContent
from pydantic import BaseModel, model_serializer

from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.adk.document import as_json
from continuity.contrib.adk.shared import UpdatePlan
from continuity.errors import Corruption, Forbidden, InvalidRequest, StaleFencingToken, TooLarge
from tests.contrib.scripted_adk import counting_agent, texts_in
from tests.contrib.tasks import in_a_loop, outside, read_in_new_tasks, until
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.concurrency import LONGEST_WAIT

USER = {"app_name": "app", "user_id": "u"}
IDS = {**USER, "session_id": "s"}
IDENTITY = "adk:app:u:s"
VERSION_1 = json.loads((Path(__file__).parent / "fixtures/adk_v1.json").read_text())


def setting(delta, **more):
    return Event(author="user", actions=EventActions(state_delta=delta), **more)


async def die(*arguments):
    raise ConnectionError


def run(service, question, agent=None):
    runner = Runner(
        app_name="app",
        agent=agent or counting_agent(),
        session_service=service,
        auto_create_session=True,
    )
    return runner.run_async(user_id="u", session_id="s", new_message=UserContent(question))


async def conversation(service, *questions):
    for question in questions:
        assert [each async for each in run(service, question)]
    session = await service.get_session(**IDS)
    return texts_in(session.events), session.state


@in_a_loop
async def test_runs_give_the_same_results_as_on_adks_own_service(backend):
    service = ContinuitySessionService(backend)
    async with service.hold(**IDS):
        await conversation(service, "a")
    told = await conversation(service, "b")
    assert told == await conversation(InMemorySessionService(), "a", "b")
    assert told == (["a", "re a", "b", "re b"], {"own": 2, "app:all": 2, "user:mine": 2})


@in_a_loop
async def test_a_run_streamed_from_a_generator_is_stored_whichever_task_reads_it(store):
    async def stream():
        async with service.hold(**IDS) as held:
            yield held.fencing_token
            async for event in run(held, "a"):
                yield event

    service = ContinuitySessionService(store, wait=0)
    assert (await read_in_new_tasks(stream()))[0] == 1
    assert (await conversation(service))[0] == ["a", "re a"]


@in_a_loop
async def test_a_superseded_run_changes_neither_its_session_nor_shared_state(backend):
    async def be_superseded():
        assert await backend.aio.revoke_lease(IDENTITY, fencing_token=held.fencing_token)

    service = ContinuitySessionService(backend)
    async with service.hold(**IDS) as held:
        session = await service.create_session(**IDS)
        with pytest.raises(StaleFencingToken):
            assert [each async for each in run(service, "a", counting_agent(be_superseded))]
        with pytest.raises(StaleFencingToken):
            await service.append_event(session, setting({"app:late": 1}))
        assert held.lost.is_set()
    with pytest.raises(InvalidRequest, match="has ended"):
        await held.append_event(session, setting({"late": 1}))
    assert await conversation(service) == (["a"], {})


@in_a_loop
async def test_a_block_past_its_max_duration_changes_nothing(store):
    service = ContinuitySessionService(store)
    async with service.hold(**IDS, max_duration=0.2) as held:
        await until(held.lost.is_set)
        with pytest.raises(StaleFencingToken):
            await service.create_session(**IDS)
    assert await service.get_session(**IDS) is None


@in_a_loop
async def test_a_session_deleted_inside_its_hold_can_be_created_again(backend):
    service = ContinuitySessionService(backend)
    async with service.hold(**IDS):
        await service.create_session(**IDS, state={"old": 1})
        await service.delete_session(**IDS)
        assert await backend.aio.list_records() == []
        assert await service.get_session(**IDS) is None
        await service.create_session(**IDS, state={"new": 1})
    assert (await service.get_session(**IDS)).state == {"new": 1}


@pytest.mark.parametrize("key", ["cart", "user:cart", "app:cart"])
@in_a_loop
async def test_a_change_through_an_outdated_copy_is_refused_as_by_adks_database(
    backend, tmp_path, key
):
    async def add(session, item):
        await service.append_event(session, setting({key: [*session.state[key], item]}))

    for service in (SqliteSessionService(str(tmp_path / "db")), ContinuitySessionService(backend)):
        await service.create_session(**IDS, state={key: []})
        first, second = await service.get_session(**IDS), await service.get_session(**IDS)
        await add(first, "tea")
        with pytest.raises(StaleSessionError):
            await add(second, "milk")
        assert (second.events, second.state) == ([], {key: []})
        await add(first, "jam")
        await add(await service.get_session(**IDS), "milk")
        assert (await service.get_session(**IDS)).state == {key: ["tea", "jam", "milk"]}


@in_a_loop
async def test_an_outdated_copy_of_a_session_is_refused_whatever_the_timestamps(store):
    service = ContinuitySessionService(store)
    deleted = await service.create_session(**IDS)
    await service.delete_session(**IDS)
    session = await service.create_session(**IDS)
    with pytest.raises(StaleSessionError):
        await service.append_event(deleted, setting({}))
    for timestamp in (session.last_update_time, 1.0, 1.0):
        other = await service.get_session(**IDS, config=GetSessionConfig(num_recent_events=0))
        await service.append_event(other, setting({}, timestamp=timestamp))
        with pytest.raises(StaleSessionError):
            await service.append_event(session, setting({}))
        session = Session.model_validate_json(other.model_dump_json())


@in_a_loop
async def test_a_session_object_built_by_the_caller_is_compared_by_its_last_event(store):
    service = ContinuitySessionService(store)
    await service.create_session(**IDS)
    event = await service.append_event(Session(**USER, id="s"), setting({"a": 1}))
    with pytest.raises(StaleSessionError):
        await service.append_event(Session(**USER, id="s"), setting({"b": 1}))
    await service.append_event(Session(**USER, id="s", events=[event]), setting({"c": 1}))
    assert (await service.get_session(**IDS)).state == {"a": 1, "c": 1}


@in_a_loop
async def test_tasks_that_share_a_session_object_can_all_append_to_it(store):
    service = ContinuitySessionService(store)
    async with service.hold(**IDS):
        session = await service.create_session(**IDS)
        await asyncio.gather(*(service.append_event(session, setting({k: 1})) for k in "abcdefgh"))
    assert (await service.get_session(**IDS)).events == session.events
    assert len(session.events) == 8


@in_a_loop
async def test_the_runner_discards_a_compaction_that_a_newer_run_has_outdated(backend):
    class Slow(BaseEventsSummarizer):
        async def maybe_summarize_events(self, *, events):
            await conversation(service, "b")
            compaction = EventCompaction(
                start_timestamp=events[0].timestamp,
                end_timestamp=events[-1].timestamp,
                compacted_content=UserContent("outdated"),
            )
            return Event(author="user", actions=EventActions(compaction=compaction))

    service = ContinuitySessionService(backend)
    config = EventsCompactionConfig(summarizer=Slow(), compaction_interval=1, overlap_size=0)
    app = App(name="app", root_agent=counting_agent(), events_compaction_config=config)
    runner = Runner(app=app, session_service=service, auto_create_session=True)
    await runner.run_debug("a", user_id="u", session_id="s", quiet=True)
    events = (await service.get_session(**IDS)).events
    assert texts_in(events) == ["a", "re a", "b", "re b"]
    assert not any(each.actions.compaction for each in events)


@in_a_loop
async def test_sessions_in_parallel_lose_no_shared_update_and_no_event(backend):
    async def work(number):
        # Each worker has its own service, like a separate process. Two workers share a session.
        service = ContinuitySessionService(backend, wait=LONGEST_WAIT)
        for step in range(2):
            delta = {f"{scope}:{number}.{step}": step for scope in ("app", "user")}
            delta |= {"app:last": number, "user:last": number}
            while True:
                session = await service.get_session(**USER, session_id=sessions[number % 3].id)
                with suppress(StaleSessionError):
                    await service.append_event(session, setting(delta))
                    break

    service = ContinuitySessionService(backend)
    sessions = [await service.create_session(**USER) for _ in range(3)]
    await asyncio.gather(*map(work, range(6)))
    expected = {f"{number}.{step}": step for number in range(6) for step in range(2)}
    expected["last"] = (await service.create_session(**USER)).state["app:last"]
    assert await service.get_user_state(**USER) == expected
    for each in sessions:
        stored = await service.get_session(**USER, session_id=each.id)
        assert (len(stored.events), len(stored.state)) == (4, 2 * len(expected))


@in_a_loop
async def test_a_shared_update_whose_writer_died_is_applied_later_and_replaces_nothing_newer(
    store, monkeypatch
):
    service = ContinuitySessionService(store)
    session, other = await service.create_session(**IDS), await service.create_session(**USER)
    monkeypatch.setattr(UpdatePlan, "apply", die)
    with pytest.raises(ConnectionError):
        await service.append_event(session, setting({"user:a": "old", "user:b": "old"}))
    monkeypatch.undo()
    await service.append_event(other, setting({"user:b": "new"}))
    assert (await service.get_session(**IDS)).state == {"user:a": "old", "user:b": "new"}
    await service.delete_session(**IDS)
    assert await service.get_user_state(**USER) == {"a": "old", "b": "new"}


@in_a_loop
async def test_a_shared_update_that_no_longer_fits_is_kept_and_blocks_nothing(
    store, configure, monkeypatch
):
    configure(MAX_SNAPSHOT_BYTES=6000)
    service = ContinuitySessionService(store)
    session, other = await service.create_session(**IDS), await service.create_session(**USER)
    with monkeypatch.context() as patch:
        patch.setattr(UpdatePlan, "apply", die)
        with pytest.raises(ConnectionError):
            await service.append_event(session, setting({"user:a": "a" * 2000}))
    for key in ("user:b", "user:c"):
        await service.create_session(**USER, state={key: "b" * 2000})
    session = await service.get_session(**IDS)
    await service.append_event(session, setting({"user:d": 1}))
    assert set(await service.get_user_state(**USER)) == {"b", "c", "d"}
    assert "user:a" in (await service.get_session(**IDS)).state
    await service.append_event(other, setting({"user:b": None}))
    await service.append_event(session, setting({}))
    assert set(await service.get_user_state(**USER)) == {"a", "b", "c", "d"}


@in_a_loop
async def test_an_update_is_applied_though_its_hold_on_the_shared_state_is_lost(store, monkeypatch):
    async def lose_and_apply(plan, updates):
        token = plan.holds["adk:app:"].lease.fencing_token
        assert await store.aio.revoke_lease("adk:app:", fencing_token=token)
        await apply(plan, updates)

    apply, service = UpdatePlan.apply, ContinuitySessionService(store)
    monkeypatch.setattr(UpdatePlan, "apply", lose_and_apply)
    await service.create_session(**USER, state={"app:a": 1, "user:b": 2})
    assert (await service.create_session(**USER)).state == {"app:a": 1, "user:b": 2}


@in_a_loop
async def test_no_session_brings_back_a_shared_state_that_was_deleted(store):
    service = ContinuitySessionService(store)
    session = await service.create_session(**IDS, state={"user:a": "old", "user:b": "old"})
    async with store.hold("adk:app:u:") as agent:
        await store.aio.delete_continuity_record("adk:app:u:", fencing_token=agent.fencing_token)
    assert (await service.get_session(**IDS)).state == {}
    await service.create_session(**USER, state={"user:a": "new"})
    await service.append_event(session, setting({}))
    assert await service.get_user_state(**USER) == {"a": "new"}


def test_a_shared_state_that_would_outgrow_the_servers_limit_is_refused_whole(
    connect, live_server, configure
):
    configure(MAX_SNAPSHOT_BYTES=5000)
    service = ContinuitySessionService(connect(live_server.thread.port))
    asyncio.run(service.create_session(**USER, state={"app:a": "a" * 4000}))
    session = asyncio.run(service.create_session(**IDS))
    with pytest.raises(TooLarge):
        asyncio.run(service.append_event(session, setting({"app:b": "b" * 1500, "user:b": 1})))
    asyncio.run(service.append_event(session, setting({"app:c": 1})))
    stored = asyncio.run(service.get_session(**IDS))
    assert (stored.events, set(stored.state)) == (session.events, {"app:a", "app:c"})


def test_an_event_whose_shared_state_is_forbidden_is_not_stored(connect, port_of):
    user = AccessGrantFactory(prefix="adk:app:", level="read").user
    AccessGrantFactory(user=user, prefix="adk:app:u:", level="write")
    service = ContinuitySessionService(connect(port_of("gunicorn"), TokenFactory(user=user).key))
    session = asyncio.run(service.create_session(**IDS))
    with pytest.raises(Forbidden):
        asyncio.run(service.append_event(session, setting({"app:x": 1})))
    asyncio.run(service.append_event(session, setting({"user:x": 1})))
    stored = asyncio.run(service.get_session(**IDS))
    assert (stored.events, stored.state) == (session.events, {"user:x": 1})


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SoftTimeLimitExceeded])
def test_an_interrupt_during_serialisation_is_raised_unwrapped(interrupt):
    class Interrupted(BaseModel):
        @model_serializer
        def serialize(self):
            raise interrupt

    with pytest.raises(interrupt):
        as_json(Interrupted(), "state")


@in_a_loop
async def test_a_change_that_is_too_large_or_not_json_stores_nothing(store, configure):
    configure(MAX_SNAPSHOT_BYTES=3000)
    service = ContinuitySessionService(store)
    session = await service.create_session(**IDS)
    with pytest.raises(TooLarge):
        await service.append_events(session, [setting({"user:a": 1}), setting({"b": "b" * 3000})])
    with pytest.raises(InvalidRequest, match="state must be JSON"):
        await service.create_session(**USER, state={"a": object()})
    assert (session.events, await conversation(service)) == ([], ([], {}))
    await service.create_session(**USER, state={"app:a": "a" * 2000})
    with pytest.raises(TooLarge):
        await service.create_session(**USER, state={"app:b": "b" * 2000}, session_id="full")
    assert await service.get_session(**USER, session_id="full") is None
    async with store.hold(IDENTITY) as agent:
        await agent.asave(b'{"format": "adk-session", "version": 2}')
    with pytest.raises(Corruption, match="format version 2"):
        await outside(service.append_event(session, setting({})))


@in_a_loop
async def test_sessions_of_format_version_1_are_still_read(store):
    for identity, document in VERSION_1.items():
        async with store.hold(identity) as agent:
            await agent.asave(json.dumps(document).encode())
    session = await ContinuitySessionService(store).get_session(**IDS)
    assert session.state == {"own": [1], "app:all": "café", "user:pending": None}
    assert session.events[0].content.parts[0].inline_data.data == b"\xff\x00"


@pytest.mark.parametrize(
    ("backend", "seed"), [("store", 0), ("store", 1), ("client", 2)], indirect=["backend"]
)
@in_a_loop
async def test_random_calls_give_the_same_results_as_on_adks_own_service(backend, seed):
    def told(session):
        return session and (
            session.app_name,
            session.user_id,
            session.id,
            session.state,
            session.events,
        )

    async def story(service):
        async def create():
            sessions.append(await service.create_session(**ids, state=delta))
            return told(sessions[-1])

        async def append(partial=None, again=False):
            content = Content(role="user", parts=[Part.from_bytes(data=b"\xff", mime_type="a/b")])
            if not again:
                fields = {"id": str(step), "timestamp": 2e9 + step, "partial": partial}
                events.append(setting(delta, content=content, **fields))
            session = chance.choice(sessions)
            # Read it again, because ADK's own service also accepts an outdated copy.
            its = {"app_name": session.app_name, "user_id": session.user_id}
            session = await service.get_session(**its, session_id=session.id) or session
            return await service.append_event(session, events[-1]), told(session)

        async def get():
            limit, since = chance.choice([None, 0, 1, 9]), chance.choice([None, 2e9 + step - 9])
            config = GetSessionConfig(num_recent_events=limit, after_timestamp=since)
            return told(await service.get_session(**ids, config=config))

        async def list_them():
            user_id = chance.choice([None, ids["user_id"]])
            found = await service.list_sessions(app_name=ids["app_name"], user_id=user_id)
            return list(map(told, found.sessions))

        chance, sessions, events, answers = random.Random(seed), [], [], []
        for step in range(70):
            ids = {
                "app_name": chance.choice(["a", "a", "a", "a:u"]),
                "user_id": chance.choice(["", "u", "u", "u" * 320]),
                "session_id": chance.choice(["s", " s ", "é/:" * 100]),
            }
            keys = chance.sample(["x", "app:x", "user:x", "user:y", "temp:x"], 2)
            delta = {key: chance.choice([step, None, [{"a": step}]]) for key in keys}
            user_state = partial(service.get_user_state, app_name="a", user_id=ids["user_id"])
            calls = [create, create, get, get, list_them, user_state]
            calls += [partial(service.delete_session, **ids)]
            calls += [append] * 3 + [partial(append, partial=True)] if sessions else []
            calls += [partial(append, again=True)] if events else []
            try:
                answers.append(copy.deepcopy(await chance.choice(calls)()))
            except (AlreadyExistsError, SessionNotFoundError) as error:
                answers.append(type(error))
        return answers

    assert await story(ContinuitySessionService(backend)) == await story(InMemorySessionService())
