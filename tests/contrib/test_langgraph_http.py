"""What is particular to a saver on a client. TURNS_EACH=100 runs the trials at full length."""

import itertools
import os
import pickle
from contextlib import closing
from functools import partial

import pytest
from rest_framework.test import APIClient

from continuity.contrib.langgraph import ContinuitySaver
from continuity.errors import Forbidden, TooLarge, Unavailable
from continuity.protocol.codec import MSGPACK, pack
from continuity.protocol.wire import PRIVATE
from examples.comparison import harness
from examples.comparison.workers import Worker
from tests.contrib.graphs import SAVER, echo, is_empty, log_of, on, put, say, stored_rows, values_at
from tests.contrib.remote import OverHttp
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.api import BASE
from tests.support.proxy import answer, drop_reply, forward
from tests.support.servers import api_url
from tests.support.stored import noise

pytestmark = pytest.mark.on_lowest


def test_both_backends_work_on_the_same_thread(remote_saver):
    with SAVER.hold("t"):
        say(echo(), "a")
    with remote_saver.hold("t"):
        assert say(echo(remote_saver), "b") == log_of(echo()) == ["a", "re a", "b", "re b"]


def test_a_caller_sees_and_changes_only_what_it_was_granted(connect, port_of):
    for name in ("mine", "readable", "secret"):
        put(on(name), metadata={"run_id": name})
    user = AccessGrantFactory(prefix="langgraph:mine", level="write").user
    AccessGrantFactory(user=user, prefix="langgraph:read", level="read")
    saver = ContinuitySaver(backend=connect(port_of("gunicorn"), TokenFactory(user=user).key))
    before = stored_rows()
    assert [each.metadata["run_id"] for each in saver.list(None)] == ["readable", "mine"]
    saver.delete_for_runs(["secret"])
    for call in (
        partial(saver.get_tuple, on("secret")),
        partial(saver.get_delta_channel_history, config=on("secret"), channels=["x"]),
        lambda: list(saver.list(on("secret"))),
        lambda: list(saver.list(None, before=on("secret", checkpoint_id="1"))),
        partial(put, on("readable"), saver=saver),
        partial(saver.put_writes, on("readable", checkpoint_id="1"), [("x", 1)], "task"),
        partial(saver.copy_thread, "secret", "mine too"),
        partial(saver.copy_thread, "mine", "readable too"),
        partial(saver.delete_thread, "readable"),
        partial(saver.delete_for_runs, ["readable"]),
    ):
        with pytest.raises(Forbidden):
            call()
    assert stored_rows() == before
    saver.copy_thread("readable", "mine too")
    assert saver.get_tuple(on("mine too"))


