"""The inbox's routes: lost replies, access, and what other languages send."""

from base64 import b64encode
from itertools import repeat

import pytest
import urllib3

from continuity.errors import Forbidden, Unavailable
from continuity.inbox import Inbox
from continuity.protocol.codec import pack
from continuity.protocol.wire import PRIVATE
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support import proxy as faults
from tests.support.api import Caller, end_of_turn, error_of, result_of
from tests.support.calls import nothing_changes
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import database_url
from tests.support.inbox import append, claim, ended, fail, send, state_of, states, working
from tests.support.servers import api_url, app_server
from tests.support.stored import damage, long_conversation
from tests.support.waiting import somebody_is_waiting


@pytest.fixture
def api(store):
    return Caller(AccessGrantFactory(level="write").user)


def test_a_retry_after_a_lost_reply_changes_nothing_twice(remote, proxy, store):
    @remote.handler("a")
    def handle(turn):
        taken = [each.data for each in turn.take_more(1)]
        turn.send("b", b"once")
        turn.save(b"%d %r" % (turn.step("pay", lambda key: calls.append(key) or 7), taken))

    calls = []
    routes = ["PUT .*inbox", "DELETE", "claim", "more", "begin-step", "record-step", "/end/"]
    for route in routes:
        proxy.on(route, [faults.drop_reply])
    remote.send("a", b"1")
    send(remote, "2", "3")
    assert (remote.cancel("a", "3"), remote.drain()) == (True, 1)
    assert [each.attempts for each in remote.list_messages(identity="a")] == [1, 1, 0]
    assert (state_of(store), len(calls), len(states(remote, "b"))) == (b"7 [b'2']", 1, 1)
    assert min(map(proxy.count, routes)) >= 2


def test_a_worker_retries_a_claim_whose_outcome_is_unknown(connect, proxy):
    inbox = Inbox(connect(proxy.port, retries=0))
    inbox.handler("", ttl=3600)(append)
    proxy.on("claim", [faults.drop_reply] * 2)
    send(inbox, "m")
    with working(inbox):
        assert ended(inbox, "m").attempts == 1


@pytest.mark.parametrize("fault", [faults.drop_reply, faults.drop_request])
def test_a_commit_whose_outcome_stays_unknown_counts_once(connect, proxy, local, store, fault):
    inbox = Inbox(connect(proxy.port, retries=0))
    inbox.handler("", ttl=1)(append)
    local.handler("")(append)
    proxy.on("/end/", repeat(fault))
    send(local, "m")
    proxy.on("claim", [faults.forward, faults.drop_request])
    with pytest.raises(Unavailable):
        inbox.drain()
    eventually(lambda: local.drain() or states(local) == {"m": "done"})
    late = next(each for each in proxy.requests if "/end/" in each.line)
    assert proxy.ask_upstream(late).split()[1] == (b"200" if fault is faults.drop_reply else b"409")
    assert state_of(store) == b"m"


@pytest.mark.parametrize("is_damaged_meanwhile", [False, True])
def test_a_commit_uploads_a_delta_or_else_the_whole_snapshot(
    remote, proxy, store, is_damaged_meanwhile
):
    @remote.handler("a")
    def handle(turn):
        assert turn.load() == long_conversation(1)
        if is_damaged_meanwhile:
            damage()
        turn.send("b", b"once")
        turn.save(long_conversation(2))

    with store.hold("a") as agent:
        agent.save(long_conversation(1))
    send(remote, "m")
    assert remote.drain() == 1
    change, *whole = (len(each.body) for each in proxy.requests if "/end/" in each.line)
    assert (change < 1000, len(whole)) == (True, is_damaged_meanwhile)
    assert (state_of(store), len(states(remote, "b"))) == (long_conversation(2), 1)


def test_retrying_a_failed_message_is_not_sent_twice(remote, proxy):
    remote.handler("", attempts=1)(fail)
    send(remote, "m")
    remote.drain()
    proxy.on("retry", [faults.drop_reply])
    with pytest.raises(Unavailable) as unknown:
        remote.retry("a", "m")
    assert (unknown.value.outcome_unknown, proxy.count("retry")) == (True, 1)


def test_a_worker_is_handed_and_may_send_only_what_it_may_write(connect, port_of, local):
    def handle(turn):
        turn.send(turn.message.data.decode(), b"")

    user = TokenFactory().user
    AccessGrantFactory(user=user, prefix="s:mine", level="write")
    AccessGrantFactory(user=user, prefix="s:", level="read")
    client = connect(port_of("gunicorn"), user.auth_token.key)
    inbox, outsider = Inbox(client), Inbox(client)
    inbox.handler("s:", attempts=1)(handle)
    outsider.handler("s:theirs")(handle)
    local.send("s:theirs", b"", message_id="m")
    with working(inbox):
        eventually(lambda: somebody_is_waiting(client))
        local.send("s:mine", b"s:theirs", message_id="m")
        assert "no send access to 's:theirs'" in ended(local, "m", "s:mine").error
    assert states(inbox, "s:theirs") == {"m": "waiting"}
    for call in (lambda: inbox.drain("s:theirs"), outsider.run):
        with pytest.raises(Forbidden):
            call()


def test_steps_timers_and_commits_work_under_asgi(connect, port_of, store):
    inbox = Inbox(connect(port_of("uvicorn")))

    @inbox.handler("")
    def handle(turn):
        if turn.step("is first", lambda key: turn.load() is None):
            turn.send("a", b"t", message_id="t", delay=0.2)
        return append(turn)

    with working(inbox):
        send(inbox, "1")
        assert [ended(inbox, each).result for each in "1t"] == [b"1", b"T"]
    assert state_of(store) == b"1t"


