"""interrupt(), send(interrupt=True) and cancel(), against a worker that hears nothing."""

import math
import re
from datetime import timedelta

import pytest
from django.db import connection, transaction

from continuity import testing
from continuity.errors import InboxFull, InvalidRequest, StaleFencingToken
from continuity.models import PendingStop
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import BeginStep, Errored, TakeMore
from tests.support.calls import acquire, expire, fence, save
from tests.support.concurrency import eventually, in_background, in_threads
from tests.support.connecting import connecting_with
from tests.support.databases import fence_locked
from tests.support.inbox import append, claim, ended, ending, send, state_of, states, working
from tests.support.stops import LONG, begin, commit, end_grace, outcomes
from tests.support.stored import run

pytestmark = pytest.mark.by_database


def grace_left():
    (stop,) = PendingStop.objects.all()
    return (stop.stop_at - stop.requested_at).total_seconds()


def test_an_interrupt_returns_false_and_changes_nothing_unless_a_message_has_begun(inbox, backend):
    def answers(*ids):
        return {inbox.interrupt("a", each, grace=g) for each in (None, *ids) for g in (0, 5)}

    assert answers("missing") == {False}
    begin(inbox, backend)
    commit(backend)
    send(inbox, "failed")
    claim(backend)
    backend_of(backend).run(ending(Errored("no", is_final=True), message_id="failed", token=2))
    send(inbox, "waiting", "cancelled")
    inbox.cancel("a", "cancelled")
    before = states(inbox)

    assert answers(*before) == {False}
    assert states(inbox) == before
    assert sorted(before.values()) == ["cancelled", "done", "failed", "waiting"]


def test_the_id_of_a_waiting_message_stops_neither_it_nor_the_running_one(inbox, backend):
    begin(inbox, backend)
    send(inbox, "next")

    assert inbox.interrupt("a", "next", grace=0) is False
    assert commit(backend) == "done"
    assert commit(backend, "next", claim(backend).turns[0].grant.fencing_token) == "done"


@pytest.mark.parametrize(
    "wrong",
    [
        *({"grace": each} for each in (-1, math.nan, math.inf, "5", None, True, timedelta(-1))),
        {"identity": ""},
        {"identity": None},
        {"message_id": ""},
        {"message_id": "a/b"},
    ],
    ids=repr,
)
def test_a_bad_argument_is_named(local, wrong):
    with pytest.raises(InvalidRequest) as caught:
        local.interrupt(**{"identity": "a", **wrong})
    assert list(caught.value.fields) == list(wrong)


def test_a_send_refuses_an_interrupt_that_is_no_boolean(local):
    with pytest.raises(InvalidRequest, match="interrupt"):
        local.send("a", b"", interrupt="yes")
    assert states(local) == {}


@pytest.mark.parametrize("message_id", ["m", None])
def test_without_a_grace_the_call_itself_cancels_and_raises_the_fence(inbox, backend, message_id):
    token = begin(inbox, backend)
    send(inbox, "next")
    assert backend.stats().running_messages == 1

    assert inbox.interrupt("a", message_id, grace=0) is True

    assert (states(inbox)["m"], outcomes(inbox), fence()) == ("cancelled", ["cancelled"], token + 1)
    stats = backend.stats()
    assert (stats.running_messages, stats.live_leases, stats.failed_messages) == (0, 0, 0)
    for late in (commit, lambda backend: save(backend, token=token)):
        with pytest.raises(StaleFencingToken):
            late(backend)
    assert inbox.interrupt("a", message_id) is False
    assert claim(backend).turns[0].message.message_id == "next"


def test_a_second_interrupt_can_only_shorten_the_grace(inbox, backend):
    begin(inbox, backend)
    left = []
    for grace in (timedelta(minutes=10), LONG, 100):
        assert inbox.interrupt("a", "m", grace=grace) is True
        left.append(PendingStop.objects.get().stop_at)

    assert left[0] == left[1] > left[2]
    assert grace_left() == 100


