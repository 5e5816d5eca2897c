"""Turns that end together, and that one of them neither fails nor delays the others."""

import asyncio
import threading
import time
from uuid import uuid4

import pytest
from django.db import transaction

from continuity import testing
from continuity.errors import StaleFencingToken, Unavailable
from continuity.inbox import Fail, RetryLater
from continuity.inbox.committer import Committer, PendingEnd
from continuity.models import Marker
from continuity.protocol.calls import backend_of
from continuity.protocol.messages import Send
from continuity.protocol.operations import Save
from continuity.protocol.turns import LOCKED, Done, EndTurns, Errored, HandedBack, Postponed
from continuity.signals import snapshot_saved
from continuity.types import Position
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import fence_locked, open_transaction_that, queries_of
from tests.support.inbox import append, claim, ended, ending, send, state_of, states, working
from tests.support.stored import noise, run

pytestmark = pytest.mark.by_database

on_a_server = pytest.mark.only_on("postgresql", "mysql")


def begin(inbox, backend, identities):
    for identity in identities:
        send(inbox, "m", identity=identity)
    return {each.grant.identity: each.grant for each in claim(backend, limit=100).turns}


def commit(grant, data=b"state", outbox=(), version=1):
    at = Position(grant.identity, grant.record.session_id, 0, version)
    done = Done(Save(at, data, grant.fencing_token), list(outbox), b"result")
    return ending(done, grant.identity, token=grant.fencing_token)


def end_together(backend, endings):
    """Submits all the turns before the first commit, so that they form one group."""
    committer = Committer(backend_of(backend), lambda: None)
    pending = [PendingEnd(each, LONGEST_WAIT, lambda _: None) for each in endings]
    for each in pending:
        committer.submit(each)
    eventually(lambda: committer.commit() or all(each.answered.is_set for each in pending))
    return [each.state or type(each.error).__name__ for each in pending]


def test_a_group_applies_each_outcome_and_a_repeat_gets_the_same_answers(inbox, backend, store):
    grants = begin(inbox, backend, "abcdef")
    outcomes = Errored("boom"), Errored("no", is_final=True), Postponed(3_600_000), HandedBack()
    group = [commit(grants["a"], outbox=[Send("z", "out", b"")]), commit(grants["b"], b"other")]
    group += [ending(each, identity) for each, identity in zip(outcomes, "cdef", strict=True)]
    expected = ["done", "done", "waiting", "failed", "waiting", "waiting"]
    assert [backend_of(backend).run(EndTurns(group)) for _ in range(2)] == [expected] * 2
    assert [each.attempts for each in inbox.list_messages()] == [1, 1, 1, 1, 0, 0, 0]
    assert [state_of(store, each) for each in "abc"] == [b"state", b"other", None]
    ready = Marker.objects.values_list("identity", "ready_at").order_by("identity")
    assert [(key, not at) for key, at in ready] == list(zip("cefz", (0, 0, 1, 1), strict=True))
    assert list(store.list_leases()) == []
    run("verify")


def test_a_superseded_turn_refuses_its_group_and_changes_nothing(inbox, backend, store):
    grants = begin(inbox, backend, "abc")
    testing.take_over("b")
    with pytest.raises(StaleFencingToken):
        backend_of(backend).run(EndTurns(list(map(commit, grants.values()))))
    assert [state_of(store, each) for each in "abc"] == [None] * 3


def test_turns_that_are_refused_fail_alone_with_their_own_errors(inbox, backend, store, configure):
    grants = begin(inbox, backend, "abcdef")
    inbox.send("z", b"other data", message_id="taken")
    testing.take_over("b")
    endings = {identity: commit(grant) for identity, grant in grants.items()}
    endings["c"] = commit(grants["c"], outbox=[Send("y", "new", b""), Send("z", "taken", b"")])
    endings["e"] = commit(grants["e"], version=0)
    assert end_together(backend, endings.values()) == [
        *("done", "StaleFencingToken", "MessageConflict"),
        *("done", "StaleCheckpointVersion", "done"),
    ]
    assert [bool(state_of(store, each)) for each in "abcdef"] == [1, 0, 0, 1, 0, 1]
    assert states(inbox, "y") == {}
    assert [each.identity for each in store.list_events(kind="write_refused")] == ["b"]


def test_a_large_turn_ends_beside_small_ones(inbox, backend, store):
    grants, large = begin(inbox, backend, "ab"), noise(300_000)
    assert end_together(backend, [commit(grants["a"], large), commit(grants["b"])]) == ["done"] * 2
    assert state_of(store) == large


def test_a_turn_that_is_handed_back_while_it_commits_stays_done(local, store):
    done = commit(begin(local, store, "a")["a"])
    assert end_together(store, [done, ending(HandedBack())]) == ["done", "done"]


def test_a_group_whose_answer_is_lost_is_repeated_and_commits_once(local, store, monkeypatch):
    def lose_the_first_answer(backend, operation):
        answer = real(backend, operation)
        monkeypatch.undo()
        raise Unavailable(f"Lost {answer}.", outcome_unknown=True)

    grants, real = begin(local, store, "abc"), type(backend_of(store)).run
    endings = [commit(each, outbox=[Send("z", each.identity, b"")]) for each in grants.values()]
    monkeypatch.setattr(type(backend_of(store)), "run", lose_the_first_answer)
    assert end_together(store, endings) == ["done"] * 3
    assert [len(list(store.list_history(each.record.session_id))) for each in grants.values()] == [
        1
    ] * 3
    assert list(states(local, "z")) == ["a", "b", "c"]


