import asyncio
import json
from datetime import UTC, datetime
from functools import partial

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.models import MessagePart
from tests.factories import UserFactory
from tests.support.api import Caller
from tests.support.calls import acquire, bind, save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import delete_all_rows
from tests.support.inbox import append, ended, send, states, working
from tests.support.servers import run_python
from tests.support.stored import damage, run
from tests.support.waiting import somebody_is_waiting

SECRET = "s3cret"
TRACE_ID, SPAN_ID = 0xABC, 0xDEF
TRACEPARENT = f"00-{TRACE_ID:032x}-{SPAN_ID:016x}-01"


class Spans:
    def __init__(self):
        self.provider, self._exporter = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.request = lambda: self.provider.get_tracer("host").start_as_current_span("request")
        self.all = self._exporter.get_finished_spans

    def named(self, name):
        return [each for each in self.all() if each.name == f"continuity.{name}"]

    def inside(self, parent):
        """The names of the span's children."""
        own = (each for each in self.all() if each.parent == parent.get_span_context())
        return [each.name.removeprefix("continuity.") for each in own]


@pytest.fixture
def spans(monkeypatch):
    """A provider can be set only once in a process, and the other tests must run without one."""
    spans = Spans()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", spans.provider)
    yield spans
    assert SECRET not in json.dumps([each.to_json() for each in spans.all()])


def ids(context):
    return context.trace_id, context.span_id


def links(span):
    return [ids(each.context) for each in span.links]


def test_each_call_is_a_span_with_its_keys_and_the_kind_of_its_error(backend, spans):
    with spans.request() as request:
        acquire(backend)
        save(backend, data=SECRET.encode())
        asyncio.run(backend.aio.load_session_snapshot("s"))
        with pytest.raises(StaleFencingToken):
            save(backend, 2, token=0)
    assert spans.inside(request) == ["acquire", "save", "load", "save"]
    stored, stale = spans.named("save")
    keys = {"identity": "a", "session_id": "s", "fencing_token": 1}
    assert stored.attributes == {f"continuity.{name}": each for name, each in keys.items()}
    assert (stale.attributes["error.type"], stale.status.is_ok) == ("stale_fencing_token", False)
    assert spans.named("acquire")[0].attributes == {"continuity.identity": "a"}


def test_each_call_on_a_name_or_a_schedule_is_a_span_with_the_name(backend, spans):
    inbox = Inbox(backend)
    with spans.request() as request:
        inbox.send("a", SECRET, message_id="m", name="n", at=datetime(2100, 1, 1, tzinfo=UTC))
        inbox.cancel("a", name="n")
        inbox.schedule("a", "n", SECRET, cron="@daily")
        list(inbox.list_schedules())
        inbox.unschedule("a", "n")
    names = ["send", "cancel_named", "set_schedule", "schedule_page", "unschedule"]
    assert spans.inside(request) == names
    keys = {"continuity.identity": "a", "continuity.name": "n"}
    expected = [keys | {"continuity.message_id": "m"}, keys, keys, {}, keys]
    assert [spans.named(name)[0].attributes for name in names] == expected


def test_each_wait_is_a_span(store, spans):
    def hold():
        with store.hold("a", wait=LONGEST_WAIT):
            pass

    async def ahold():
        async with store.hold("a", wait=LONGEST_WAIT):
            pass

    def wait_until(wait, end_it):
        def end_once_waiting():
            eventually(lambda: somebody_is_waiting(store))
            end_it()

        with spans.request() as request, in_background(end_once_waiting):
            wait()
        return {name for name in spans.inside(request) if name.startswith("wait")}

    hold()
    assert not spans.named("wait_for_lease")
    for wait in (hold, lambda: asyncio.run(ahold())):
        release = partial(store.release_leases, [acquire(store)])
        assert wait_until(wait, release) == {"wait_for_lease"}
    bind(store, identity="b")
    next(changes := store.watch("b"))
    change = partial(save, store, identity="b")
    assert wait_until(partial(next, changes), change) == {"wait_for_change"}
    send(inbox := Inbox(store), "hello")
    get, cancel = (
        partial(inbox.get, "a", "hello", wait=LONGEST_WAIT),
        partial(inbox.cancel, "a", "hello"),
    )
    assert wait_until(get, cancel) == {"wait_for_message"}


