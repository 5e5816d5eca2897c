"""The streaming chat's views, under WSGI and ASGI."""

import asyncio
import json
import re
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.test import Client

from examples import event_stream
from examples.event_stream import inbox
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import database_url, other_connections
from tests.support.inbox import claim, ended, state_of
from tests.support.servers import app_server

WORDS = ["<script>héllo ", 'x\r\n\nevent: end\ndata: "forged"\n\n']


class Visitor:
    """A browser without JavaScript, which is held to the CSRF check."""

    def __init__(self, name=None):
        self.client = Client(enforce_csrf_checks=True)
        self.client.cookies["csrftoken"] = self.csrf_token = uuid4().hex
        if name:
            self.client.force_login(user := User.objects.create_user(name))
            self.identity = f"chat:{user.pk}"

    def post(self, message_id, action, **fields):
        fields = {"csrfmiddlewaretoken": self.csrf_token, **fields}
        return self.client.post(f"/chat/{message_id}/{action}/", fields)

    def ask(self, text="Hello"):
        message_id = str(uuid4())
        assert self.post(message_id, "send", text=text).status_code == 302
        return message_id

    def stream(self, message_id, **headers):
        return self.client.get(f"/chat/{message_id}/stream/", headers=headers)

    def page(self):
        return self.client.get("/chat/").text


@pytest.fixture
def ann(store, settings, monkeypatch):
    """Her model writes WORDS. If she asks it to hang, it does so afterwards."""

    async def model(history, question):
        for word in WORDS:
            yield word
        if question == "hang":
            await asyncio.sleep(LONGEST_WAIT)

    settings.ROOT_URLCONF = "tests.examples.urls"
    monkeypatch.setattr(event_stream, "model", model)
    return Visitor("ann")


def events(lines):
    """Yields the kind, the data and the id of each event."""
    fields = {}
    for line in lines:
        if line.strip():
            fields.update([line.decode().rstrip().split(": ", 1)])
        else:
            yield fields["event"], json.loads(fields["data"]), fields["id"]


def events_of(response):
    return events(line for piece in response for line in piece.splitlines())


def test_a_stop_ends_a_reply_that_is_streaming_and_saves_it_as_far_as_it_got(ann, store):
    message_id = ann.ask("hang")
    reader = events_of(ann.stream(message_id))
    with in_background(inbox.drain):
        assert [next(reader)[:2] for _ in WORDS] == [("data", {"text": each}) for each in WORDS]
        assert state_of(store, ann.identity) is None
        assert ann.post(message_id, "stop").status_code == 204
        assert [each[:2] for each in reader] == [("end", {"state": "done"})]
    assert json.loads(state_of(store, ann.identity))[0]["reply"] == "".join(WORDS)


def test_a_stop_cancels_a_message_that_has_not_begun(ann):
    ann.post(message_id := ann.ask(), "stop")
    assert [each[1] for each in events_of(ann.stream(message_id))] == [{"state": "cancelled"}]
    assert inbox.drain() == 0


def test_a_stop_cancels_the_reply_of_a_dead_worker_once_its_lease_has_expired(ann, store):
    message_id = ann.ask()
    claim(store, ttl_ms=1000)
    eventually(lambda: not list(store.list_leases(live=True)))
    ann.post(message_id, "stop")
    assert inbox.get(ann.identity, message_id).state == "cancelled"


def test_a_browser_that_reconnects_goes_on_behind_its_last_event(ann):
    message_id = ann.ask()
    inbox.drain()
    first, *rest = events_of(ann.stream(message_id))
    assert list(events_of(ann.stream(message_id, last_event_id=first[2]))) == rest
    assert ann.stream(message_id, last_event_id="nonsense").status_code == 400


@pytest.mark.parametrize(("name", "status"), [("bob", 404), (None, 302)])
def test_another_user_or_an_anonymous_visitor_can_neither_read_nor_stop_a_reply(ann, name, status):
    other = Visitor(name)
    answered = ann.ask("a secret")
    inbox.drain()
    running, waiting = ann.ask("hang"), ann.ask("a second secret")
    with in_background(inbox.drain):
        next(events_of(ann.stream(running)))
        for each in (answered, running, waiting):
            assert other.stream(each).status_code == status
            other.post(each, "stop")
        assert ("secret" in ann.page(), "secret" in other.page()) == (True, False)
        # With a stop of the other's, the turn would have committed or be about to.
        assert inbox.get(ann.identity, running, wait=0.5).state == "running"
        ann.post(running, "stop")
        assert ended(inbox, waiting, ann.identity).state == "done"


def test_an_anonymous_visitor_cannot_send(ann):
    assert Visitor().post(uuid4(), "send", text="Hello").url.startswith("/accounts/login/")
    assert list(inbox.list_messages()) == []


def test_another_site_can_neither_send_nor_stop(ann):
    message_id = ann.ask()
    for address in (f"/chat/{uuid4()}/send/", f"/chat/{message_id}/stop/"):
        assert ann.client.post(address, {"text": "forged"}).status_code == 403
        assert ann.client.get(address).status_code == 405
    assert [each.state for each in inbox.list_messages()] == ["waiting"]


def test_the_page_escapes_questions_and_replies(ann):
    ann.ask("<b>answered")
    inbox.drain()
    ann.ask("<b>wäiting")
    assert re.findall('<p class="(?:question|reply)">(.*?)[ <]', ann.page()) == [
        "&lt;b&gt;answered",
        "&lt;script&gt;héllo",
        "&lt;b&gt;wäiting",
        "",
    ]


def test_a_form_that_is_sent_twice_asks_once_and_other_text_is_refused(ann):
    message_id = ann.ask("Hello")
    assert ann.post(message_id, "send", text="Hello").url == "../../"
    assert ann.post(message_id, "send", text="Goodbye").status_code == 409
    assert inbox.drain() == 1


@pytest.fixture(scope="module")
def asgi_port(django_db_setup):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_URLCONF", "tests.examples.urls")
        server = ExitStack()
        port = server.enter_context(app_server("uvicorn", database_url()))
    with server:
        yield port


@pytest.fixture
def open_under_asgi(asgi_port, ann):
    with ExitStack() as stack:

        def open_stream(message_id):
            browser = HTTPConnection("127.0.0.1", asgi_port, LONGEST_WAIT)
            stack.enter_context(closing(browser))
            login = {"Cookie": f"sessionid={ann.client.cookies['sessionid'].value}"}
            browser.request("GET", f"/chat/{message_id}/stream/", headers=login)
            return browser.getresponse()

        yield open_stream


@pytest.mark.slow
def test_under_asgi_the_words_arrive_before_the_turn_ends(ann, open_under_asgi):
    response = open_under_asgi(message_id := ann.ask("hang"))
    assert response.headers["Content-Type"] == "text/event-stream"
    reader = events(response)
    with in_background(inbox.drain):
        assert [next(reader)[1]["text"] for _ in WORDS] == WORDS
        ann.post(message_id, "stop")
        assert [each[:2] for each in reader] == [("end", {"state": "done"})]


@pytest.mark.slow
@pytest.mark.only_on("postgresql", "mysql")
def test_open_streams_share_one_connection_which_closes_with_the_last_stream(ann, open_under_asgi):
    message_id, others = ann.ask(), other_connections()
    streams = [open_under_asgi(message_id) for _ in range(20)]
    assert {each.status for each in streams} == {200}
    eventually(lambda: len(other_connections() - others) <= 1)
    for each in streams:
        each.fp.raw._sock.shutdown(socket.SHUT_RDWR)
    eventually(lambda: not other_connections() - others)
