"""Commits, failures and recovery."""

import asyncio
import logging
import time
from functools import partial

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Group
from django.db import transaction

from continuity import testing
from continuity.errors import InvalidRequest, LeaseHeld
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import Errored
from continuity.store import ContinuityStore
from continuity.store.messages.rotation import Scheduler
from tests.support.calls import fence
from tests.support.concurrency import in_threads
from tests.support.inbox import append, claim, ending, fail, send, state_of, states
from tests.support.stored import run
from tests.support.waiting import expire_waiters, leave_dead_waiters, queue_of, waiter

pytestmark = pytest.mark.by_database


def die_in_a_turn(store, **options):
    assert claim(store, f"dead at {time.monotonic()}", ttl_ms=100, **options).turns
    time.sleep(0.15)


def test_a_turns_changes_are_invisible_until_all_are_committed(inbox, store):
    def everything():
        return state_of(store), states(inbox), states(inbox, "b"), inbox.get("a", "m").result

    @inbox.handler("a")
    def handle(turn):
        turn.save(b"first")
        turn.save(bytearray(b"last"))
        seen.append((turn.load(), turn.send("b", b"hello", message_id="out")))
        turn.cancel_message("a", "timer")
        seen.append(everything())
        return b"reply"

    seen = []
    send(inbox, "m")
    send(inbox, "timer", delay=60)
    assert inbox.drain() == 1
    assert seen == [(b"last", "out"), (None, {"m": "running", "timer": "waiting"}, {}, None)]
    after = b"last", {"m": "done", "timer": "cancelled"}, {"out": "waiting"}, b"reply"
    assert everything() == after
    assert (inbox.get("b", "out").data, list(store.list_leases())) == (b"hello", [])
    run("verify")


def test_a_turns_sends_and_cancels_apply_in_their_order(inbox):
    @inbox.handler("a")
    def handle(turn):
        turn.cancel_message("b", "kept")
        turn.send("b", b"", message_id="kept")
        turn.cancel_message("b", turn.send("b", b"", message_id="dropped"))

    send(inbox, "m")
    inbox.drain()
    assert states(inbox, "b") == {"kept": "waiting", "dropped": "cancelled"}


def test_the_longest_prefix_wins_and_other_identities_are_left(inbox):
    for prefix in ("s:", "s:vip:", "t"):
        inbox.handler(prefix)(lambda turn, prefix=prefix: prefix.encode())
    identities = ["s:1", "s:vip:1", "s:z", "t", "u"]
    for identity in identities:
        send(inbox, "m", identity=identity)
    assert (inbox.drain("u"), inbox.drain("s:z"), inbox.drain()) == (0, 1, 3)
    results = [inbox.get(identity, "m").result for identity in identities]
    assert results == [b"s:", b"s:vip:", b"s:", b"t", None]


def test_a_backlog_starves_no_other_identity(inbox):
    order = []
    inbox.handler("")(lambda turn: order.append(turn.identity))
    for identity, count in (("a", 4), ("b", 2), ("c", 1)):
        send(inbox, *map(str, range(count)), identity=identity)
    inbox.drain()
    assert "".join(order) == "abcabaa"


def test_turns_and_holds_exclude_each_other(inbox, backend):
    @inbox.handler("")
    def handle(turn):
        with pytest.raises(LeaseHeld), backend.hold("a"):
            pass
        return b"%d" % turn.fencing_token + turn.load()

    send(inbox, "m")
    with backend.hold("a") as agent:
        agent.save(b" held")
        assert inbox.drain() == 0
    assert (inbox.drain(), inbox.get("a", "m").result) == (1, b"2 held")


def test_no_turn_overtakes_a_waiter(inbox, store):
    send(inbox, "1", "2")
    (first,) = claim(store).turns
    with waiter(store, "next") as token:
        store.release_leases([first.grant])
        while not (second := claim(store, "eager").turns):
            pass
    assert (token.result(), second[0].grant.fencing_token) == (2, 3)


def test_dead_waiters_block_no_turn(inbox, store):
    inbox.handler("")(append)
    leave_dead_waiters(store, "dead", "gone")
    expire_waiters()
    send(inbox, "m")
    assert (inbox.drain(), queue_of()) == (1, [])


