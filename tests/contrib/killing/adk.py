import asyncio
import itertools

from google.adk import Runner

from continuity.contrib.adk import ContinuitySessionService
from tests.contrib.killing import log
from tests.contrib.killing.scenarios import Echo
from tests.contrib.pages import recipe
from tests.contrib.scripted_adk import counting_agent, texts_in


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
