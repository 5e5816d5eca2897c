"""Whatever the store takes gets through nginx and gunicorn."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest

from continuity.client import handlers
from continuity.conf import config
from continuity.inbox import Inbox
from continuity.protocol.wire import PRIVATE
from continuity.types import Record
from tests.support.concurrency import LONGEST_WAIT

pytestmark = pytest.mark.slow

# Percent-encoding makes three characters of each byte. Keys have 255 bytes, names 255 characters.
PREFIX = "😀" * 63
KEYS = [PREFIX + each for each in "一二"]
NAME = "😀" * 255


@pytest.fixture
def client(connect, nginx, app_port):
    return connect(nginx(app_port, app_port), retries=0, read_timeout=4 * LONGEST_WAIT)


def test_the_longest_ids_fit_in_a_turns_requests(client):
    inbox, (identity, message_id) = Inbox(client), KEYS

    @inbox.handler(PREFIX)
    def handle(turn):
        turn.save(turn.step(NAME, lambda key, argument: "paid", 1).encode())
        assert turn.take_more() == []

    inbox.send(identity, b"pay", message_id=message_id)
    assert inbox.drain(identity) == 1
    assert inbox.get(identity, message_id).error is None
    assert client.load_current(identity).data == b"paid"
    assert not inbox.retry(identity, message_id)
    assert not inbox.cancel(identity, message_id)


def test_the_longest_ids_fit_in_the_requests_for_state_and_for_lists(client, monkeypatch):
    monkeypatch.setattr(handlers, "PAGE_SIZE", 1)
    inbox, position = Inbox(client), {"generation": 0, "checkpoint_version": 1, "fencing_token": 1}
    client.acquire_leases(KEYS, NAME)
    for key in KEYS:
        client.upsert_continuity_record(Record(key, key, key, 0, 0), fencing_token=1)
        saved = client.save_session_snapshot(key, key, b"state", **position)
        inbox.send(KEYS[0], b"hello", message_id=key)
    assert client.load_session_snapshot(key).data == b"state"
    assert len(list(client.list_leases(prefix=PREFIX, holder=NAME, live=True))) == 2
    assert len(list(client.list_records(prefix=PREFIX))) == 2
    assert len(list(client.list_snapshots(identity=key, session_id=key))) == 1
    assert len(list(client.list_history(key))) == 1
    assert list(client.list_events(identity=key, kind=key)) == []
    assert len(list(inbox.list_messages(prefix=PREFIX, identity=KEYS[0], state="waiting"))) == 2
    assert client.delete_session_snapshot_if_current_revision(key, saved.revision, fencing_token=1)


def test_a_turn_commits_the_largest_state(client, store):
    inbox, state = Inbox(client), bytes(config().max_snapshot_bytes)

    @inbox.handler("a", ttl=3600)
    def handle(turn):
        turn.save(state)
        return bytes(config().max_message_bytes)

    inbox.send("a", b"grow", message_id="m")
    inbox.drain("a")
    assert inbox.get("a", "m").error is None
    assert [each.size for each in store.list_snapshots()] == [len(state)]


def test_nginx_takes_the_largest_body_of_any_route_and_little_more(nginx, app_port, api_token):
    def limit_of(route):
        with closing(HTTPConnection("127.0.0.1", app_port, LONGEST_WAIT)) as server:
            headers = {"Authorization": f"Token {api_token}", "Content-Length": str(2**40)}
            server.request("POST", f"/api/continuity/v1/{PRIVATE}{route}/", headers=headers)
            return json.load(server.getresponse())["limit"]

    def first_status(size):
        with socket.create_connection(("127.0.0.1", port), LONGEST_WAIT) as proxy:
            head = f"POST / HTTP/1.1\nHost: a\nContent-Length: {size}\nExpect: 100-continue\n\n"
            proxy.sendall(head.replace("\n", "\r\n").encode())
            return int(proxy.recv(100).split()[1])

    port, step = nginx(app_port, app_port), config().largest_journal + config().max_message_bytes
    largest = max(step, limit_of("turns/a/m/end"), limit_of("langgraph/a/copy-in"))
    assert [first_status(largest), first_status(largest + 2**20)] == [100, 413]
