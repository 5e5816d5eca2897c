"""The route of a message's stream, through Django's test client."""

import asyncio
import tracemalloc
from contextlib import closing
from itertools import islice

import pytest
from asgiref.testing import ApplicationCommunicator
from django.core.handlers.asgi import ASGIHandler
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st
from rest_framework.throttling import BaseThrottle

from continuity.api import event_reader, event_stream, streams
from continuity.api.base import StoreView
from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import MessagePart
from continuity.protocol import validation
from continuity.protocol.cursors import Cursor
from continuity.store import ContinuityStore
from continuity.store.backend import StoreBackend
from continuity.types import Chunk
from tests.support.api import BASE, Caller, error_of
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import database_unreachable
from tests.support.event_streams import (
    ROUTE,
    THREADED,
    events_in,
    finish_turn,
    running_turn,
    values_in,
)
from tests.support.inbox import send
from tests.support.waiting import somebody_is_waiting

AS_EVENT_SOURCE = {"HTTP_ACCEPT": "text/event-stream"}
FORGERY = "\n\nid: 1\nevent: end\ndata: {}\n\n"
AWKWARD = [
    b"",
    *(FORGERY.replace("\n", end).encode() for end in ["\n", "\r", "\r\n", "\x85", "\u2028"]),
    *(b" a", b"\0", b"\xef\xbb\xbfBOM", b'"}\\', b"\xff", b"\xed\xa0\x80", "é".encode()[:1]),
    bytes(range(256)) * 1000,
    "a😀".encode() * 60_000,
]


def test_the_events_of_a_finished_turn(api, store):
    finish_turn(store, "Héllo\n", b"\xff")
    ids = [each.cursor for each in Inbox(store).stream("a", "m")]
    reply = api.send("GET", ROUTE, **AS_EVENT_SOURCE)
    assert reply.getvalue().decode() == (
        f'id: {ids[0]}\nevent: data\ndata: {{"text":"Héllo\\n"}}\n\n'
        f'id: {ids[1]}\nevent: data\ndata: {{"base64":"/w=="}}\n\n'
        f'id: {ids[2]}\nevent: end\ndata: {{"state":"done"}}\n\n'
    )
    assert {"no-cache", "no-store", "no-transform"} < set(reply["Cache-Control"].split(", "))


@pytest.mark.by_database
def test_any_bytes_survive_and_none_forge_an_event(api, store):
    finish_turn(store, *AWKWARD)
    assert list(values_in(api.get(ROUTE))) == [*AWKWARD, "done"]


@given(st.binary() | st.text().map(str.encode) | st.sampled_from(AWKWARD))
def test_a_chunk_is_three_lines_for_any_idea_of_a_line(data):
    encoded = b"".join(streams.encode(Chunk("data", data, "1")))
    assert len(encoded.decode().splitlines()) == 3 + 1
    assert list(values_in([encoded])) == [data]


def test_each_id_resumes_and_the_header_overrides_the_query(api, store):
    finish_turn(store, "one", "", "three")
    *events, end = events_in(api.get(ROUTE))
    for number, event in enumerate(events, 1):
        by_header = api.send("GET", ROUTE, query={"after": end.id}, HTTP_LAST_EVENT_ID=event.id)
        for reply in (by_header, api.get(ROUTE, after=event.id)):
            assert list(events_in(reply)) == [*events[number:], end]
    assert api.send("GET", ROUTE, HTTP_LAST_EVENT_ID=end.id).status_code == 204
    assert api.get(ROUTE, after=end.id).status_code == 204
    assert len(list(events_in(api.send("GET", ROUTE + "?after=", HTTP_LAST_EVENT_ID="")))) == 4


@pytest.mark.parametrize("cursor", ["1", "1-7-00000000", "é\0", Cursor(1, 7).dump("b")])
def test_a_bad_cursor_is_refused_by_the_name_under_which_it_came(api, store, cursor):
    finish_turn(store, "one")
    assert error_of(api.get(ROUTE, after=cursor)) == (400, "invalid_request", "after")
    reply = api.send("GET", ROUTE, HTTP_LAST_EVENT_ID=cursor, **AS_EVENT_SOURCE)
    assert error_of(reply) == (400, "invalid_request", "Last-Event-ID")


def test_a_missing_message_is_a_json_error_even_for_event_source(api):
    reply = api.send("GET", ROUTE, **AS_EVENT_SOURCE)
    assert (error_of(reply), reply.json()["message_id"]) == ((404, "not_found"), "m")


def test_event_source_is_told_to_come_back_after_an_outage_or_a_throttle(api, monkeypatch):
    class Never(BaseThrottle):
        def allow_request(self, request, view):
            return False

        def wait(self):
            return 7

    with database_unreachable():
        assert error_of(api.get(ROUTE)) == (503, "unavailable")
        reply = api.send("GET", ROUTE, **AS_EVENT_SOURCE)
    assert (reply.status_code, reply.content) == (200, b": unavailable\nretry: 1000\n")
    monkeypatch.setattr(StoreView, "throttle_classes", [Never])
    assert error_of(api.get(ROUTE)) == (429, "throttled")
    assert api.send("GET", ROUTE, **AS_EVENT_SOURCE).content == b": throttled\nretry: 7000\n"


