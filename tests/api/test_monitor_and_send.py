"""The two access levels that read no conversation."""

import pytest

from continuity.errors import Forbidden, MessageConflict
from continuity.inbox import Inbox
from continuity.models import AccessGrant
from tests.factories import AccessGrantFactory, TokenFactory, UserFactory
from tests.support.api import Caller, error_of, result_of
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import delete_all_rows
from tests.support.inbox import append, fail, send, states
from tests.support.stored import run
from tests.support.waiting import somebody_is_waiting

pytestmark = pytest.mark.by_database

FORBIDDEN = (403, "forbidden")
LISTS = ["records/", "leases/", "snapshots/", "events/", "inbox/", "schedules/", "fencing/"]


@pytest.fixture
def local(store):
    return Inbox(store)


@pytest.fixture
def client_of(connect, port_of):
    """client_of(a="send") is the client of a new user, with that level on the prefix "a"."""

    def client_of(user=None, **levels):
        user = user or UserFactory()
        for prefix, level in levels.items():
            AccessGrantFactory(user=user, prefix=prefix, level=level)
        return connect(port_of("gunicorn"), TokenFactory(user=user).key)

    return client_of


def caller(level, prefix=""):
    return Caller(AccessGrantFactory(prefix=prefix, level=level).user)


def test_a_monitor_gets_the_stats_of_its_prefix_and_the_metrics_of_an_empty_one(local):
    send(local, "m")
    send(local, "m", identity="b")
    assert caller("monitor", "a").get("stats/").json()["due_messages"] == 1
    assert error_of(caller("monitor", "a").get("metrics/")) == FORBIDDEN
    assert b"continuity_due_messages 2.0" in caller("monitor").get("metrics/").content
    for route in ("stats/", "metrics/"):
        assert caller("read").get(route).status_code == 200
        assert error_of(caller("send").get(route)) == FORBIDDEN


@pytest.mark.parametrize("level", ["monitor", "send"])
def test_monitor_and_send_cannot_list_watch_or_claim(local, level):
    send(local, "m", name="n")
    api = caller(level)
    replies = [
        *map(api.get, [*LISTS, "inbox/a/m/", "inbox/a/m/stream/"]),
        api.delete("inbox/a/m/"),
        api.delete("named/a/n/"),
        api.send("PUT", "inbox/a/new/", query={"name": "n"}),
        api.post("inbox/a/m/retry/"),
        api.post("inbox/a/m/interrupt/"),
        api.poll(version=["a"], work=[""]),
        api.private("turns/claim/", holder="me", limit=1, handlers=[{"prefix": "", "attempts": 1}]),
    ]
    assert [error_of(reply) for reply in replies] == [FORBIDDEN] * len(replies)
    assert states(local) == {"m": "waiting"}


def test_only_send_and_above_may_send_and_only_under_the_prefix(store):
    for api in (caller("monitor"), caller("read"), caller("send", "b")):
        assert error_of(api.send("PUT", "inbox/a/m/", b"hi")) == FORBIDDEN
        assert error_of(api.delete("named/a/n/")) == FORBIDDEN


def test_a_sender_replaces_and_cancels_its_own_named_message(local):
    api = caller("send")
    for message_id in ("first", "second"):
        api.send("PUT", f"inbox/a/{message_id}/", query={"name": "n"})
    assert states(local) == {"first": "cancelled", "second": "waiting"}
    assert error_of(caller("send").delete("named/a/n/")) == FORBIDDEN
    assert api.delete("named/a/n/").json() == {"cancelled": True}


def test_a_sender_retries_waits_for_and_cancels_its_own_messages(client_of, local):
    own = Inbox(client_of(a="send"))
    assert send(own, "m") == send(own, "m")
    send(own, "later", delay=3600)
    assert (own.cancel("a", "later"), own.cancel("a", "none"), own.get("a", "none")) == (
        True,
        False,
        None,
    )
    local.handler("a")(append)
    local.drain()
    assert own.get("a", "m", wait=LONGEST_WAIT).result == send(own, "m")[0].result == b"M"


