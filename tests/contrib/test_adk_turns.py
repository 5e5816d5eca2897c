"""What a turn does to an ADK session: each input once, and nothing unless the turn commits."""

import asyncio
import json

import pytest
from google.adk import Agent, Workflow
from google.adk.apps.app import EventsCompactionConfig, ResumabilityConfig
from google.adk.events import Event, EventActions
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool, LongRunningFunctionTool
from google.genai.types import FunctionResponse, Part, UserContent

from continuity import testing
from continuity.contrib.adk.shared import SharedStates
from continuity.contrib.turns import unique_message_id
from continuity.errors import InvalidRequest
from continuity.inbox import current_turn
from tests.contrib.adk_chat import IDENTITY, IDS, USER, Chat, Ledger, abandoned
from tests.contrib.scripted_adk import Model, call, counting_agent, never_repeating, texts_in
from tests.contrib.tasks import outside
from tests.support.stored import loadable

CONFIRMATION = "adk_request_confirmation"


def setting(delta):
    return Event(author="user", actions=EventActions(state_delta=delta))


def counted(times):
    return dict.fromkeys(("own", "app:all", "user:mine"), times)


def said(*questions):
    return [text for each in questions for text in (each, f"re {each}")]


@pytest.mark.slow
def test_the_manuals_adk_handler_survives_a_kill_at_each_point(kills_survived):
    assert kills_survived("adk", "store") >= 13


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "variant"), [("store", "sync"), ("client", "streaming")])
def test_the_conversation_and_the_ledger_agree_after_a_kill(kills_survived, kind, variant):
    assert kills_survived("adk", kind, "refunds", variant) >= 15


def test_a_run_returns_what_it_yielded_and_not_its_compaction(backend):
    config = EventsCompactionConfig(compaction_interval=2, overlap_size=0)
    model = Model(script=lambda request: f"re {texts_in(request.contents)[-1][-1]}")
    chat = Chat(backend, Agent(name="assistant", model=model), events_compaction_config=config)
    ended = [chat.ask(each) for each in "abcd"]
    assert [(each.attempts, each.result) for each in ended] == [
        (1, f"re {each}".encode()) for each in "abcd"
    ]
    assert sum(bool(each.actions.compaction) for each in chat.session.events) == 2


def test_each_run_of_a_turn_applies_its_own_input_once(backend):
    async def handle(turn):
        await chat.run(turn)
        for taken in await turn.atake_more():
            await chat.run(turn, taken.data.decode())
        assert turn.message.attempts > 1

    chat = Chat(backend, counting_agent())
    chat.ask("a", "a", "b", handler=handle)
    assert (chat.texts, chat.session.state) == (said("a", "a", "b"), counted(3))


def test_a_retry_may_make_other_runs_and_take_other_messages(backend):
    async def handle(turn):
        if (turn.message.data, turn.message.attempts) == (b"a", 1):
            await chat.run(turn, "first a")
            await chat.run(turn, (await turn.atake_more())[0].data.decode())
            raise ValueError
        await chat.run(turn)

    chat = Chat(backend, counting_agent())
    chat.ask("a", "b", "c", handler=handle)
    assert (chat.texts, chat.session.state) == (said("a", "b", "c"), counted(3))


def test_a_message_that_failed_or_was_cancelled_leaves_nothing(backend):
    async def fail(turn):
        await chat.run(turn)
        raise ValueError

    chat = Chat(backend, counting_agent())
    assert chat.ask("failed", handler=fail).state == "failed"
    chat.inbox.handler("adk:app:")(fail)
    message = chat.inbox.send(IDENTITY, b"cancelled")
    assert chat.inbox.drain() == 1
    assert chat.inbox.cancel(IDENTITY, message.message_id)
    assert (chat.session, chat.user_state) == (None, {})
    chat.ask("a")
    assert (chat.texts, chat.session.state) == (said("a"), counted(1))