CLAIM, COMMIT_ROUTE = f"{PRIVATE}turns/claim/", f"{PRIVATE}turns/a/m/end/"
COMMIT = end_of_turn()
CALLS = {
    "get": ("read", "GET", "inbox/a/m/"),
    "stream": ("read", "GET", "inbox/a/m/stream/"),
    "read a stream": ("read", "POST", f"{PRIVATE}streams/a/m/read/"),
    "send": ("write", "PUT", "inbox/a/m/"),
    "cancel": ("write", "DELETE", "inbox/a/m/"),
    "retry": ("write", "POST", "inbox/a/m/retry/"),
    "begin a step": ("write", "POST", f"{PRIVATE}turns/a/m/begin-step/"),
    "record a step": ("write", "POST", f"{PRIVATE}turns/a/m/record-step/"),
    "take more": ("write", "POST", f"{PRIVATE}turns/a/m/more/"),
    "end a group": ("write", "POST", f"{PRIVATE}turns/end/"),
    "end": ("write", "POST", f"{PRIVATE}turns/a/m/end/"),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_route_needs_its_level(local, store, name):
    def status(prefix, level):
        caller = Caller(AccessGrantFactory(prefix=prefix, level=level).user)
        return caller.send(method, route, body).status_code

    needed, method, route = CALLS[name]
    fields = {"step": "n", "result": b"1", "call": 1, "limit": 1}
    body = pack(COMMIT | fields | {"turns": [COMMIT | {"identity": "a", "message_id": "m"}]})
    local.send("a", body, message_id="m")
    claim(store)
    assert status("b", "operate") == 403
    assert needed == "read" or status("a", "read") == 403
    assert status("a", needed) in (200, 204)


def test_a_commit_cannot_save_the_state_of_another_identity(api, local, store):
    send(local, "m")
    claim(store)
    at = {"identity": "b", "session_id": "s", "generation": 0, "checkpoint_version": 1}
    commit = end_of_turn(save={"at": at, "data": b"forged", "fencing_token": 1})
    with nothing_changes():
        assert error_of(api.private("turns/a/m/end/", **commit)) == (403, "forbidden")
        group = [commit | {"identity": "a", "message_id": "m"}]
        assert error_of(api.private("turns/end/", turns=group)) == (403, "forbidden")


def test_a_send_in_a_commit_cannot_claim_to_have_a_new_id(api, local, store):
    send(local, "m")
    local.send("b", b"first", message_id="m")
    claim(store, prefix="a")
    again = {"identity": "b", "message_id": "m", "data": b"first", "has_new_id": True}
    outbox = [{"kind": "send", **again}]
    assert api.private("turns/a/m/end/", **end_of_turn(outbox=outbox)).status_code == 200
    assert states(local, "b") == {"m": "waiting"}


def test_a_list_and_a_retried_claim_show_nothing_beyond_the_callers_grants(local, store):
    for identity in ("a", "b"):
        send(local, "m", identity=identity)
    claim(store, "known", prefix="a")
    caller = Caller(AccessGrantFactory(prefix="b", level="write").user)
    assert [each["identity"] for each in caller.get("inbox/").json()["results"]] == ["b"]
    asked = {"holder": "known", "handlers": [{"prefix": "", "attempts": 1}], "limit": 9}
    turns = result_of(caller.private("turns/claim/", **asked))["turns"]
    assert [each["grant"]["identity"] for each in turns] == ["b"]
    result = result_of(caller.poll(message_end=["a/x", "b/x"], work=["a"]))
    assert result["states"] == ["forbidden", "ended", "forbidden"]


@pytest.mark.slow
def test_a_get_with_wait_ms_answers_when_the_message_has_ended(local, api_token):
    def get():
        url = f"{api_url(port)}v1/inbox/a/m/?wait_ms=25000"
        headers = {"Authorization": f"Token {api_token}"}
        return urllib3.request("GET", url, headers=headers, timeout=LONGEST_WAIT).json()

    local.handler("")(append)
    # On the shared server, an earlier test's worker may still occupy the only long poll.
    with app_server("gunicorn", database_url()) as port:
        send(local, "m", delay=1)
        with in_background(get) as reply:
            eventually(local.drain)
    assert (reply.result()["state"], reply.result()["result"]) == ("done", b64encode(b"M").decode())


@pytest.mark.parametrize(
    ("method", "route", "query", "body", "field"),
    [
        ("PUT", "inbox/a%20b/m/", {}, b"", "identity"),
        ("PUT", "inbox/a/m/", {"delay_ms": "-1"}, b"", "delay_ms"),
        ("GET", "inbox/a/m/", {"wait_ms": "25001"}, b"", "wait_ms"),
        ("GET", "inbox/", {"state": "lost"}, b"", "state"),
        ("GET", "inbox/", {"cursor": "cD1h"}, b"", "cursor"),
        ("POST", CLAIM, {}, pack({"holder": "h", "limit": 1, "handlers": [7]}), "handlers"),
        ("POST", COMMIT_ROUTE, {}, pack([]), "body"),
        ("POST", COMMIT_ROUTE, {}, pack(COMMIT) + b"more", "body"),
        ("POST", COMMIT_ROUTE, {}, pack(end_of_turn(result=b"12"))[:-1], "body"),
        ("POST", COMMIT_ROUTE, {}, pack(end_of_turn(result="text")), "result"),
        ("POST", COMMIT_ROUTE, {}, pack(end_of_turn(outbox=[{}])), "outbox"),
        ("POST", COMMIT_ROUTE, {}, pack(end_of_turn(kind="lost")), "outcome"),
    ],
)
def test_bad_input_names_its_field(api, method, route, query, body, field):
    assert error_of(api.send(method, route, body, query=query)) == (400, "invalid_request", field)