def test_the_server_stores_and_returns_a_pickle_without_loading_it(connect, port_of, tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    class Trap:
        def dumps_typed(self, value):
            return "pickle", pickle.dumps(Touching())

        def loads_typed(self, value):
            return {"got": value}

    saver = ContinuitySaver(backend=connect(port_of("gunicorn")), serde=Trap())
    saver.put_writes(put(saver=saver, x=1), [("x", 1)], "task")
    saver.copy_thread("t", "copy")
    saver.prune(["copy"])
    (found,) = saver.list(on("copy"), filter={"got": Trap().dumps_typed(None)})
    assert found.pending_writes[0][2] == {"got": Trap().dumps_typed(None)}
    assert list(tmp_path.iterdir()) == []


def test_a_run_whose_replies_are_lost_is_stored_once(connect, proxy):
    saver = ContinuitySaver(backend=connect(proxy.port))
    for route in ("load", "put", "put-writes"):
        proxy.on(f"langgraph/.*/{route}/", itertools.chain([drop_reply], itertools.repeat(forward)))
    with saver.hold("t"):
        say(echo(saver), "a")
    assert (log_of(echo()), len(list(SAVER.list(on())))) == (["a", "re a"], 3)


def test_a_call_that_is_not_idempotent_is_not_sent_again(connect, proxy):
    saver, at = ContinuitySaver(backend=connect(proxy.port)), put()
    proxy.on("langgraph/", itertools.repeat(drop_reply))
    for call in (
        partial(saver.put_writes, at, [("__resume__", 1)], "task"),
        partial(saver.copy_thread, "t", "copy"),
        partial(saver.delete_thread, "t"),
    ):
        with pytest.raises(Unavailable) as raised:
            call()
        assert raised.value.outcome_unknown
    assert proxy.count("langgraph/") == 3


def test_a_foreign_reply_is_not_taken_for_an_empty_thread(connect, proxy):
    proxy.on("langgraph/", [answer(200)])
    with pytest.raises(Unavailable, match="not Continuity's"):
        ContinuitySaver(backend=connect(proxy.port, retries=0)).get_tuple(on())


def test_unchanged_values_are_sent_only_if_the_server_lacks_them(connect, proxy):
    saver = ContinuitySaver(backend=connect(proxy.port))
    checkpoint = saver.get(first := put(x=noise(9000)))
    for parent, sizes in ((first, [False]), (on(checkpoint_id="gone"), [False, True])):
        proxy.requests.clear()
        at = saver.put(parent, checkpoint | {"id": f"child {len(sizes)}"}, {}, {})
        assert [len(each.body) > 9000 for each in proxy.requests] == sizes
        assert values_at(at) == {"x": noise(9000)}


WRITE = {"number": 0, "channel": "x", "value": ("bytes", b"abc")}
TASK = {"namespace": "", "checkpoint_id": "1", "id": "task", "path": "", "writes": [WRITE]}


def put_writes_body(task=TASK, fencing_token=None):
    return pack({"fencing_token": fencing_token, "task": task})


GOOD = put_writes_body()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (pack([]), "body"),
        (b"\xc1", "body"),
        (GOOD + b"d", "body"),
        (GOOD[:-1], "body"),
        (put_writes_body(TASK | {"writes": [WRITE | {"value": [b"abc"]}]}), "value"),
        (GOOD, "identity"),
        (put_writes_body(fencing_token=True), "fencing_token"),
        (put_writes_body(TASK | {"checkpoint_id": "\0"}), "checkpoint_id"),
        (put_writes_body(TASK | {"writes": [WRITE | {"number": 2**31}]}), "number"),
        (put_writes_body({name: TASK[name] for name in TASK if name != "path"}), "path"),
    ],
)
def test_a_bad_body_is_refused_by_its_field(api_token, body, field):
    def post(body, identity="langgraph:t"):
        return APIClient(headers={"Authorization": f"Token {api_token}"}).post(
            f"{BASE}{PRIVATE}langgraph/{identity}/put-writes/", body, content_type=MSGPACK
        )

    reply = post(body, "a%20b") if field == "identity" else post(body)
    assert (reply.status_code, list(reply.json()["fields"]), is_empty()) == (400, [field], True)
    assert (post(GOOD).status_code, is_empty()) == (204, False)


def test_a_body_past_the_limit_is_refused_unread(api_token):
    reply = APIClient(headers={"Authorization": f"Token {api_token}"}).post(
        f"{BASE}{PRIVATE}langgraph/t/put/", b"{}", content_type="a/b", CONTENT_LENGTH=str(2**30)
    )
    assert reply.json()["code"] == TooLarge.code


def test_two_processes_lose_no_turn_and_a_frozen_one_changes_nothing(
    port_of, api_token, tmp_path, monkeypatch
):
    monkeypatch.setattr(harness, "TURNS_EACH", int(os.environ.get("TURNS_EACH", "10")))
    ours = OverHttp(tmp_path / "unused", api_url(port_of("gunicorn")), api_token)
    with closing(Worker("A", int)) as a, closing(Worker("B", int)) as b:
        assert a.wait() == b.wait() == []
        raced, frozen = harness.race(ours, a, b), harness.freeze(ours, a, b)
    assert harness.keeps_the_promise(raced, frozen)
    assert (raced.refusals, frozen.refusals) == (0, ["StaleFencingToken"])