def test_after_the_grace_a_step_and_a_commit_are_refused_before_anybody_has_cancelled(
    inbox, backend
):
    token = begin(inbox, backend)
    inbox.interrupt("a")
    assert grace_left() == 5
    end_grace()

    with pytest.raises(StaleFencingToken, match="interrupted"):
        backend_of(backend).run(BeginStep("a", "m", token, "late", 1))
    assert commit(backend) == "cancelled"
    assert (inbox.get("a", "m").result, fence()) == (None, token + 1)


@pytest.mark.parametrize("how", [end_grace, expire])
def test_drain_cancels_the_message_once_its_grace_or_its_lease_is_over(inbox, backend, how):
    inbox.handler("a")(append)
    begin(inbox, backend)
    send(inbox, "next")
    inbox.interrupt("a", grace=LONG)
    assert (inbox.drain(), states(inbox)["m"]) == (0, "running")
    how()

    assert inbox.drain() == 1
    assert (states(inbox), state_of(backend)) == ({"m": "cancelled", "next": "done"}, b"next")
    assert outcomes(inbox) == ["cancelled"]


@pytest.mark.parametrize("prefix", ["a", "other"])
def test_an_idle_worker_cancels_another_workers_turn_when_the_grace_is_over(inbox, backend, prefix):
    inbox.handler(prefix)(append)
    begin(inbox, backend)
    with working(inbox):
        inbox.interrupt("a", grace=0.2)
        assert ended(inbox, "m").state == "cancelled"


def test_a_crash_on_the_last_attempt_after_an_interrupt_cancels_and_does_not_fail(local, store):
    begin(local, store)
    local.interrupt("a", grace=LONG)
    expire()

    assert not claim(store, attempts=1).turns
    assert states(local) == {"m": "cancelled"}


@pytest.mark.parametrize("how", [expire, testing.take_over])
def test_an_interrupt_is_final_at_once_without_a_live_lease(inbox, backend, how):
    begin(inbox, backend)
    how("a")

    assert inbox.interrupt("a", grace=LONG) is True
    assert states(inbox) == {"m": "cancelled"}


@pytest.mark.parametrize("grace", [0, LONG])
def test_a_message_between_two_attempts_is_cancelled_at_once(inbox, backend, grace):
    begin(inbox, backend, "taken")
    backend_of(backend).run(ending(Errored("boom")))
    held = acquire(backend, holder="somebody else")

    assert inbox.interrupt("a", "m", grace=grace) is True

    assert (states(inbox), outcomes(inbox)) == ({"m": "cancelled", "taken": "waiting"}, ["error"])
    assert fence() == held.fencing_token
    backend.release_leases([held])
    assert claim(backend).turns[0].message.message_id == "taken"
    assert not PendingStop.objects.exists()


def test_a_commit_that_came_first_stands(inbox, backend):
    begin(inbox, backend)
    inbox.interrupt("a", grace=LONG)
    commit(backend)

    assert inbox.interrupt("a", "m", grace=0) is False
    assert (commit(backend), inbox.get("a", "m").result) == ("done", b"result")


def test_a_race_between_a_commit_and_a_stop_has_one_winner(local, store):
    def race(number):
        if number:
            return local.interrupt("a", name, grace=0)
        try:
            return commit(store, name, token) == "done"
        except StaleFencingToken:
            return False

    for name in map(str, range(12)):
        send(local, name)
        token = claim(store).turns[0].grant.fencing_token
        has_committed, has_stopped = in_threads(2, race)
        message = local.get("a", name)
        assert (has_committed, has_stopped, message.state, message.result) in [
            (True, False, "done", b"result"),
            (False, True, "cancelled", None),
        ]


@pytest.mark.only_on("postgresql", "mysql")
def test_a_first_claim_during_a_stop_without_a_grace_leaves_no_stop_unfinished(local, store):
    def claim_before_the_messages_lock(execute, sql, *arguments):
        if re.search(r"FROM .continuity_inboxmessage.[^;]*FOR UPDATE", sql) and not claims:
            claims.extend(in_threads(1, lambda _: claim(store)))
        return execute(sql, *arguments)

    claims = []
    send(local, "m")
    with connection.execute_wrapper(claim_before_the_messages_lock):
        has_stopped = local.interrupt("a", "m", grace=0)

    assert claims
    assert (has_stopped, states(local)["m"]) in [(True, "cancelled"), (False, "waiting")]


