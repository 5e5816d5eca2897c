"""Short forms for the tests of ContinuitySession. They default to the session "chat"."""

from agents import Agent, RunConfig, Runner
from agents.testing import ScriptedModel

from continuity.contrib.openai_agents import ContinuitySession
from tests.support.concurrency import LONGEST_WAIT

IDENTITY = "openai:chat"
OFFLINE = RunConfig(tracing_disabled=True)


def chat(backend, wait=LONGEST_WAIT, **options):
    return ContinuitySession("chat", backend, wait=wait, **options)


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


async def run_agent(session, question, *steps, tools=()):
    agent = Agent("assistant", model=ScriptedModel(steps), tools=list(tools))
    await Runner.run(agent, question, session=session, run_config=OFFLINE)
    return agent.model


async def revoke(backend):
    (lease,) = await backend.aio.list_leases(prefix=IDENTITY)
    assert await backend.aio.revoke_lease(IDENTITY, fencing_token=lease.fence)