@on_a_server
def test_a_group_leaves_out_a_turn_whose_fence_is_locked(inbox, backend):
    grants = begin(inbox, backend, "ab")
    with fence_locked("a"):
        answers = backend_of(backend).run(EndTurns(list(map(commit, grants.values()))))
    assert (answers, states(inbox)) == ([LOCKED, "done"], {"m": "running"})


@on_a_server
@pytest.mark.parametrize("locked", ["a new mailbox", "a mailbox", "a timer"])
def test_only_the_turns_that_need_a_views_lock_wait_for_it(local, store, configure, locked):
    @local.handler("blocked:", attempts=1, ttl=120)
    async def blocked(turn):
        begun.append(turn)
        if locked == "a timer":
            turn.cancel_message("audit:1", "t")
        else:
            turn.send("audit:1", b"")

    @local.handler("free:", attempts=1)
    async def free(turn):
        await turn.astep("think", lambda key: asyncio.sleep(0))
        turn.send(f"new:{turn.identity}", b"")

    def lock():
        return local.cancel("audit:1", "t") if locked == "a timer" else local.send("audit:1", b"")

    # To check an id that was just deleted, InnoDB would wait for the next row, which may be locked.
    begun, new = [], uuid4().hex
    configure(LOCK_TIMEOUT=120, STALL_TIMEOUT=240)
    if locked != "a new mailbox":
        send(local, "t", identity="audit:1", delay=3600)
    with working(local, concurrency=30):
        with open_transaction_that(lock):
            for number in range(12):
                send(local, new, identity=f"blocked:{number}")
            eventually(lambda: len(begun) == 12)
            for number in range(3):
                send(local, new, identity=f"free:{number}")
                assert ended(local, new, f"free:{number}").state == "done"
            assert {each.state for each in local.list_messages(prefix="blocked:")} == {"running"}
        assert {ended(local, new, f"blocked:{n}").state for n in range(12)} == {"done"}


def test_the_reads_of_a_claim_and_a_commit_do_not_grow_with_their_turns(local, store):
    def reads(count):
        def work():
            turns = claim(store, f"worker {count}", limit=100).turns
            backend_of(store).run(EndTurns([commit(each.grant) for each in turns]))

        for number in range(count):
            send(local, "m", identity=f"{count}:{number}")
        return sum(sql.lstrip().startswith("SELECT") for sql in queries_of(work))

    assert 0 < reads(40) <= reads(2)


def test_a_turn_loads_its_small_state_without_a_query(local, store):
    local.handler("")(lambda turn: loads.append(queries_of(turn.load)) or turn.save(b"state"))
    loads = []
    send(local, "1", "2")
    assert (local.drain(), loads) == (2, [[], []])


def test_a_turn_loads_what_was_saved_with_its_token_since_the_claim(local, store):
    @local.handler("")
    def handle(turn):
        session_id = store.resolve_many(["a"])["a"].session_id
        position = {"generation": 0, "checkpoint_version": 1}
        store.save_session_snapshot(
            "a", session_id, b"new", **position, fencing_token=turn.fencing_token
        )
        return turn.load()

    send(local, "m")
    assert (local.drain(), local.get("a", "m").result) == (1, b"new")


@pytest.mark.slow
def test_a_thousand_new_agents_begin_at_once_and_a_stop_hands_all_of_them_back(local, store):
    @local.handler("", ttl=600)
    async def think(turn):
        begun.append(await turn.aload())
        await asyncio.sleep(600)

    begun = []
    with transaction.atomic():
        for number in range(1000):
            local.send(f"agent:{number}", b"")
    with working(local, concurrency=2000, grace=0):
        eventually(lambda: len(begun) == 1000)
    assert {(each.state, each.attempts) for each in local.list_messages()} == {("waiting", 0)}
    assert list(store.list_leases()) == []


@pytest.mark.parametrize("is_async", [False, True])
def test_a_worker_ends_turns_of_every_outcome(inbox, is_async):
    def handle(turn):
        turn.save(b"state")
        time.sleep(0.01)
        if error := errors[turn.identity]:
            raise error

    async def ahandle(turn):
        handle(turn)

    errors = {"a": None, "b": Fail("no"), "c": RetryLater(3600), "d": ValueError(), "e": None}
    inbox.handler("", attempts=1)(ahandle if is_async else handle)
    for identity in errors:
        send(inbox, "m", identity=identity)
    with working(inbox):
        eventually(lambda: all(inbox.list_attempts(each, "m") for each in errors))
    outcomes = [attempt.outcome for each in errors for attempt in inbox.list_attempts(each, "m")]
    assert outcomes == ["done", "error", "postponed", "error", "done"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_slow_receiver_of_one_turns_save_delays_no_other_turn(local, is_async):
    def receive(info, **_):
        heard.append(info.identity)
        if info.identity == "slow":
            may_end.wait()

    async def ahandle(turn):
        turn.save(b"state")

    heard, may_end = [], threading.Event()
    local.handler("")(ahandle if is_async else append)
    snapshot_saved.connect(receive)
    with working(local):
        try:
            for identity in ("slow", "a"):
                send(local, "m", identity=identity)
                eventually(lambda: identity in heard)  # noqa: B023
        finally:
            may_end.set()
            snapshot_saved.disconnect(receive)
    assert heard == ["slow", "a"]