def test_a_call_that_was_left_without_a_response_does_not_reach_the_model(store):
    def broken() -> None:
        raise ValueError

    model = never_repeating(lambda number: [call("broken")] if number == 1 else "fine")
    chat = Chat(store, Agent(name="assistant", model=model, tools=[broken]))
    with pytest.raises(ValueError, match=r"^$"):
        asyncio.run(chat.runner.run_debug("a", user_id="u", session_id="s", quiet=True))
    assert any(each.get_function_calls() for each in chat.session.events)
    assert chat.ask("b").result == b"fine"
    assert not any(
        part.function_call for each in model.requests[-1].contents for part in each.parts
    )


def test_direct_writes_to_the_session_service_commit_with_the_turn(backend):
    async def handle(turn):
        await chat.runner.run_debug("bare", user_id="u", session_id="s", quiet=True)
        await chat.run(turn)
        async with chat.service.hold(**IDS) as held:
            session = await held.get_session(**IDS)
            await outside(held.append_event(session, setting({"user:held": True})))
        assert await chat.service.get_user_state(**USER) == {"mine": 2, "held": True}
        assert await outside(chat.service.get_user_state(**USER)) == {}
        assert await outside(chat.service.get_session(**IDS)) is None
        assert turn.message.attempts > 1

    chat = Chat(backend, counting_agent())
    assert chat.ask("a", handler=handle).attempts == 2
    assert (chat.texts, chat.session.state) == (said("bare", "a"), counted(2) | {"user:held": True})


def test_a_write_in_a_steps_call_is_stored_at_once_and_not_repeated(store):
    async def note(key):
        await chat.service.append_event(await chat.service.get_session(**IDS), setting({"n": 1}))

    async def handle(turn):
        await turn.astep("note", note)
        await chat.run(turn)
        with pytest.raises(InvalidRequest, match="in a step's call"):
            await turn.astep("after the run", note)
        with pytest.raises(InvalidRequest, match="makes its own steps"):
            await turn.astep("run", lambda key: chat.run(turn))
        assert turn.message.attempts > 1

    chat = Chat(store, counting_agent())
    chat.ask("a")
    assert chat.ask("b", handler=handle).attempts == 2
    assert sum("n" in each.actions.state_delta for each in chat.session.events) == 1
    assert chat.texts == said("a", "b")


@pytest.mark.parametrize("has_run", [False, True])
def test_a_session_that_its_turn_deletes_is_gone(store, has_run):
    async def handle(turn):
        if has_run:
            await chat.run(turn)
        await chat.service.delete_session(**IDS)

    chat = Chat(store, counting_agent())
    chat.ask("secret")
    assert chat.ask("b", handler=handle).state == "done"
    assert (chat.session, chat.user_state) == (None, {"mine": 1 + has_run})
    assert asyncio.run(chat.service.list_sessions(**USER)).sessions == []
    assert len(list(store.list_snapshots(identity=IDENTITY))) == has_run
    assert b"secret" not in every_version(store)
    chat.ask("c")
    assert chat.texts == said("c")


@pytest.mark.parametrize("in_the_run", [False, True])
def test_a_session_that_its_turn_deletes_and_creates_again_has_no_history(backend, in_the_run):
    class StartOver(BasePlugin):
        async def after_run_callback(self, *, invocation_context):
            if in_the_run and current_turn().message.data == b"b":
                await start_over()

    async def start_over():
        await chat.service.delete_session(**IDS)
        await chat.service.create_session(**IDS, state={"fresh": True})

    async def handle(turn):
        await chat.run(turn)
        if not in_the_run:
            await start_over()

    chat = Chat(backend, counting_agent(), plugins=[StartOver("start_over")])
    chat.ask("secret")
    assert b"secret" in every_version(backend)
    assert chat.ask("b", handler=handle).state == "done"
    assert (chat.texts, chat.session.state["fresh"]) == ([], True)
    assert b"secret" not in every_version(backend)


def every_version(backend):
    sessions = [each.session_id for each in backend.list_snapshots()]
    return b"".join(data for each in sessions for data in loadable(backend, each).values())


def test_one_of_two_concurrent_runs_in_a_turn_is_refused(store):
    async def handle(turn):
        runs = await asyncio.gather(*(chat.run(turn, x) for x in "ab"), return_exceptions=True)
        return " ".join(sorted(type(each).__name__ for each in runs)).encode()

    together = asyncio.Barrier(2)
    chat = Chat(store, counting_agent(together.wait))
    assert chat.ask("", handler=handle).result == b"StaleSessionError list"
    assert chat.texts in (said("a"), said("b"))
    assert chat.session.state == counted(1)