@pytest.mark.only_on("postgresql", "mysql")
def test_an_interrupt_with_a_grace_does_not_wait_for_the_handlers_fenced_block(local, store):
    begin(local, store)
    with fence_locked():
        assert local.interrupt("a") is True
        local.send("a", b"", interrupt=True)
        end_grace()
        claim(store)
        assert states(local)["m"] == "running"
    claim(store)
    assert states(local)["m"] == "cancelled"


@pytest.mark.parametrize("grace", [0, LONG])
def test_an_interrupt_is_rolled_back_with_the_callers_transaction(local, store, grace):
    begin(local, store)
    with transaction.atomic():
        assert local.interrupt("a", grace=grace) is True
        transaction.set_rollback(True)

    assert not PendingStop.objects.exists()
    assert commit(store) == "done"


@pytest.mark.only_on("mysql")
def test_a_stop_at_repeatable_read_puts_back_a_message_that_its_snapshot_shows_as_waiting(
    local, store
):
    token = begin(local, store)
    send(local, "taken")
    with connecting_with({"isolation_level": "repeatable read"}), transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT COUNT(*) FROM continuity_inboxmessage")
        with in_background(lambda: backend_of(store).run(TakeMore("a", "m", token, 1, 1))):
            pass
        local.interrupt("a", grace=0)

    assert states(local) == {"m": "cancelled", "taken": "waiting"}
    run("verify")


def test_a_send_interrupts_what_has_begun_and_its_repeat_does_not(inbox, backend):
    begin(inbox, backend)
    send(inbox, "new", interrupt=True)
    assert (grace_left(), states(inbox)) == (5, {"m": "running", "new": "waiting"})
    end_grace()
    # As a worker would, because a claim skips whatever is locked at that moment.
    token = eventually(lambda: claim(backend).turns)[0].grant.fencing_token

    send(inbox, "new", interrupt=True)

    assert not PendingStop.objects.exclude(stop_at=None)
    assert (commit(backend, "new", token), states(inbox)["m"]) == ("done", "cancelled")


def test_a_send_with_interrupt_leaves_messages_alone_that_have_not_begun(inbox):
    inbox.handler("a")(append)
    send(inbox, "1", "2", interrupt=True)
    inbox.drain()

    assert states(inbox) == {"1": "done", "2": "done"}


def test_a_send_with_interrupt_ends_the_wait_for_a_retry(local, store):
    begin(local, store)
    backend_of(store).run(ending(Errored("boom")))
    send(local, "new", interrupt=True)

    assert claim(store).turns[0].message.message_id == "new"
    assert states(local)["m"] == "cancelled"


def test_a_send_that_is_refused_interrupts_nothing(local, store, configure):
    configure(MAX_WAITING_MESSAGES=1)
    begin(local, store)
    send(local, "fills")
    with pytest.raises(InboxFull):
        send(local, "refused", interrupt=True)

    assert not PendingStop.objects.exists()


@pytest.mark.parametrize("how", [expire, testing.take_over])
def test_cancel_takes_a_running_message_only_once_its_lease_is_not_live(inbox, backend, how):
    begin(inbox, backend, "taken")
    assert inbox.cancel("a", "m") is False
    how("a")

    assert (inbox.cancel("a", "taken"), inbox.cancel("a", "m")) == (False, True)

    assert states(inbox) == {"m": "cancelled", "taken": "cancelled"}
    with pytest.raises(StaleFencingToken):
        commit(backend)
    run("verify")


def test_cancel_of_a_running_message_leaves_a_later_holders_lease_alone(local, store):
    begin(local, store)
    expire()
    held = acquire(store, holder="somebody else")

    assert local.cancel("a", "m") is True
    assert store.renew_leases([held])["a"]
