import asyncio
import itertools

from google.adk import Agent, Runner
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.genai.types import FunctionCall, Part

from continuity.contrib.adk import ContinuitySessionService
from continuity.inbox import current_turn
from tests.contrib.killing import ledger, log, model
from tests.contrib.killing.model import Answer, Call, Question, Result
from tests.contrib.killing.scenarios import Echo, Refunds
from tests.contrib.pages import recipe
from tests.contrib.scripted_adk import Model, counting_agent, texts_in


def echo(backend):
    async def think():
        log.point("reply")

    def texts(name):
        user = {"app_name": "support", "user_id": name}
        session = asyncio.run(sessions.get_session(**user, session_id="s 1"))
        assert (session.state["own"], asyncio.run(sessions.get_user_state(**user))) == (
            2,
            {"mine": 2},
        )
        assert session.state["app:all"] == 2 * next(conversations)
        return texts_in(session.events)

    sessions, conversations = ContinuitySessionService(backend), itertools.count(1)
    runner = Runner(app_name="support", agent=counting_agent(think), session_service=sessions)
    inbox, ask = recipe("adk.md", backend, sessions=sessions, runner=runner)
    return Echo(inbox, lambda name, question: ask(name, "s 1", question), texts)


def refunds(backend, variant):
    """The variant "sync" has a sync tool. Any other has a streaming model and an async tool."""

    class Streaming(Runner):
        def run_async(self, **options):
            config = RunConfig(streaming_mode=StreamingMode.SSE)
            return super().run_async(run_config=config, **options)

    def sync_refund(order: int) -> str:
        return current_turn().step("refund", ledger.pay, order)

    async def async_refund(order: int) -> str:
        return await current_turn().astep("refund", ledger.pay, order)

    def as_part(entry):
        if isinstance(entry, Answer):
            return Part(text=entry.text)
        args = {"order": entry.order}
        return Part(function_call=FunctionCall(id=entry.id, name=tool.__name__, args=args))

    def conversation(chat):
        ids = {"app_name": "support", "user_id": chat, "session_id": "s"}
        return entries_in(each.content for each in asyncio.run(sessions.get_session(**ids)).events)

    tool, kind = (sync_refund, Runner) if variant == "sync" else (async_refund, Streaming)
    llm = Model(
        script=lambda request: list(map(as_part, model.reply(entries_in(request.contents))))
    )
    agent = Agent(name="assistant", model=llm, tools=[tool])
    sessions = ContinuitySessionService(backend)
    runner = kind(app_name="support", agent=agent, session_service=sessions)
    inbox, ask = recipe("adk.md", backend, sessions=sessions, runner=runner)
    return Refunds(inbox, lambda chat, text: ask(chat, "s", text), conversation)


def entries_in(contents):
    def as_entry(role, part):
        if call := part.function_call:
            return Call(call.id, call.args["order"])
        if result := part.function_response:
            return Result(result.id, result.response["result"])
        return Question(part.text) if role == "user" else Answer(part.text)

    return [as_entry(each.role, part) for each in contents for part in each.parts]
