import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from django.db import transaction
from langgraph.checkpoint.base import empty_checkpoint

from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.models import Checkpoint
from continuity.inbox import Inbox
from continuity.models import Lease
from continuity.store.maintenance import erasure, expiry
from tests.support.ageing import DAY, let_pass
from tests.support.calls import acquire, bind, expire, nothing_changes, resolve, save
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.inbox import append, fail, send, state_of, states
from tests.support.stored import run

pytestmark = pytest.mark.by_database

MONTH, YEAR = 30 * DAY, 365 * DAY
NONE, ONE = "Removed 0 idle identities.\n", "Removed 1 idle identity.\n"


def prune(*arguments):
    return run("prune", "--idle", "30d", *arguments).out


def talk(store, *identities):
    for identity in identities:
        with store.hold(identity) as agent:
            agent.save(b"one")
            agent.save(b"two")


def put_checkpoint():
    config = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    ContinuitySaver().put(config, empty_checkpoint(), {}, {})


@pytest.fixture
def idle(store):
    talk(store, "a")
    let_pass(YEAR)


def test_exactly_the_idle_identities_are_erased(store):
    inbox = Inbox(store)
    inbox.handler("failed", attempts=1)(fail)
    inbox.handler("done")(append)
    going = ["abandoned", "done", "idle"]
    staying = ["cancelled", "due", "failed", "held", "lapsed", "read", "timer", "written"]
    talk(store, *going, *staying)
    for identity in ("abandoned", "held", "lapsed"):
        acquire(store, identity, ttl=3600)
    for identity in ("done", "failed", "due"):
        send(inbox, "hello", identity=identity)
    inbox.drain()
    let_pass(YEAR)
    expire("abandoned")
    Lease.objects.filter(pk="lapsed").update(expires_at=datetime.now(UTC) - DAY)
    for identity in ("timer", "cancelled"):
        send(inbox, "later", identity=identity, delay=YEAR)
    inbox.cancel("cancelled", "later")
    with store.hold("read"), store.fenced("written", fencing_token=1):
        pass

    with nothing_changes():
        listed = "".join(f"{each!r}\n" for each in going)
        assert prune("--dry-run", "-v", 2) == f"{listed}Would remove 3 idle identities.\n"
        both = prune("--dry-run", "--keep", 0)
    assert both == "Would remove 3 idle identities, 8 earlier versions.\n"
    assert prune("--prefix", "ab") == ONE
    assert prune("--keep", 0) == "Removed 2 idle identities, 8 earlier versions.\n"
    assert [each.identity for each in store.list_records()] == staying
    [event] = store.list_events(identity="idle")
    assert (event.kind, event.actor) == ("record_deleted", "continuity_prune")
    let_pass(YEAR, identity="idle")
    assert prune() == NONE
    run("verify")


def test_pruning_idle_identities_is_refused_inside_a_transaction(idle):
    with transaction.atomic():
        assert "inside a transaction" in run("prune", "--idle", "30d", fails=True).err


@pytest.mark.parametrize(
    "write",
    [
        lambda store: save(store, 3, session=resolve(store).session_id),
        lambda store: bind(store, generation=1),
    ],
    ids=["save", "upsert"],
)
def test_a_write_without_a_lease_restarts_the_idle_time(store, idle, write):
    write(store)
    assert prune() == NONE
    let_pass(MONTH)
    assert prune() == ONE


@pytest.mark.parametrize(("days", "outcome"), [(29, NONE), (31, ONE)])
def test_a_thread_is_idle_from_its_last_checkpoint(store, days, outcome):
    put_checkpoint()
    let_pass(days * DAY)
    assert prune() == outcome
    assert Checkpoint.objects.exists() == (outcome == NONE)


@contextmanager
def pruning_paused_before(monkeypatch, module, name):
    """Yields a future of prune's output. Prune resumes at `go_on()`, or when the block ends."""
    arrived, may_go_on, real = threading.Event(), threading.Event(), getattr(module, name)

    def paused(*arguments, **options):
        arrived.set()
        assert may_go_on.wait(LONGEST_WAIT)
        return real(*arguments, **options)

    monkeypatch.setattr(module, name, paused)
    with in_background(prune) as output:
        try:
            assert arrived.wait(LONGEST_WAIT)
            output.go_on = may_go_on.set
            yield output
        finally:
            may_go_on.set()


def send_one(store):
    send(Inbox(store), "hello")


def schedule_one(store):
    Inbox(store).schedule("a", "digest", b"", cron="@yearly")


def hold_once(store):
    with store.hold("a", wait=LONGEST_WAIT) as agent:
        agent.save((agent.load() or b"") + b"+")


@pytest.mark.usefixtures("idle")
class TestRaces:
    @pytest.mark.parametrize("use", [send_one, schedule_one, hold_once, acquire])
    def test_an_identity_that_is_used_after_it_was_listed_stays(self, store, monkeypatch, use):
        progress = "continuity.management.base.StoreCommand.progress"

        def use_after_listing(self, doing, items):
            for each in list(items):
                use(store)
                yield each

        monkeypatch.setattr(progress, use_after_listing)
        assert prune() == NONE
        assert state_of(store).startswith(b"two")

    @pytest.mark.parametrize(
        ("use", "state", "messages"),
        [(send_one, None, {"hello": "waiting"}), (hold_once, b"+", {})],
    )
    def test_a_use_after_the_decision_waits_and_starts_afresh(
        self, store, monkeypatch, use, state, messages
    ):
        with (
            pruning_paused_before(monkeypatch, erasure, "erase") as output,
            in_background(lambda: use(store)) as used,
        ):
            # Time for the call to finish, if no lock stopped it.
            time.sleep(0.2)
            has_waited = not used.done()
            output.go_on()
        assert (output.result(), has_waited) == (ONE, True)
        assert (state_of(store), states(Inbox(store))) == (state, messages)

    @pytest.mark.only_on("postgresql", "mysql")
    @pytest.mark.parametrize("has_mailbox", [False, True])
    def test_a_send_that_has_not_committed_keeps_its_identity(
        self, store, monkeypatch, has_mailbox
    ):
        inbox = Inbox(store)
        if has_mailbox:
            send(inbox, "earlier")
            inbox.cancel("a", "earlier")
            let_pass(YEAR)
        with (
            pruning_paused_before(monkeypatch, expiry, "erase_if_idle") as output,
            transaction.atomic(),
        ):
            send_one(store)
            output.go_on()
            assert output.result(LONGEST_WAIT) == NONE
        assert (state_of(store), states(inbox)) == (b"two", {"hello": "waiting"})

    @pytest.mark.only_on("postgresql", "mysql")
    def test_a_schedule_that_has_not_committed_keeps_its_identity(self, store, monkeypatch):
        with (
            pruning_paused_before(monkeypatch, expiry, "erase_if_idle") as output,
            transaction.atomic(),
        ):
            schedule_one(store)
            output.go_on()
            assert output.result(LONGEST_WAIT) == NONE
        assert (state_of(store), len(list(Inbox(store).list_schedules()))) == (b"two", 1)

    @pytest.mark.only_on("postgresql", "mysql")
    def test_a_write_that_has_not_committed_keeps_its_identity(self, store):
        with store.fenced("a", fencing_token=1), in_background(prune) as output:
            assert output.result(LONGEST_WAIT) == NONE
        assert state_of(store) == b"two"
