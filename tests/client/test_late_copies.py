"""A copy of a request that arrives after a delete brings nothing back, and new requests work."""

import itertools
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from unittest import mock

import pytest
from django.db import connections

from continuity.client.server_clock import ServerClock
from continuity.contrib.langgraph import ContinuitySaver
from continuity.db.transactions import Database
from continuity.errors import StaleRequest, Unavailable
from continuity.inbox import Inbox
from continuity.protocol import request_ids
from continuity.protocol.calls import backend_of
from continuity.store.maintenance import interventions
from continuity.store.messages import removal
from continuity.types import revision_of
from tests.contrib.graphs import IDENTITY, SAVER, echo, is_empty, log_of, on, put, say, stored_rows
from tests.support.ageing import DAY, let_pass
from tests.support.calls import as_an_operator_sees, bind, delete_snapshot, fence, save
from tests.support.inbox import append, fail, send, state_of, states
from tests.support.proxy import drop_reply, drop_request, forward, then
from tests.support.stored import noise, run


def in_the_admin(store, identity="a"):
    backend_of(store).run(interventions.Delete(identity, as_an_operator_sees(identity)))


def prune_idle(store, identity="a"):
    let_pass(40 * DAY)
    assert run("prune", "--idle", "30d").out == "Removed 1 idle identity.\n"


ERASURES = {
    "erase": lambda store, identity="a": store.erase(identity),
    "admin": in_the_admin,
    "prune": prune_idle,
}
DELETES = {
    "record": lambda store: store.delete_continuity_record("a", fencing_token=1),
    "snapshot": lambda store: delete_snapshot(store, store.load_session_snapshot("s").revision, 1),
}


@contextmanager
def delayed(proxy, pattern):
    """The block's first such request is held back. Yields a function that delivers it."""

    def hold_back(proxy, request):
        held.append(request)
        return drop_request(proxy, request)

    held = []
    proxy.on(pattern, [hold_back])
    yield lambda: proxy.ask_upstream(held[0])


def meanwhile(action):
    return lambda: (action(), connections.close_all())


@contextmanager
def clock_off_by(days, is_corrected=False):
    """Shifts only this process's clock. After its first reply, a client uses the server's."""

    def now_ms():
        return int((time.time() + days * 86_400) * 1000)

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(request_ids, "now_ms", now_ms))
        if not is_corrected:
            patches.enter_context(mock.patch.object(ServerClock, "note_date"))
        yield


def test_a_client_whose_clock_is_behind_resends_a_new_save_after_a_delete(remote, proxy, store):
    with clock_off_by(-1 / 24):
        save(remote)
    DELETES["record"](store)
    with clock_off_by(-1, is_corrected=True):
        remote.max_fencing_token()
        proxy.on("PUT", [drop_request])
        save(remote, data=b"new")
    assert store.load_session_snapshot("s").data == b"new"


@pytest.mark.parametrize("delete", DELETES)
@pytest.mark.parametrize("clock", [0, -1, 1])
def test_a_save_stays_deleted_whatever_the_clients_clock(remote, proxy, store, delete, clock):
    with delayed(proxy, "PUT") as deliver, clock_off_by(clock):
        save(remote, 5, data=b"secret")
    DELETES[delete](store)
    assert b"stale_request" in deliver()
    assert store.load_session_snapshot("s") is None
    save(remote, 1, data=b"new")
    assert b"stale_request" in deliver()
    assert store.load_session_snapshot("s").data == b"new"


@pytest.mark.parametrize("erase", ERASURES)
def test_a_save_stays_erased(remote, proxy, store, erase):
    with delayed(proxy, "PUT") as deliver:
        save(remote)
    ERASURES[erase](store)
    deliver()
    assert store.load_session_snapshot("s") is None
    save(remote, token=fence())


def test_the_same_save_again_is_a_new_one_and_takes_one_request(remote, proxy, store):
    save(remote)
    DELETES["record"](remote)
    assert save(remote).revision == store.load_session_snapshot("s").revision
    assert proxy.count("PUT") == 2