@pytest.mark.parametrize("is_async", [False, True])
def test_shared_state_outlives_the_session_whose_turn_set_it(backend, is_async):
    chat = Chat(backend, counting_agent())
    chat.ask("a", handler=chat.answer if is_async else lambda turn: asyncio.run(chat.answer(turn)))
    backend.erase(IDENTITY)
    assert (chat.session, chat.user_state) == (None, {"mine": 1})


def test_a_committed_shared_update_is_seen_at_once_though_its_worker_died(backend, monkeypatch):
    async def die(*arguments):
        raise ConnectionError

    chat = Chat(backend, counting_agent())
    monkeypatch.setattr(SharedStates, "apply_committed", die)
    assert chat.ask("a").state == "done"
    assert json.loads(backend.load_current("adk:app:u:").data)["state"] == {}
    assert chat.user_state == {"mine": 1}
    asyncio.run(chat.runner.run_debug("b", user_id="u", session_id="other", quiet=True))
    stored = json.loads(backend.load_current("adk:app:u:").data)
    assert (stored["state"], stored["turns"]) == ({"mine": 2}, {})


def test_another_writer_leaves_a_running_turns_update_in_place(store):
    async def handle(turn):
        await chat.run(turn)
        await outside(chat.service.create_session(**USER, state={"user:other": 1}))

    chat = Chat(store, counting_agent())
    chat.ask("a", handler=handle)
    assert chat.user_state == {"mine": 1, "other": 1}


def test_a_superseded_turn_changes_no_shared_state(store):
    async def handle(turn):
        await chat.run(turn)
        await asyncio.to_thread(testing.take_over, IDENTITY)

    chat = Chat(store, counting_agent())
    assert chat.ask("a", handler=handle, attempts=1).state == "failed"
    assert (chat.session, chat.user_state) == (None, {})


def test_a_turn_whose_shared_state_would_outgrow_the_servers_limit_fails(
    connect, live_server, configure
):
    async def handle(turn):
        await chat.service.create_session(**IDS, state={"app:b": "b" * 1500})

    configure(MAX_SNAPSHOT_BYTES=5000)
    chat = Chat(connect(live_server.thread.port), counting_agent())
    asyncio.run(chat.service.create_session(**USER, state={"app:a": "a" * 4000}))
    assert "TooLarge" in chat.ask("a", handler=handle, attempts=1).error
    assert chat.session is None


@pytest.mark.parametrize("has_failed", [False, True])
def test_a_run_that_release_0_2_0_stored_is_applied_once(store, has_failed):
    def script(request):
        if len(model.requests) == 1:
            return [call("count")]
        if len(model.requests) == 2 and has_failed:
            return [LlmResponse(error_code="UNAVAILABLE")]
        return f"re {texts_in(request.contents)[-1]}"

    async def store_as_0_2_0(turn):
        await chat.runner.run_debug("a", user_id="u", session_id="s", quiet=True)
        await turn.astep("made by a tool", str)
        document = json.loads(await turn.aload())
        document["messages"] = {unique_message_id(turn.message): [0, len(document["events"])]}
        documents.append(json.dumps(document).encode())
        raise ValueError

    async def handle(turn):
        return await chat.answer(turn) + await chat.answer(turn, "b")

    model, documents = Model(script=script), []
    chat = Chat(store, counting_agent().clone({"model": model}))
    message = chat.ask("a", handler=store_as_0_2_0, attempts=1)
    with store.hold(IDENTITY) as agent:
        agent.save(documents[0])
    chat.inbox.handler("adk:app:")(handle)
    assert chat.inbox.retry(IDENTITY, message.message_id)
    assert chat.inbox.drain() == 1
    assert chat.inbox.get(IDENTITY, message.message_id).result == b"re are b"
    assert (chat.texts, chat.session.state) == (said("a", "b"), counted(1))
    assert not any(each.error_code for each in chat.session.events)
    assert abandoned() == []