def test_a_senders_wait_is_woken_by_the_end_of_its_message(store, local, configure):
    def handle_once_waited_for():
        eventually(lambda: somebody_is_waiting(store))
        local.drain()

    configure(MAX_LONG_POLLS=1)
    api = caller("send")
    api.send("PUT", "inbox/a/m/", b"hi")
    local.handler("a")(append)
    with in_background(handle_once_waited_for):
        result = result_of(api.poll(message_end=["a/m"], wait_ms=25_000))
    assert result["states"] == ["ended"]


def test_a_senders_poll_tells_nothing_but_the_end_of_its_own_messages(local):
    api = caller("send")
    api.send("PUT", "inbox/a/own/", b"hi")
    send(local, "other")
    local.handler("a")(append)
    local.drain()
    result = api.poll(message_end=["a/own", "a/other"], version=["a"], queue=["a/me"])
    assert result_of(result)["states"] == ["ended", "forbidden", "forbidden", "forbidden"]


@pytest.mark.parametrize("sent_by", ["another user", "a process"])
def test_a_sender_can_neither_read_nor_cancel_another_users_message(client_of, local, sent_by):
    own = Inbox(client_of(a="send"))
    send(local if sent_by == "a process" else Inbox(client_of(a="send")), "m")
    for call in (own.get, own.cancel):
        with pytest.raises(Forbidden, match="did not send"):
            call("a", "m")
    for guess in (b"m", b"wrong"):
        with pytest.raises(MessageConflict, match="from another sender"):
            own.send("a", guess, message_id="m")
    assert states(local) == {"m": "waiting"}


def test_a_sender_cannot_cancel_another_users_message_through_the_turn_that_took_it(
    client_of, local
):
    send(own := Inbox(client_of(a="send")), "m")
    send(local, "taken")
    local.handler("a")(lambda turn: (turn.take_more(), fail(turn)))
    local.drain()
    with pytest.raises(Forbidden):
        own.cancel("a", "m")
    assert states(local) == {"m": "waiting", "taken": "waiting"}


@pytest.mark.parametrize("state", ["waiting", "done"])
def test_a_turn_with_send_on_its_target_replaces_only_its_own_message(client_of, local, state):
    worker = Inbox(client_of(a="write", b="send"))

    @worker.handler("a", attempts=1)
    def replace(turn):
        turn.cancel_message("b", turn.message.data.decode())
        turn.send("b", b"new", message_id=turn.message.data.decode())

    send(worker, "own", identity="b")
    send(local, "other", identity="b")
    if state == "done":
        local.handler("b")(append)
        local.drain()
    send(local, "own", "other")
    worker.drain()
    assert states(local) == {"own": "done", "other": "failed"}
    assert (worker.get("b", "own").data, local.get("b", "other").data) == (b"new", b"other")
    assert states(local, "b") == {"own": "waiting", "other": state}


def test_a_new_user_with_an_old_name_gets_none_of_the_old_users_messages(store):
    old = AccessGrantFactory(level="send").user
    Caller(old).send("PUT", "inbox/a/m/", b"hi")
    name, old.username = old.username, "renamed"
    old.save()
    new = AccessGrantFactory(level="send", user__username=name).user
    assert error_of(Caller(new).get("inbox/a/m/")) == FORBIDDEN


def test_a_message_stays_its_senders_through_an_export(store, tmp_path):
    user = AccessGrantFactory(level="send").user
    Caller(user).send("PUT", "inbox/a/m/", b"hi")
    run("export", tmp_path / "all")
    delete_all_rows()
    run("import", tmp_path / "all")
    user.save()
    AccessGrant.objects.create(user=user, level="send")
    assert Caller(user).get("inbox/a/m/").status_code == 200
    assert error_of(caller("send").get("inbox/a/m/")) == FORBIDDEN
