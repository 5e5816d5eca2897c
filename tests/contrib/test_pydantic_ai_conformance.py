"""Pydantic AI's own suite for durable engines, against the inbox."""

import re
from uuid import uuid4

import pytest
from asgiref.sync import sync_to_async
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from continuity import testing
from continuity.contrib.pydantic_ai import ContinuityDurability
from continuity.inbox import Inbox
from continuity.models import MessagePart
from continuity.store.messages import parts
from tests.contrib.scripted_pydantic_ai import closes_asgirefs_connection  # noqa: F401
from tests.support.servers import ROOT

UNITS = {
    "MCP": ["tool:extra_tool"],
    "RunContext.emit_in_unit": ["tool:work", "in_unit.act"],
    "RunContext.enqueue_in_unit": ["tool:work", "in_unit.act"],
}


class Engine:
    """A run is an attempt that fails just before its commit, and a recovery is the next one."""

    name = "Continuity"
    durability = ContinuityDurability

    def __init__(self, store):
        self._inbox, self._runs = Inbox(store), {}
        self._inbox.handler("run:")(self._handle)

    async def run(self, agent, prompt):
        self._runs[identity := f"run:{uuid4()}"] = agent
        await sync_to_async(self._inbox.send)(identity, prompt.encode())
        return await sync_to_async(self._attempt)(identity, None)

    async def recover(self, run, *, after=None):
        return await sync_to_async(self._attempt)(run.id, after)

    async def _handle(self, turn):
        try:
            result = await self._runs[turn.identity].run(turn.message.data.decode())
            self._output = result.output
        except Exception as error:
            self._output = error
        raise RuntimeError("a crash")

    def _attempt(self, identity, kept):
        if kept is not None:
            for name in names_of_steps()[kept:]:
                digest = name.slot.removeprefix(parts.NAME)
                MessagePart.objects.filter(slot__endswith=digest).delete()
        testing.make_due(identity)
        assert self._inbox.drain() == 1
        steps = [parts.decode(bytes(each.payload)).decode() for each in names_of_steps()]
        return EngineRun(identity, self._output, [each.partition("\n")[0] for each in steps])


def names_of_steps():
    return MessagePart.objects.filter(slot__startswith=parts.NAME).order_by("pk").defer(None)


class TestContinuity(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def engine(self, store, monkeypatch):
        # A case whose package is missing then fails, and is not skipped.
        monkeypatch.setenv("PYDANTIC_AI_REQUIRE_CONFORMANCE_EXTRAS", "1")
        monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
        return Engine(store)

    # Without these two, an engine that records nothing would pass.
    def model_request_unit(self, name):
        return "model"

    def expected_units(self, name):
        return UNITS.get(name, ["tool:work" if name in self.scenarios else "tool:echo"])


def test_every_conformance_case_runs_as_supported():
    suite = TestContinuity
    assert (suite.support, suite.unlisted, suite.recovery.mode) == ({}, "supported", "replay")
    assert not ContinuityDurability.engine_spec.steps_identified_by_start_order
    # The extra case is test_concurrent_units_keep_their_results, which that flag would skip.
    (published,) = re.findall(r"all (\d+) of its", (ROOT / "docs/pydantic-ai.md").read_text())
    assert len(suite.cases) + len(suite.scenarios) + 1 >= int(published) == 14