def test_a_late_delta_cannot_be_applied_to_a_snapshot_that_was_saved_anew(remote, proxy, store):
    save(remote, data=(first := noise(20_000)))
    with delayed(proxy, "PATCH") as deliver:
        save(remote, 2, data=first + b"secret")
    DELETES["record"](store)
    save(store, data=first)
    assert b"stale_request" in deliver()
    assert store.load_session_snapshot("s").data == first


def test_a_save_that_was_given_up_and_overtaken_stays_deleted(connect, proxy, store):
    remote = connect(proxy.port, retries=0)
    with delayed(proxy, "PUT") as deliver, pytest.raises(Unavailable):
        save(remote)
    save(remote, 2)
    with clock_off_by(-1):
        save(remote, 3)
    save(store, 4)
    DELETES["record"](store)
    assert b"stale_request" in deliver()


def test_a_retry_after_the_delete_gets_the_first_answer(remote, proxy, store):
    bind(store)
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: DELETES["record"](store)))])
    assert save(remote).revision == revision_of(b"state")
    assert store.load_session_snapshot("s") is None
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: store.erase("a")))])
    assert send(Inbox(remote), "m")[0].state == "waiting"
    assert states(Inbox(store)) == {}


@pytest.mark.parametrize("year", [2000, 2100])
def test_a_retry_after_the_erasure_gets_its_name_and_due_time(remote, proxy, store, year):
    proxy.on("PUT", [then(drop_reply, meanwhile(lambda: store.erase("a")))])
    [sent] = send(Inbox(remote), "m", name="n", at=(at := datetime(year, 1, 1, tzinfo=UTC)))
    assert (sent.name, sent.due_at) == ("n", at if year == 2100 else sent.sent_at)
    assert states(Inbox(store)) == {}


@pytest.mark.parametrize("since", ["replaced", "erased", "expired"])
def test_a_late_copy_of_a_named_send_replaces_nothing(remote, proxy, store, since):
    with delayed(proxy, "PUT") as deliver:
        send(Inbox(remote), "old", name="n", at=datetime(2100, 1, 1, tzinfo=UTC))
    if since == "erased":
        store.erase("a")
    send(Inbox(store), "new", name="n")
    if since == "expired":
        let_pass(365 * DAY)
    assert (b'"cancelled"' if since == "replaced" else b"stale_request") in deliver()
    assert [each.message_id for each in Inbox(store).list_messages(state="waiting")] == ["new"]


def test_a_request_that_first_arrives_after_the_delete_is_stored(remote, proxy, store):
    save(remote)
    send(Inbox(remote), "old")
    proxy.on("snapshots", [then(drop_request, meanwhile(lambda: DELETES["record"](store)))])
    save(remote, 2)
    assert store.load_session_snapshot("s").checkpoint_version == 2
    proxy.on("inbox", [then(drop_request, meanwhile(lambda: store.erase("a")))])
    send(Inbox(remote), "m")
    assert states(Inbox(store)) == {"m": "waiting"}


def test_a_retry_that_cannot_be_told_from_a_late_copy_raises(remote, proxy, store):
    def overtake():
        send(Inbox(remote), "later")
        store.erase("a")

    proxy.on("inbox/a/m/", [then(drop_request, meanwhile(overtake))])
    with pytest.raises(StaleRequest) as caught:
        send(Inbox(remote), "m")
    assert (caught.value.outcome_unknown, states(Inbox(store))) == (True, {})


@pytest.mark.parametrize(("erase", "clock"), [("erase", -1), ("erase", 1), ("admin", 0)])
def test_a_message_stays_erased_and_its_id_can_be_used_again(remote, proxy, store, erase, clock):
    with delayed(proxy, "PUT") as deliver, clock_off_by(clock):
        send(Inbox(remote), "m")
    ERASURES[erase](store)
    assert b"stale_request" in deliver()
    assert states(Inbox(store)) == {}
    send(Inbox(remote), "m")
    assert states(Inbox(store)) == {"m": "waiting"}


