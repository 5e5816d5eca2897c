"""What the client retries, what it does not, and what it says may have happened."""

import itertools
import random
import time
from datetime import UTC, datetime

import pytest
from django.db import connections

from continuity.errors import (
    ContinuityError,
    StaleCheckpointVersion,
    StaleFencingToken,
    Throttled,
    Unavailable,
)
from continuity.inbox import Inbox
from continuity.types import revision_of
from tests.support import proxy as faults
from tests.support.calls import acquire, bind, delete_snapshot, refused, renew, resolve, save
from tests.support.inbox import send, states
from tests.support.proxy import answer, drop_reply, drop_request, forward, then
from tests.support.servers import free_port

UNAVAILABLE = b'{"code": "unavailable", "detail": "Away."}'
NO_ANSWER = {
    "request dropped": drop_request,
    "request cut": faults.cut_request,
    "reply dropped": drop_reply,
    "reply cut": faults.cut_reply,
    "gateway error": answer(502),
    "unavailable": answer(503, UNAVAILABLE),
}
NEVER_REPEATED = {
    "upsert": lambda client: bind(client, generation=1),
    "delete record": lambda client: client.delete_continuity_record("a", fencing_token=1),
    "delete snapshot": lambda client: delete_snapshot(client, revision_of(b"state"), 1),
    "revoke": lambda client: client.revoke_lease("a", fencing_token=1),
    "erase": lambda client: client.erase("a"),
    "interrupt without an id": lambda client: Inbox(client).interrupt("a"),
    "pause": lambda client: Inbox(client).pause("a"),
    "resume": lambda client: Inbox(client).resume("a"),
    "schedule": lambda client: Inbox(client).schedule("a", "n", b"", cron="@daily"),
    "unschedule": lambda client: Inbox(client).unschedule("a", "n"),
    "cancel by name": lambda client: Inbox(client).cancel("a", name="n"),
}


def meanwhile(action):
    """For the proxy's thread."""
    return lambda: (action(), connections.close_all())


@pytest.mark.parametrize("fault", NO_ANSWER)
def test_an_unanswered_save_succeeds_and_is_stored_once(remote, proxy, store, fault):
    bind(store)
    proxy.on("PUT", [NO_ANSWER[fault]])
    info = save(remote)
    assert (list(store.list_snapshots()), proxy.count("PUT")) == ([info], 2)
    assert resolve(store).checkpoint_version == 1


def test_a_save_whose_reply_is_late_is_recognised(connect, proxy, store):
    proxy.on("PUT", [faults.delay_reply(30)])
    assert save(connect(proxy.port, read_timeout=0.5)).checkpoint_version == 1


def test_a_save_that_the_caller_makes_twice_is_refused(remote):
    save(remote)
    with refused(StaleCheckpointVersion):
        save(remote)


@pytest.mark.parametrize("other", [{"data": b"other"}, {"version": 2}, {"token": 0}])
def test_another_clients_save_is_not_taken_for_ours(remote, proxy, store, other):
    proxy.on("PUT", [then(drop_request, meanwhile(lambda: save(store, **other)))])
    with pytest.raises(StaleCheckpointVersion) as caught:
        save(remote)
    assert caught.value.outcome_unknown is True


def test_a_refusal_after_an_unanswered_save_leaves_the_outcome_unknown(remote, proxy, store):
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: acquire(store)))])
    with pytest.raises(StaleFencingToken) as caught:
        save(remote)
    assert caught.value.outcome_unknown is True
    assert store.load_session_snapshot("s").data == b"state"


@pytest.mark.parametrize("call", NEVER_REPEATED)
def test_a_call_that_is_not_idempotent_is_never_retried(remote, proxy, call):
    proxy.on("", NO_ANSWER.values())
    for sent, _ in enumerate(NO_ANSWER, start=1):
        with pytest.raises(Unavailable) as caught:
            NEVER_REPEATED[call](remote)
        assert (caught.value.outcome_unknown, len(proxy.requests)) == (True, sent)


@pytest.mark.parametrize("call", NEVER_REPEATED)
def test_a_throttled_call_is_retried(remote, proxy, call):
    proxy.on("", [answer(429)])
    NEVER_REPEATED[call](remote)
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("fault", NO_ANSWER)
def test_an_unanswered_named_send_replaces_the_earlier_message_and_not_itself(
    remote, proxy, store, fault
):
    send(Inbox(store), "old", name="n")
    proxy.on("PUT", [NO_ANSWER[fault]])
    sent = Inbox(remote).send("a", b"new", name="n", at=(at := datetime(2100, 1, 1, tzinfo=UTC)))
    assert (sent.name, sent.due_at, proxy.count("PUT")) == ("n", at, 2)
    assert states(Inbox(store)) == {"old": "cancelled", sent.message_id: "waiting"}


