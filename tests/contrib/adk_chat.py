"""One ADK session behind an inbox, for the tests of run_turn."""

import asyncio

from google.adk import Runner
from google.adk.apps.app import App
from google.genai.types import Content, UserContent

from continuity import testing
from continuity.contrib.adk import ContinuitySessionService, run_turn
from continuity.inbox import Inbox, current_turn
from continuity.store import ContinuityStore
from tests.contrib.scripted_adk import texts_in

USER = {"app_name": "app", "user_id": "u"}
IDS = {**USER, "session_id": "s"}
IDENTITY = "adk:app:u:s"


class Chat:
    def __init__(self, backend, agent, **app):
        self.service = ContinuitySessionService(backend)
        app = App(name="app", root_agent=agent, **app)
        self.runner = Runner(app=app, session_service=self.service, auto_create_session=True)
        self.inbox = Inbox(backend)
        self.backend = backend

    async def run(self, turn, content=None, **options):
        content = content or turn.message.data.decode()
        content = content if isinstance(content, Content) else UserContent(content)
        return await run_turn(self.runner, turn, content, **options)

    async def answer(self, turn, content=None, **options):
        """The manual's handler of release 0.2.0."""
        return (await self.run(turn, content, **options))[-1].content.parts[0].text.encode()

    def ask(self, *texts, handler=None, attempts=3):
        """Sends the texts, drains until all have ended, and returns the first message."""
        inbox = Inbox(self.backend)
        inbox.handler("adk:app:", attempts=attempts)(handler or self.answer)
        sent = [inbox.send(IDENTITY, each.encode()) for each in texts]
        while inbox.drain():
            testing.make_due(IDENTITY)
        return inbox.get(IDENTITY, sent[0].message_id)

    def ask_and_fail_once(self, text="a", **options):
        """Checks that the retry of a finished run yields the same texts and abandons no step."""

        async def handle(turn):
            events = await self.run(turn, **options)
            runs.append(sorted(map(repr, texts_in(events))))
            assert turn.message.attempts > 1

        runs = []
        message = self.ask(text, handler=handle)
        assert (message.state, message.attempts) == ("done", 2), message.error
        assert runs[0] == runs[1] != []
        assert abandoned() == []

    @property
    def session(self):
        return asyncio.run(self.service.get_session(**IDS))

    @property
    def texts(self):
        return texts_in(self.session.events)

    @property
    def user_state(self):
        return asyncio.run(self.service.get_user_state(**USER))


class Ledger:
    """A record of payments, with a tool `refund` that pays in a step."""

    def __init__(self):
        self.paid = []

    def pay(self, key, order):
        self.paid.append(order)
        return f"receipt {key}"

    async def refund(self, order: int) -> str:
        return await current_turn().astep("refund", self.pay, order)


def abandoned():
    return list(ContinuityStore().list_events(kind="step_abandoned"))