def test_a_failing_message_commits_nothing_and_stays_first_until_its_attempts_are_used(
    inbox, store
):
    @inbox.handler("a", attempts=2)
    def handle(turn):
        tokens.append(turn.fencing_token)
        turn.send("b", turn.message.data)
        return fail(turn) if turn.message.data == b"bad" else append(turn)

    tokens = []
    send(inbox, "bad", "next")
    inbox.drain("a")
    testing.make_due("a")
    inbox.drain("a")
    bad = inbox.get("a", "bad")
    assert (bad.state, bad.attempts, bad.error) == ("failed", 2, "ValueError: boom")
    assert (state_of(store), len(states(inbox, "b"))) == (b"next", 1)
    (event,) = store.list_events(kind="message_failed")
    assert (event.details, event.fencing_token) == ({"message_id": "bad", "attempts": 2}, tokens[1])


def test_the_backoff_between_attempts_doubles_up_to_five_minutes(local, store):
    local.handler("")(fail)
    send(local, "bad", "next")
    backoffs = []
    for _ in range(11):
        testing.make_due("a")
        (turn,) = claim(store, f"worker {len(backoffs)}").turns
        backend_of(store).run(ending(Errored("boom"), "a", "bad", turn.grant.fencing_token))
        assert fence() == turn.grant.fencing_token + 1
        backoffs.append(
            (local.get("a", "bad").due_at - Fence.objects.get().freed_at).total_seconds()
        )
    assert [round(each) for each in backoffs] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert (local.drain(), states(local)) == (0, {"bad": "waiting", "next": "waiting"})


def test_a_retried_message_joins_the_back_with_its_steps_and_fresh_attempts(inbox, store):
    @inbox.handler("", attempts=1)
    def handle(turn):
        turn.step("pay", lambda key: paid.append(turn.message.data))
        return fail(turn) if broken else append(turn)

    paid, broken = [], True
    send(inbox, "1")
    inbox.drain()
    send(inbox, "2")
    broken = False
    assert [inbox.retry("a", each) for each in ("1", "1", "2", "3")] == [True] + [False] * 3
    assert (inbox.drain(), state_of(store), paid) == (2, b"21", [b"1", b"2"])
    assert (inbox.get("a", "1").attempts, inbox.get("a", "1").error) == (1, "ValueError: boom")


@pytest.mark.parametrize(
    ("misdeed", "error"),
    [
        (lambda turn: 7, "result must be bytes or a string, not int"),
        (lambda turn: bytes(1024**2 + 1), "A result may have 1048576 bytes"),
        (lambda turn: turn.save("text"), "data must be bytes, not str"),
        (lambda turn: [turn.send("b", bytes(1024**2 + 1))].clear(), "A message may have 1048576"),
        (lambda turn: [turn.send("b", x, message_id="m") for x in (b"", b"x")].clear(), "Conflict"),
        (lambda turn: [turn.send("b", b"") for _ in range(1001)], "1000 messages in all"),
    ],
    ids=["number result", "large result", "text state", "large send", "conflict", "many sends"],
)
def test_bad_output_fails_the_attempt_with_its_cause(inbox, store, misdeed, error):
    @inbox.handler("a", attempts=1)
    def handle(turn):
        turn.save(b"state")
        return misdeed(turn)

    send(inbox, "m")
    inbox.drain()
    assert error in inbox.get("a", "m").error
    assert (states(inbox), states(inbox, "b"), state_of(store)) == ({"m": "failed"}, {}, None)


def test_any_error_text_is_stored_and_logged_as_text(inbox, caplog, monkeypatch):
    @inbox.handler("", attempts=1)
    def handle(turn):
        raise ValueError("%s\0\ud800'\nforged" + "é" * 100_000)

    # Keeps the traceback's surrogate out of pytest's own report, which could not carry it.
    monkeypatch.setattr(logging.root, "handlers", [caplog.handler])
    send(inbox, "m")
    inbox.drain()
    error = inbox.get("a", "m").error
    assert error.startswith("ValueError: %s\0\\ud800'\nforgedé")
    assert len(error) == 4000
    (logged,) = [each for each in caplog.records if each.levelno == logging.ERROR]
    assert "\n" not in logged.getMessage()


def test_a_superseded_turn_changes_nothing_and_the_next_attempt_commits(inbox, store):
    @inbox.handler("a")
    def handle(turn):
        turn.send("b", b"", message_id=f"from-{turn.message.attempts}")
        if turn.message.attempts == 1:
            testing.take_over("a")
        return append(turn)

    send(inbox, "m")
    assert (inbox.drain(), state_of(store), list(states(inbox, "b"))) == (2, b"m", ["from-2"])


def test_a_message_that_kills_its_workers_fails_and_the_next_message_runs(inbox, store):
    inbox.handler("", attempts=3)(append)
    send(inbox, "deadly", "next")
    for _ in range(3):
        die_in_a_turn(store)
    assert (inbox.drain(), state_of(store)) == (1, b"next")
    deadly = inbox.get("a", "deadly")
    assert (deadly.state, deadly.attempts, "died" in deadly.error) == ("failed", 3, True)