def test_the_retry_of_a_named_send_leaves_the_message_that_has_replaced_it(remote, proxy, store):
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: send(Inbox(store), "new", name="n")))])
    assert send(Inbox(remote), "old", name="n")[0].state == "cancelled"
    assert states(Inbox(store)) == {"old": "cancelled", "new": "waiting"}


def test_the_retry_of_a_commit_undoes_no_later_change_to_names_and_schedules(remote, proxy, store):
    def change_all():
        local.unschedule("b", "set")
        local.schedule("b", "ended", b"", cron="@daily")
        send(local, "new", identity="b", name="sent")
        send(local, "kept", identity="b", name="cancelled")

    @(inbox := Inbox(remote)).handler("a")
    def handle(turn):
        if turn.message.in_reply_to:
            return
        turn.schedule("b", "set", b"", cron="@daily")
        turn.unschedule("b", "ended")
        turn.send("b", b"", message_id="old", name="sent", reply=True)
        turn.cancel_message("b", name="cancelled")

    send(local := Inbox(store), "m")
    proxy.on("/end/", [then(drop_reply, meanwhile(change_all))])
    inbox.drain()
    assert proxy.count("/a/m/end/") == 2
    assert [each.name for each in local.list_schedules()] == ["ended"]
    assert states(local, "b") == {"old": "cancelled", "new": "waiting", "kept": "waiting"}
    assert list(states(local).values()) == ["done", "done"]


def test_lease_calls_and_reads_are_retried(remote, proxy, store):
    proxy.on("", itertools.cycle([drop_reply, forward]))
    grant = acquire(remote)
    assert grant.fencing_token == 2
    assert renew(remote, grant) == grant
    remote.release_leases([grant])
    assert (resolve(remote), list(remote.list_leases())) == (None, [])


@pytest.mark.parametrize(("call", "unknown"), [(save, True), (acquire, True), (resolve, False)])
def test_retries_are_bounded(remote, proxy, call, unknown):
    proxy.on("", itertools.repeat(drop_request))
    with pytest.raises(Unavailable) as caught:
        call(remote)
    assert (len(proxy.requests), caught.value.outcome_unknown) == (3, unknown)


def test_a_request_that_was_never_sent_has_a_known_outcome(connect):
    with refused(Unavailable) as caught:
        bind(connect(free_port(), retries=1))
    assert "refused" in str(caught.value)


def test_retry_after_is_honoured(remote, proxy):
    times = []
    faults = (answer(503, UNAVAILABLE, Retry_After=1), forward)
    proxy.on("", [then(fault, lambda: times.append(time.monotonic())) for fault in faults])
    resolve(remote)
    assert times[1] - times[0] >= 1


def test_a_long_retry_after_is_left_to_the_caller(remote, proxy):
    proxy.on("", [answer(429, Retry_After=3600)])
    with refused(Throttled):
        save(remote)
    assert len(proxy.requests) == 1


def test_a_hold_whose_first_record_goes_unanswered_acquires_again(remote, proxy, store):
    proxy.on("PUT .*/records/", [drop_request, drop_reply])
    with remote.hold("a") as agent:
        assert (agent.fencing_token, agent.record) == (3, resolve(store))
    # The request that was dropped turns up after all.
    straggler = next(request for request in proxy.requests if "records" in request.line)
    assert b"stale_fencing_token" in proxy.ask_upstream(straggler)


def test_an_unanswered_reset_ends_the_hold(remote, proxy, store):
    with remote.hold("a") as agent:
        proxy.on("PUT .*/records/", [drop_reply])
        with pytest.raises(Unavailable):
            agent.reset()
        assert agent.lost.is_set()
        with pytest.raises(ContinuityError, match="has ended"):
            agent.save(b"into which session?")
    with remote.hold("a") as agent:
        assert agent.record.generation == 1


def test_a_save_that_turns_up_late_cannot_replace_the_next(remote, proxy):
    with remote.hold("a") as agent:
        proxy.on("PUT", [drop_request] * 3)
        with pytest.raises(Unavailable):
            agent.save(b"given up on")
        straggler = proxy.requests[-1]
        assert agent.save(b"acknowledged").checkpoint_version == 2
        assert b"stale_checkpoint_version" in proxy.ask_upstream(straggler)
        assert agent.load() == b"acknowledged"


def test_a_thousand_saves_survive_a_tenth_of_the_replies_being_dropped(connect, proxy, store):
    chance = random.Random(1)
    proxy.on("", (drop_reply if chance.random() < 0.1 else forward for _ in itertools.count()))
    with connect(proxy.port).hold("a") as agent:
        versions = [agent.save(b"%d" % n).checkpoint_version for n in range(1, 1001)]
        assert agent.load() == b"1000"
    assert versions == list(range(1, 1001))
    assert resolve(store).checkpoint_version == 1000
    assert proxy.count("PUT .*/snapshots/") > 1080