def test_a_turn_is_linked_to_the_request_or_the_turn_that_sent_its_message(backend, spans):
    """Through the client, the server is another process and has no provider."""
    inbox = Inbox(backend)

    @inbox.handler("a")
    def first(turn):
        turn.step(SECRET, lambda key: SECRET)
        turn.send("b", SECRET.encode(), message_id="second")
        return SECRET.encode()

    @inbox.handler("b", attempts=1)
    async def second(turn):
        await turn.atake_more()
        raise ValueError(SECRET)

    with spans.request() as request:
        inbox.send("a", SECRET.encode(), message_id="first")
    with working(inbox):
        ended(inbox, "first")
        ended(inbox, "second", "b")
    one, two = sorted(spans.named("turn"), key=lambda each: each.start_time)
    assert (links(one), links(two)) == ([ids(request.context)], [ids(one.context)])
    assert spans.inside(one) == ["begin_step", "record_step", "end_turn"]
    assert (one.parent, one.status.is_ok, len(spans.inside(two))) == (None, True, 1)
    keys = {"identity": "b", "message_id": "second", "fencing_token": 1, "attempt": 1}
    expected = {f"continuity.{name}": each for name, each in keys.items()}
    assert two.attributes == expected | {"error.type": "ValueError"}
    assert not spans.named("claim") + spans.named("look")


def test_outside_any_request_the_link_is_to_the_send(backend, spans):
    send(inbox := Inbox(backend), "hello")
    inbox.handler("a")(append)
    inbox.drain()
    assert links(*spans.named("turn")) == [ids(spans.named("send")[0].context)]


@pytest.mark.parametrize(
    ("header", "linked"),
    [(TRACEPARENT, True), (TRACEPARENT[:-1] + "0", False), (f"{TRACEPARENT}\xe9<b>", False)],
    ids=["sampled", "not sampled", "malformed"],
)
def test_a_requests_header_is_the_parent_and_the_link(store, spans, header, linked):
    api, inbox = Caller(UserFactory(superuser=True)), Inbox(store)
    assert api.send("PUT", "inbox/a/hello/", b"hi", HTTP_TRACEPARENT=header).status_code == 200
    inbox.handler("a")(append)
    inbox.drain()
    parents = [ids(each.parent) for each in spans.named("send") if each.parent]
    assert (parents == links(*spans.named("turn")) == [(TRACE_ID, SPAN_ID)]) == linked


def test_tracestate_reaches_the_server_and_the_turns_link(connect, proxy, spans):
    state = trace.TraceState([("vendor", "a b"), ("other", "1")])
    caller = trace.SpanContext(TRACE_ID, SPAN_ID, True, trace.TraceFlags(1), state)
    inbox = Inbox(connect(proxy.port))
    inbox.handler("a")(lambda turn: turn.send("b", b"") and None)
    inbox.handler("b")(append)
    with trace.use_span(trace.NonRecordingSpan(caller)):
        send(inbox, "hello")
        inbox.drain()
    # The poll for stops serves the whole process, so it is in no caller's trace.
    calls = [each for each in proxy.requests if b"/waiting/poll/" not in each.head]
    assert all(b"\r\ntracestate: vendor=a b,other=1\r\n" in each.head for each in calls)
    linked = [dict(each.links[0].context.trace_state) for each in spans.named("turn")]
    assert linked == [dict(state)] * 2


@pytest.mark.parametrize(
    ("header", "kept"),
    [("a=1,b=2", "a=1,b=2"), ("a=\xe9", ""), (f"a={'x' * 250},b={'y' * 250},c=333333", None)],
    ids=["usual", "malformed", "long"],
)
def test_a_requests_tracestate_is_in_its_spans_and_is_exported(
    store, spans, tmp_path, header, kept
):
    headers = {"HTTP_TRACEPARENT": TRACEPARENT, "HTTP_TRACESTATE": header}
    Caller(UserFactory(superuser=True)).send("PUT", "inbox/a/hello/", b"hi", **headers)
    run("export", tmp_path / "all")
    delete_all_rows()
    run("import", tmp_path / "all")
    (inbox := Inbox(store)).handler("a")(append)
    inbox.drain()
    contexts = spans.named("send")[0].context, spans.named("turn")[0].links[0].context
    expected = header.rpartition(",")[0] if kept is None else kept
    assert [each.trace_state.to_header() for each in contexts] == [expected] * 2


def test_the_link_is_exported_and_a_damaged_one_stops_no_turn(store, spans, tmp_path):
    inbox = Inbox(store)
    with spans.request() as request:
        send(inbox, "hello")
        send(inbox, "hello", identity="ab")
    run("export", tmp_path / "all")
    delete_all_rows()
    run("import", tmp_path / "all")
    damage(MessagePart, identity="ab", slot="trace")
    inbox.handler("a")(append)
    inbox.drain()
    assert list(map(links, spans.named("turn"))) == [[ids(request.context)], []]
    assert states(inbox, "ab") == {"hello": "done"}


def test_without_a_provider_nothing_is_stored(store):
    send(Inbox(store), "hello")
    assert [each.slot for each in MessagePart.objects.all()] == ["data"]


@pytest.mark.slow
def test_opentelemetry_is_not_imported_for_a_host_that_does_not_use_it():
    code = """
import sys, continuity.client, continuity.inbox
from continuity.protocol import operations, tracing
with tracing.call(operations.Erase("a")), tracing.turn(tracing.current()):
    print("opentelemetry" in sys.modules)
"""
    assert run_python("-c", code).stdout == "False\n"
