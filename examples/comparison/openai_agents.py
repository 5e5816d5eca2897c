"""Two processes share one conversation: with the Agents SDK's SQLiteSession, then with ours.

python -m examples.comparison.openai_agents
"""

import asyncio
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agents import Agent, RunConfig, Runner, Session, SQLiteSession
from agents.testing import ModelStep, ScriptedModel, assistant_message

from continuity.contrib.openai_agents import ContinuitySession
from examples.comparison.harness import compare
from examples.comparison.workers import Model, Terms
from examples.takeover.worker import set_up_django


def texts_of(items: list[Any]) -> list[str]:
    contents = (item["content"] for item in items)
    return [each if isinstance(each, str) else each[0]["text"] for each in contents]


async def run(session: Session, question: str, model: Model) -> None:
    step = ModelStep.respond(
        lambda call: [assistant_message(model(texts_of(call.input)), item_id=question)]
    )
    agent = Agent("assistant", model=ScriptedModel([step]))
    await Runner.run(agent, question, session=session, run_config=RunConfig(tracing_disabled=True))


@dataclass(frozen=True)
class Theirs:
    database: Path
    name = "SQLiteSession"

    def take_turn(self, conversation: str, question: str, model: Model, terms: Terms) -> None:
        with closing(SQLiteSession(conversation, self.database)) as session:
            asyncio.run(run(session, question, model))

    def head(self, conversation: str) -> list[str]:
        with closing(SQLiteSession(conversation, self.database)) as session:
            return texts_of(asyncio.run(session.get_items()))


@dataclass(frozen=True)
class Ours:
    database: Path
    name = "ContinuitySession"

    def take_turn(self, conversation: str, question: str, model: Model, terms: Terms) -> None:
        async def held_run() -> None:
            async with self._session(conversation, terms) as session:
                await run(session, question, model)

        asyncio.run(held_run())

    def head(self, conversation: str) -> list[str]:
        return texts_of(asyncio.run(self._session(conversation, Terms()).get_items()))

    def _session(self, conversation: str, terms: Terms) -> ContinuitySession:
        from continuity.store import ContinuityStore

        return ContinuitySession(conversation, ContinuityStore(), ttl=terms.ttl, wait=terms.wait)


def main() -> None:
    with TemporaryDirectory() as directory:
        theirs, ours = Theirs(Path(directory, "sdk.sqlite3")), Ours(Path(directory, "ours.sqlite3"))
        compare(theirs, ours, partial(set_up_django, ours.database))


if __name__ == "__main__":
    main()