def test_an_overdue_turn_is_a_failed_attempt_even_while_its_handler_hangs(inbox, store):
    @inbox.handler("", attempts=1, max_duration=0.5)
    def hang(turn):
        turn.save(b"late")
        seen.append((inbox.get("a", "m", wait=30).state, turn.lost.is_set()))

    seen = []
    send(inbox, "m")
    inbox.drain()
    assert (seen, state_of(store)) == ([("failed", True)], None)
    assert "max_duration of 0.5 s" in inbox.get("a", "m").error


def test_a_slow_turn_keeps_its_lease(inbox):
    inbox.handler("", ttl=2)(lambda turn: b"%d" % turn.lost.wait(2.5))
    send(inbox, "m")
    assert (inbox.drain(), inbox.get("a", "m").result) == (1, b"0")


def test_after_an_early_commit_the_rest_of_the_handler_changes_nothing(inbox, store, caplog):
    @inbox.handler("")
    def handle(turn):
        turn.save(b"state")
        turn.commit(b"early")
        for change in (partial(turn.save, b""), partial(turn.send, "a", b""), turn.commit):
            with pytest.raises(InvalidRequest, match="no more changes"):
                change()
        raise ValueError("only logged")

    send(inbox, "m")
    assert (inbox.drain(), state_of(store), inbox.get("a", "m").result) == (1, b"state", b"early")
    assert "done after" in caplog.text
    assert "only logged" in caplog.messages[-1]


@pytest.mark.parametrize("ending", ["commits", "raises", "is rolled back quietly"])
def test_a_commit_inside_fenced_shares_the_fate_of_the_hosts_rows(local, store, ending):
    @local.handler("", attempts=1)
    def handle(turn):
        turn.save(b"state")
        with store.fenced("a", fencing_token=turn.fencing_token), transaction.atomic():
            Group.objects.create(name="paid")
            turn.commit(b"reply")
            transaction.set_rollback(ending == "is rolled back quietly")
            assert ending != "raises"

    send(local, "m")
    local.drain()
    stored = states(local)["m"], Group.objects.count(), state_of(store)
    assert stored == (("done", 1, b"state") if ending == "commits" else ("failed", 0, None))
    assert list(store.list_leases()) == []


def test_ctrl_c_in_drain_hands_the_message_back(local, store):
    @local.handler("")
    def handle(turn):
        raise KeyboardInterrupt

    send(local, "m")
    with pytest.raises(KeyboardInterrupt):
        local.drain()
    message = local.get("a", "m")
    assert (message.state, message.attempts, list(store.list_leases())) == ("waiting", 0, [])


def test_drains_at_the_same_moment_run_each_message_once(local, store):
    local.handler("")(append)
    send(local, *"0123456789")
    assert sum(in_threads(4, lambda _: local.drain())) == 10
    assert state_of(store) == b"0123456789"


@pytest.mark.django_db
@pytest.mark.parametrize("is_async", [False, True])
def test_drain_works_inside_a_test_cases_transaction(is_async):
    def handle(turn):
        if turn.message.attempts == 1:
            testing.take_over("a")
            lost.append(turn.lost.is_set())
            turn.step("pay", pytest.fail)
        turn.step("open", lambda key: Group.objects.create(name=key).pk)
        with store.fenced("a", fencing_token=turn.fencing_token):
            turn.commit(append(turn))

    async def ahandle(turn):
        await asyncio.sleep(0)
        await turn.aload()
        await sync_to_async(handle)(turn)

    lost, inbox = [], Inbox(store := ContinuityStore())
    inbox.handler("")(ahandle if is_async else handle)
    send(inbox, "m", delay=86400)
    assert (inbox.drain(), inbox.get("a", "m", wait=0.1).state) == (0, "waiting")
    testing.make_due("a")
    assert (inbox.drain(), lost, Group.objects.count()) == (2, [True], 1)
    assert (inbox.get("a", "m", wait=60).result, state_of(store)) == (b"M", b"m")


def test_a_claim_leaves_an_identity_that_was_taken_since_its_poll(local, store, monkeypatch):
    def poll_and_be_overtaken(*arguments):
        found = list(poll(*arguments))
        monkeypatch.undo()
        in_threads(1, lambda _: claim(store, "quicker"))
        return found

    poll = Scheduler.choose
    monkeypatch.setattr(Scheduler, "choose", poll_and_be_overtaken)
    send(local, "m")
    assert (claim(store, "slower").turns, local.get("a", "m").attempts) == ([], 1)