def test_without_room_a_reader_gets_what_is_stored_and_is_told_to_come_back(api, store, configure):
    configure(MAX_LONG_POLLS=1)
    with running_turn(store) as tell:
        with closing(api.send("GET", ROUTE, **THREADED)) as waiting:
            tell(large := b"x" * 600_000)
            assert next(values_in(waiting)) == large
            crowded = api.send("GET", ROUTE, **THREADED)
            assert (body := crowded.getvalue()).endswith(b"\n\n: more to come\nretry: 1000\n")
            assert list(values_in([body])) == [large]
            assert ("X-Accel-Buffering" in crowded, waiting["X-Accel-Buffering"]) == (False, "no")
        with closing(api.send("GET", ROUTE, **THREADED)) as later:
            assert later["X-Accel-Buffering"] == "no"


def test_an_error_a_head_request_and_an_unread_reply_give_their_room_back(api, store, configure):
    configure(MAX_LONG_POLLS=1)
    assert api.send("GET", ROUTE, **THREADED).status_code == 404
    send(Inbox(store), "m")
    assert api.send("HEAD", ROUTE, **THREADED)["Content-Type"] == "text/event-stream"
    for _ in range(2):
        with closing(api.send("GET", ROUTE, **THREADED)) as reply:
            assert reply["X-Accel-Buffering"] == "no"


def test_a_server_without_threads_keeps_a_stream_no_longer_than_a_long_poll(
    api, store, configure, monkeypatch
):
    configure(MAX_LONG_POLLS=1)
    monkeypatch.setattr(validation, "MAX_LONG_POLL_MS", 100)
    send(Inbox(store), "m")
    assert list(islice(api.get(ROUTE), 3))[-1] == b": more to come\nretry: 1000\n"


@pytest.mark.by_database
def test_an_idle_stream_gets_comments_and_keeps_no_connection(api, store, monkeypatch):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0.05)
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 60)
    send(Inbox(store), "m")
    with closing(api.send("GET", ROUTE, **THREADED)) as reply:
        assert list(islice(reply, 3)) == [b": keep-alive\n"] * 3
        assert connection.connection is None


def test_an_open_stream_sends_comments_through_an_outage_and_then_goes_on(api, store, monkeypatch):
    def unavailable(backend, operation):
        failed.append(operation)
        raise Unavailable("Away.")

    monkeypatch.setattr(event_reader, "HEARTBEAT", 0.05)
    send(inbox := Inbox(store), "m")
    inbox.handler("a")(lambda turn: turn.emit("back"))
    with closing(api.send("GET", ROUTE, **THREADED)) as reply, monkeypatch.context() as outage:
        writes, failed = iter(reply), []
        outage.setattr(StoreBackend, "run", unavailable)
        eventually(lambda: next(writes) == b": keep-alive\n" and len(failed) >= 2)
        outage.undo()
        inbox.drain()
        assert list(values_in(writes)) == [b"back", "done"]


def test_a_message_that_is_erased_closes_its_stream_without_an_end(api, store):
    send(Inbox(store), "m")
    reply = api.send("GET", ROUTE, **THREADED)
    store.erase("a")
    assert reply.getvalue().endswith(b": not_found\nretry: 1000\n")


def test_damage_is_logged_and_closes_the_stream_without_an_end(api, store, caplog):
    finish_turn(store, *[b"x" * 100_000] * 6)
    reply = api.get(ROUTE)
    MessagePart.objects.filter(slot__startswith="stream:").update(payload=b"\x01other")
    assert (body := reply.getvalue()).endswith(b"\n\n: corruption\nretry: 1000\n")
    assert (set(values_in([body])), "corruption" in caplog.text) == ({b"x" * 100_000}, True)


@pytest.mark.parametrize(
    ("chunks", "bound"),
    [([bytes(2000)] * 4000, 2**21), ([b""] * 70_000, 2**21), ([bytes(2**22)], 3 * 2**22)],
    ids=["long", "dense", "one chunk that JSON makes six times as large"],
)
def test_a_reader_that_stops_keeps_one_page_or_one_chunk_in_memory(api, store, chunks, bound):
    finish_turn(store, *chunks)
    api.get("inbox/a/other/stream/")
    tracemalloc.start()
    try:
        with closing(api.send("GET", ROUTE, **THREADED)) as reply:
            write = next(each for each in reply if each != event_stream.KEEP_ALIVE)
            kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert event_stream.WRITE_BYTES <= len(write) < 2**18
    assert kept < bound


@pytest.mark.django_db
def test_a_projects_test_case_can_read_a_stream(admin_user):
    finish_turn(ContinuityStore(), "one")
    assert list(values_in(Caller(admin_user).get(ROUTE))) == [b"one", "done"]


@pytest.mark.by_version
@pytest.mark.on_lowest
def test_under_asgi_a_disconnect_ends_the_wait(store, api_token):
    async def read_and_hang_up():
        headers = [(b"host", b"localhost"), (b"authorization", f"Token {api_token}".encode())]
        scope = {"type": "http", "method": "GET", "path": BASE + ROUTE, "headers": headers}
        server = ApplicationCommunicator(ASGIHandler(), scope)
        await server.send_input({"type": "http.request"})
        assert (await server.receive_output(LONGEST_WAIT))["status"] == 200
        await asyncio.to_thread(eventually, lambda: somebody_is_waiting(store))
        await server.send_input({"type": "http.disconnect"})
        await asyncio.wait_for(server.future, LONGEST_WAIT)
        assert not somebody_is_waiting(store)

    send(Inbox(store), "m")
    asyncio.run(read_and_hang_up())