def answering(chat, *answers, **options):
    """Sends function responses, and returns the ended message. Its result is the reply's texts."""

    async def handle(turn):
        parts = [Part(function_response=FunctionResponse(**each)) for each in answers]
        return " ".join(texts_in(await chat.run(turn, UserContent(parts)))).encode()

    return chat.ask("answer", **{"handler": handle, **options})


def asked_in(chat, name):
    calls = (each for event in chat.session.events for each in event.get_function_calls())
    return [{"id": each.id, "name": name} for each in calls if each.name == name]


def test_a_confirmation_reaches_only_the_question_that_it_names_and_only_once(backend):
    async def ask(turn):
        await chat.run(turn)

    ledger, yes, no = (
        Ledger(),
        {"response": {"confirmed": True}},
        {"response": {"confirmed": False}},
    )
    orders = iter([5, 9999])
    model = never_repeating(lambda number: [call("refund", order=next(orders))])
    tool = FunctionTool(ledger.refund, require_confirmation=True)
    chat = Chat(backend, Agent(name="assistant", model=model, tools=[tool]))
    chat.ask("small", "large", handler=ask)
    small, large = asked_in(chat, CONFIRMATION)
    assert answering(chat, small | no).result.startswith(b"text")
    events = chat.session.events
    for late in (small | yes, small | no, large | yes | {"id": "unknown"}):
        assert answering(chat, late).result == b""
    assert (ledger.paid, chat.session.events) == ([], events)
    assert answering(chat, small | yes, large | yes, large | no).result.startswith(b"text")
    assert answering(chat, large | yes).result == b""
    assert ledger.paid == [9999]


@pytest.mark.parametrize("is_workflow", [False, True])
def test_a_question_keeps_its_id_in_a_retry_and_no_other_question_gets_it(store, is_workflow):
    async def ask(turn):
        attempt = turn.message.attempts
        events = await chat.run(turn, "small" if attempt == 1 else "large")
        ids.extend(each for event in events for each in event.long_running_tool_ids or ())
        assert attempt == 3

    ledger, ids, orders = Ledger(), [], iter([5, 9999])
    model = never_repeating(lambda number: [call("refund", order=next(orders))])
    tool = FunctionTool(ledger.refund, require_confirmation=True)
    agent = Agent(name="assistant", model=model, tools=[tool])
    agent = Workflow(name="desk", edges=[("START", agent)]) if is_workflow else agent
    chat = Chat(store, agent, resumability_config=ResumabilityConfig(is_resumable=is_workflow))
    chat.ask("a", handler=ask)
    assert ids[0] != ids[1] == ids[2]
    for question, paid in ((ids[0], []), (ids[1], [9999])):
        answer = {"id": question, "name": CONFIRMATION, "response": {"confirmed": True}}
        assert (answering(chat, answer).state, ledger.paid) == ("done", paid)


def test_an_answer_whose_message_failed_leaves_its_question_open(store):
    async def ask(turn):
        await chat.run(turn)

    async def fail(turn):
        await chat.run(turn, UserContent(Part(function_response=FunctionResponse(**answer))))
        raise ValueError

    def approve() -> None: ...

    model = never_repeating(lambda number: [call("approve")])
    chat = Chat(store, Agent(name="a", model=model, tools=[LongRunningFunctionTool(approve)]))
    chat.ask("a", handler=ask)
    answer = asked_in(chat, "approve")[0] | {"response": {"status": "approved"}}
    assert chat.ask("answer", handler=fail).state == "failed"
    assert "is of 'approve'" in answering(chat, answer | {"name": "other"}, attempts=1).error
    assert "without an id" in answering(chat, answer | {"id": None}, attempts=1).error
    progress = answer | {"will_continue": True}
    results = [answering(chat, each).result for each in (progress, answer, answer)]
    assert [each[:4] for each in results] == [b"text", b"text", b""]


def test_a_function_response_cannot_replace_the_result_of_an_ordinary_tool(store):
    chat = Chat(store, counting_agent())
    chat.ask("a")
    events = chat.session.events
    assert answering(chat, asked_in(chat, "count")[0] | {"response": {"a": 1}}).result == b""
    assert chat.session.events == events