def test_a_second_call_that_only_found_the_message_stays_erased_too(remote, proxy, store):
    send(Inbox(remote), "m")
    with delayed(proxy, "PUT") as deliver:
        send(Inbox(remote), "m")
    store.erase("a")
    assert b"stale_request" in deliver()


@pytest.mark.parametrize("is_swept", [False, True])
def test_an_expired_message_is_not_sent_again(remote, proxy, store, configure, is_swept):
    with delayed(proxy, "PUT") as deliver:
        send(Inbox(remote), "m")
    Inbox(store).cancel("a", "m")
    if is_swept:
        let_pass(DAY / 1440)
        configure(MESSAGE_RETENTION=1)
        with mock.patch.object(removal, "_sweep_at", {}):
            removal.sweep_now_and_then(Database("default"))
    else:
        let_pass(365 * DAY)
    assert b"stale_request" in deliver()
    assert send(Inbox(remote), "m")[0].state == "waiting"


def test_a_failed_message_stays_pruned(remote, proxy, store):
    with delayed(proxy, "PUT") as deliver:
        send(Inbox(remote), "m")
    (inbox := Inbox(store)).handler("a", attempts=1)(fail)
    inbox.drain()
    let_pass(DAY / 144)
    run("prune", "--failed-older-than", "1m")
    assert b"stale_request" in deliver()


def test_a_late_cancel_leaves_a_new_message_of_that_id(remote, proxy, store):
    send(Inbox(store), "m")
    with delayed(proxy, "DELETE") as deliver:
        assert Inbox(remote).cancel("a", "m")
    store.erase("a")
    send(Inbox(store), "m")
    assert b"stale_request" in deliver()
    assert states(Inbox(store)) == {"m": "waiting"}
    with clock_off_by(-1):
        assert Inbox(remote).cancel("a", "m")


@pytest.mark.parametrize("delete", ["record", "erase"])
def test_a_turns_commit_stays_deleted(remote, proxy, store, delete):
    def handle(turn):
        append(turn)
        turn.send("b", b"from a")

    (inbox := Inbox(remote)).handler("a")(handle)
    send(inbox, "m")
    with delayed(proxy, "/end/") as deliver:
        inbox.drain()
    store.erase("b")
    store.erase("a") if delete == "erase" else store.delete_continuity_record("a", fencing_token=1)
    deliver()
    assert (state_of(store), states(inbox, "b")) == (None, {})


@pytest.mark.parametrize("route", ["put", "put-writes"])
@pytest.mark.parametrize("delete", ["thread", "erase", "admin"])
def test_a_thread_stays_deleted(remote, proxy, store, route, delete):
    graph = echo(ContinuitySaver(backend=remote))
    with delayed(proxy, f"/{route}/") as deliver:
        say(graph, "secret")
    SAVER.delete_thread("t") if delete == "thread" else ERASURES[delete](store, IDENTITY)
    assert b"stale_request" in deliver()
    assert is_empty()
    assert say(graph, "new") == log_of(echo()) == ["new", "re new"]


def test_no_write_of_a_held_run_comes_back_after_a_delete_in_that_hold(remote, proxy):
    saver = ContinuitySaver(backend=remote)
    with saver.hold("t"):
        proxy.on("/put", itertools.cycle([drop_reply, forward]))
        say(echo(saver), "secret")
        saver.delete_thread("t")
        copies = [each for each in proxy.requests if "/put" in each.line]
        assert {b"stale_request" in proxy.ask_upstream(each) for each in copies} == {True}
    assert is_empty()


def test_a_pruned_checkpoint_stays_pruned(remote, proxy):
    saver = ContinuitySaver(backend=remote)
    with delayed(proxy, "/put/") as deliver:
        first = put(on(checkpoint_ns=""), saver=saver, log=["secret"])
    put(first, saver=saver, log=[])
    SAVER.prune(["t"])
    before = stored_rows()
    assert b"stale_request" in deliver()
    assert stored_rows() == before
