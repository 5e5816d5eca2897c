"""`continuity_prune --idle` keeps what an adapter stores for an agent under another identity."""

import asyncio
import json
from pathlib import Path

import pytest
from django.db import transaction

from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.adk.shared import SharedStates
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.store.maintenance import erasure
from tests.contrib.adk_chat import Chat
from tests.contrib.test_adk_turns import counting_agent
from tests.contrib.test_mobkit import Gateway
from tests.management.test_prune_idle import YEAR, prune, pruning_paused_before, talk
from tests.support.ageing import let_pass
from tests.support.calls import acquire, nothing_changes
from tests.support.databases import database_url
from tests.support.servers import run_python

pytestmark = pytest.mark.by_database

SHARED = {"app:motd": "hello", "user:name": "Ada"}


class Adk:
    def __init__(self, store, prefix="adk:"):
        self.service = ContinuitySessionService(store, prefix=prefix)

    def __getattr__(self, verb):
        def call(user="u", session="s", **more):
            method = getattr(self.service, f"{verb}_session")
            return asyncio.run(method(app_name="app", user_id=user, session_id=session, **more))

        return call


def left_after_pruning(store, *arguments):
    with nothing_changes():
        rehearsed = prune("--dry-run", "-v", 2, *arguments)
    assert prune("-v", 2, *arguments) == rehearsed.replace("Would remove", "Removed")
    return [each.identity for each in store.list_records()]


@pytest.fixture
def adk(store):
    """Two users, whose sessions and states have been idle for a year."""
    adk = Adk(store)
    for user in ("u", "u2"):
        adk.create(user, state=SHARED)
    let_pass(YEAR)
    return adk


@pytest.mark.parametrize(("prefix", "user"), [("adk:", "u"), ("mine-", "a:b " * 50)])
def test_shared_state_stays_as_long_as_a_session_does(store, prefix, user):
    adk = Adk(store, prefix)
    for each in (user, "gone"):
        adk.create(each, state=SHARED)
    let_pass(YEAR)
    adk.create(user, "in use")
    assert len(left_after_pruning(store, "--keep", 0, "--events-older-than", "1d")) == 3
    assert adk.get(user, "in use").state == SHARED
    let_pass(YEAR)
    assert left_after_pruning(store) == []


@pytest.mark.parametrize(
    "use",
    [
        lambda store, adk: Inbox(store).send("adk:app:u:new", b"first"),
        lambda store, adk: acquire(store, "adk:app:u:new"),
        lambda store, adk: (adk.create(session="new"), adk.delete(session="new")),
    ],
    ids=["sent to", "held", "deleted after use"],
)
def test_a_session_with_nothing_stored_keeps_its_shared_state(store, adk, use):
    use(store, adk)
    assert left_after_pruning(store) == ["adk:app:", "adk:app:u:"]


@pytest.mark.parametrize(
    ("only", "erased"),
    [
        (["--identity", "adk:app:"], []),
        (["--identity", "adk:app:u:"], []),
        (["--prefix", "adk:app:u:"], ["adk:app:u:", "adk:app:u:s"]),
    ],
)
def test_a_session_that_is_not_selected_keeps_its_shared_state(store, adk, only, erased):
    before = [each.identity for each in store.list_records()]
    assert left_after_pruning(store, *only) == [each for each in before if each not in erased]


def test_an_agent_that_is_only_named_like_a_shared_state_is_pruned(store):
    talk(store, "team:", "team:7")
    let_pass(YEAR, identity="team:")
    assert left_after_pruning(store) == ["team:7"]


@pytest.mark.slow
def test_shared_state_of_earlier_releases_is_kept_by_a_process_without_adk(store):
    fixture = json.loads((Path(__file__).parent / "fixtures/adk_v1.json").read_text())
    for identity, document in fixture.items():
        with store.hold(identity) as agent:
            agent.save(json.dumps(document).encode())
    talk(store, "idle")
    let_pass(YEAR)
    acquire(store, "adk:app:u:s")
    code = (
        "import sys, django; sys.modules['google'] = None; django.setup()\n"
        "django.core.management.call_command('continuity_prune', idle='30d')"
    )
    run_python(
        *("-c", f"import django.core.management\n{code}"),
        DJANGO_SETTINGS_MODULE="tests.settings",
        DATABASE_URL=database_url(),
    )
    assert [each.identity for each in store.list_records()] == list(fixture)


@pytest.mark.only_on("postgresql", "mysql")
def test_a_session_that_begins_during_the_erasure_keeps_its_shared_state(store, adk, monkeypatch):
    for user in ("u", "u2"):
        store.erase(f"adk:app:{user}:s")
    store.erase("adk:app:u2:")
    with pruning_paused_before(monkeypatch, erasure, "erase") as output:
        assert adk.create(session="new").state == SHARED
    assert output.result() == "Removed 0 idle identities.\n"
    assert adk.get(session="new").state == SHARED


def test_a_session_stays_while_it_has_the_only_copy_of_a_shared_update(store, monkeypatch):
    async def die(*arguments):
        raise ConnectionError

    chat, adk = Chat(store, counting_agent()), Adk(store)
    monkeypatch.setattr(SharedStates, "apply_committed", die)
    assert chat.ask("a").state == "done"
    let_pass(YEAR)
    assert "adk:app:u:s" in prune("--dry-run", "-v", 2)
    adk.create(session="other")
    assert "adk:app:u:s" in left_after_pruning(store)
    assert chat.user_state == {"mine": 1}
    adk.create(session="third", state={"user:more": 2, "app:more": 3})
    assert "adk:app:u:s" not in left_after_pruning(store)
    assert chat.user_state == {"mine": 1, "more": 2}


@pytest.mark.parametrize("identity", ["a", "a b", "é" * 120, "a" * 320])
def test_mobkits_note_stays_as_long_as_its_agent_does(store, identity):
    mob, gone = Gateway(store, identity), Gateway(store, "a2")
    gone.bind(session_id="another odd id")
    mob.bind(session_id="an odd id")
    let_pass(YEAR)
    mob.save(session="an odd id")
    assert len(left_after_pruning(store)) == 2
    assert mob.resolve()["record"]["session_id"] == "an odd id"
    let_pass(YEAR)
    assert left_after_pruning(store) == []


@pytest.mark.only_on("postgresql", "mysql")
def test_an_agent_cannot_be_acquired_while_its_note_is_being_erased(store, monkeypatch):
    Gateway(store).bind(session_id="an odd id")
    store.delete_continuity_record("a", fencing_token=1)
    let_pass(YEAR)
    with pruning_paused_before(monkeypatch, erasure, "erase") as output, transaction.atomic():
        assert not Fence.objects.select_for_update(skip_locked=True).filter(pk="a")
    assert output.result() == "Removed 1 idle identity.\n"
