"""The how-tos, as the docs print them, and the comparison."""

import json
import re

import pytest

from examples.comparison.harness import Freeze, Race, judge, keeps_the_promise
from tests.contrib.pages import examples_in, how_to
from tests.support.servers import ROOT, api_url, run_python

NO_DJANGO = "import sys; assert 'django' not in sys.modules\n"


@pytest.fixture
def run_worker(port_of, api_token, tmp_path):
    return lambda code: (
        run_python(
            *("-W", "error", "-c", code + NO_DJANGO),
            cwd=tmp_path,
            PYTHONPATH=str(ROOT),
            CONTINUITY_URL=api_url(port_of("gunicorn")),
            CONTINUITY_TOKEN=api_token,
            MODEL="test",
        ).stdout
    )


@pytest.mark.slow
def test_the_mobkit_how_to_works_without_django(run_worker, store):
    use_it = """
import asyncio
asyncio.run(builder.build())
asyncio.run(provider.acquire_leases(["triage:main"], "mob"))
"""
    run_worker(how_to("mobkit.md") + use_it)
    assert [lease.identity for lease in store.list_leases()] == ["triage:main"]


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_the_agents_how_to_works_without_django(run_worker):
    use_it = """
import asyncio, agents
from agents.testing import ScriptedModel, assistant_message
agents.set_tracing_disabled(True)
agent.model = ScriptedModel([[assistant_message(text, item_id=text)] for text in "12"])
print([asyncio.run(answer("user 7/chat", "Hi")) for _ in "12"], len(agent.model.last_call.input))
"""
    assert run_worker(how_to("openai-agents.md") + use_it) == "['1', '2'] 3\n"


@pytest.mark.slow
def test_the_langgraph_how_to_works_without_django(run_worker):
    in_process, over_http, *_ = examples_in("langgraph.md")
    code = over_http + in_process.replace("saver = ContinuitySaver()", "")
    assert (
        run_worker(f"{code}answer('t', 'Hi'); print(answer('t', 'Hi'))\n") == "That is message 3.\n"
    )


@pytest.mark.slow
def test_the_adk_how_to_works_without_django(run_worker):
    use_it = """
import asyncio
from tests.contrib.scripted_adk import counting_agent
runner.agent = counting_agent()
print([asyncio.run(answer("user 7", "chat", each)) for each in "ab"])
"""
    assert run_worker(how_to("adk.md") + use_it) == "['re a', 're b']\n"


@pytest.mark.slow
def test_the_pydantic_ai_how_to_works_without_django(run_worker, store):
    use_it = "import asyncio\nfor each in ('one', 'two'): asyncio.run(answer('7', each))\n"
    run_worker(how_to("pydantic-ai.md") + use_it)
    messages = json.loads(store.load_current("pydantic:7").data)
    assert [each["parts"][0]["content"] for each in messages[::2]] == ["one", "two"]


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_the_comparison_shows_that_only_sqlite_session_admits_stale_turns():
    printed = run_python("-m", "examples.comparison.openai_agents").stdout
    rows = [re.split(r"\s{2,}", line) for line in printed.splitlines()]
    theirs, ours = ({row[0]: row[side] for row in rows} for side in (1, 2))
    assert ours["Turns in the head, of 200"] == ours["Built on the turn before"] == "200"
    # The harness makes the first two turns overlap, so none of this depends on timing.
    assert int(ours["Times that the worker changed"]) > 1
    assert int(theirs["Built on the turn before"]) < 200
    changed = "The frozen worker changed the head"
    assert (theirs[changed], ours[changed]) == ("yes", "no")
    assert ours["The frozen worker was told"] == "StaleFencingToken"


def test_the_comparison_counts_stale_and_repeated_turns_against_a_store():
    head = ["A1", "B1", "A1 after the start", "B1 after the start", "A2 after B1", "A2 after B1"]
    assert judge(head, 0) == Race(3, built_on_the_one_before=2, changes_of_worker=2, refusals=0)


def test_the_comparison_fails_on_any_broken_promise():
    whole, refused = Race(200, 200, 9, 0), Freeze(False, ["StaleFencingToken"])
    assert keeps_the_promise(whole, refused)
    assert not keeps_the_promise(Race(199, 199, 9, 0), refused)
    assert not keeps_the_promise(Race(200, 199, 9, 0), refused)
    assert not keeps_the_promise(whole, Freeze(True, ["StaleFencingToken"]))
    assert not keeps_the_promise(whole, Freeze(False, []))
