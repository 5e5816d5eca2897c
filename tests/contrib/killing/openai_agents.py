import asyncio

import agents
from agents.testing import ModelStep, ScriptedModel, assistant_message

from continuity.contrib.openai_agents import ContinuitySession
from examples.comparison.openai_agents import texts_of
from tests.contrib.killing import log
from tests.contrib.killing.scenarios import Echo
from tests.contrib.pages import recipe


def echo(backend):
    def reply(call):
        log.point("reply")
        return [assistant_message(f"re {texts_of(call.input)[-1]}", item_id=str(len(call.input)))]

    def texts(name):
        return texts_of(asyncio.run(ContinuitySession(name, backend).get_items()))

    agents.set_tracing_disabled(True)
    agent = agents.Agent("assistant", model=ScriptedModel([ModelStep.respond(reply)] * 1000))
    return Echo(*recipe("openai-agents.md", backend, agent=agent), texts)
