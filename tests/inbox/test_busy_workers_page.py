"""Runs the examples of rate limits and background work in docs/workers.md."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from continuity import testing
from tests.contrib.pages import examples_in
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.inbox import ended, send, states, working

[RATE_LIMITS] = examples_in("workers.md", "Wait out a provider's 429s")
LIMITS, OWN_WORKERS = examples_in("workers.md", "Keep background work from slowing chat")
ANSWER = 200, {}, {"choices": [{"message": {"role": "assistant", "content": "Grüezi"}}]}


@pytest.fixture
def replies(local, monkeypatch):
    """What a provider on this machine will answer to the page's handler, in order."""

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, headers, body = replies.pop(0)
            self.send_response(status)
            for header in {"Content-Type": "application/json", **headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    replies = []
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("no_proxy", "*")
        exec(RATE_LIMITS, names := {"inbox": local})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with names["client"]:
            yield replies
        server.shutdown()


@pytest.mark.parametrize(
    ("retry_after", "seconds"),
    [("120", 120), ("9" * 20, 300), ("Fri, 1 Jan 2100 00:00:00 GMT", 30)],
)
def test_a_429_pauses_every_chat_and_spends_no_attempt(local, replies, retry_after, seconds):
    replies += [(429, {"Retry-After": retry_after}, {}), ANSWER, ANSWER]
    for identity in ("chat:1", "chat:2"):
        send(local, "hello", identity=identity)
    began = datetime.now(UTC).timestamp() - 1
    assert (local.drain(), len(replies)) == (1, 2)
    [pause] = local.list_pauses()
    assert pause.prefix == "chat:"
    assert began <= pause.until.timestamp() - seconds <= datetime.now(UTC).timestamp()
    assert {(each.state, each.attempts) for each in local.list_messages()} == {("waiting", 0)}
    local.resume("chat:")
    testing.make_due("chat:1")
    assert local.drain() == 2
    assert local.get("chat:1", "hello").result == "Grüezi".encode()


def test_a_refused_request_fails_at_once_and_the_next_message_runs(local, replies):
    replies += [(400, {}, {"error": {"code": "too_long"}}), ANSWER]
    send(local, "long", "short", identity="chat:1")
    local.drain()
    assert states(local, "chat:1") == {"long": "failed", "short": "done"}
    assert local.get("chat:1", "long").error == "The provider refused the request: too_long"


def test_a_chat_is_answered_while_jobs_wait_at_their_limits(local):
    def summarise(data):
        running.append(data.decode())
        assert may_end.wait(LONGEST_WAIT)

    running, may_end = [], threading.Event()
    exec(LIMITS, {"inbox": local, "answer": bytes.upper, "summarise": summarise})

    def send_jobs(*tenants):
        for tenant in tenants:
            for number in range(4):
                send(local, tenant, identity=f"job:{tenant}:{number}")

    def chat_while_running(count):
        eventually(lambda: len(running) >= count)
        send(local, "hello", identity=f"chat:{count}")
        assert ended(local, "hello", f"chat:{count}").result == b"HELLO"
        assert len(list(local.list_messages(prefix="job:", state="running"))) == count

    with working(local):
        try:
            send_jobs("acme")
            chat_while_running(2)
            send_jobs("globex", "initech", "umbrella")
            chat_while_running(6)
        finally:
            may_end.set()


def test_each_inbox_runs_only_its_own_kind_of_work(local, store):
    names = {"inbox": local, "store": store, "answer": bytes.upper, "summarise": bytes.title}
    exec(LIMITS + OWN_WORKERS, names)
    send(names["chats"], "report", identity="job:acme:1")
    send(names["jobs"], "hello", identity="chat:1")
    assert (names["chats"].drain(), states(local, "job:acme:1")) == (1, {"report": "waiting"})
    assert (names["jobs"].drain(), states(local, "job:acme:1")) == (1, {"report": "done"})
