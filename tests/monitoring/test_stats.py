import asyncio
import os
import sys
import time
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.db import connection
from prometheus_client.parser import text_string_to_metric_families
from rest_framework.throttling import BaseThrottle

from continuity import testing
from continuity.api.base import StoreView
from continuity.db.transactions import Database
from continuity.errors import InvalidRequest
from continuity.inbox import Inbox, RetryLater
from continuity.models import Fence, InboxMessage, Mailbox, SessionOwner, activity
from continuity.store import ContinuityStore
from continuity.store.messages import rows
from continuity.types import Stats
from tests.api.test_database_errors import renamed
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.ageing import DAY, HOUR, let_pass
from tests.support.api import Caller, error_of
from tests.support.calls import acquire, bind, expire, save
from tests.support.databases import (
    database_unreachable,
    rows_read_by,
    scalar,
    start_with_new_tables,
)
from tests.support.inbox import append, claim, fail, send
from tests.support.waiting import leave_dead_waiters

pytestmark = pytest.mark.by_database

NOTHING = Stats(0, 0, 0, 0, 0, 0, 0, 0, None, None)
MANY = int(os.environ.get("SCALE", "2000"))


def in_hours(stats):
    ages = {name: each for name, each in vars(stats).items() if name.endswith("_ms") and each}
    return vars(stats) | {name: round(each / 3_600_000) for name, each in ages.items()}


def reader(prefix=""):
    return Caller(AccessGrantFactory(prefix=prefix, level="read").user)


@pytest.fixture
def expected(store):
    """Makes some of everything."""
    inbox = Inbox(store)
    for name, attempts in {"x:failed": 1, "x:retrying": 2}.items():
        inbox.handler(name, attempts=attempts)(fail)
    inbox.handler("x:done")(append)
    for identity in ("x:erased", "x:hung", "x:abandoned", "x:left"):
        acquire(store, identity, ttl=3600)
    leave_dead_waiters(store, "dead", identity="x:left")
    store.revoke_lease("x:left", fencing_token=1)
    store.erase("x:erased")
    expire("x:abandoned")
    let_pass(DAY)
    for session in ("one", "two"):
        save(store, identity="x:hung", session=session)
    let_pass(HOUR)
    send(inbox, "late", identity="x:only-mail")
    let_pass(2 * HOUR)
    leave_dead_waiters(store, "first", "second", identity="x:hung")
    send(inbox, "behind", identity="x:hung")
    send(inbox, "1", "2", identity="x:hung", delay=DAY)
    bind(store, identity="y")
    send(inbox, "running", "behind", identity="x:running")
    claim(store, prefix="x:running")
    for identity in ("x:failed", "x:done"):
        send(inbox, "hello", identity=identity)
    send(inbox, "hello", identity="x:retrying")
    inbox.drain()
    # So that its next attempt stays far off.
    let_pass(-HOUR, identity="x:retrying")
    return vars(Stats(8, 2, 1, 2, 3, 2, 1, 1, 2, 3, retrying_messages=1, late_messages=1))


def test_a_message_is_failing_from_its_third_failure_also_while_it_runs(backend, store):
    def handle(turn):
        while_running.append(store.stats().failing_messages)
        if len(while_running) <= 3:
            raise RetryLater(after=0.001)
        fail(turn)

    inbox, while_running, between = Inbox(store), [], []
    inbox.handler("a", attempts=5)(handle)
    send(inbox, "m")
    while inbox.get("a", "m").state == "waiting":
        testing.make_due("a")
        inbox.drain()
        between.append((inbox.get("a", "m").attempts, backend.stats().failing_messages))
    assert while_running == [0, 0, 0, 0, 0, 0, 1, 1]
    assert between[-5:] == [(1, 0), (2, 0), (3, 1), (4, 1), (5, 0)]


def test_stats_count_the_pauses_that_cover_a_prefix_and_the_ticks_that_no_worker_sent(
    backend, store
):
    inbox = Inbox(store)
    for prefix in ("job:", "job:acme:1", "chat:"):
        inbox.pause(prefix)
    inbox.pause("job:acme:2", 60)
    inbox.schedule("job:acme:1", "tick", b"", cron="* * * * *")
    assert (backend.stats().paused_prefixes, backend.stats().late_schedules) == (4, 0)
    testing.advance(600)
    found = [backend.stats(prefix=each) for each in ("", "job:acme:", "other")]
    assert [(each.paused_prefixes, each.late_schedules) for each in found] == [
        (3, 1),
        (2, 1),
        (0, 0),
    ]
    inbox.handler("other")(append)
    inbox.drain()
    assert (backend.stats().late_schedules, backend.stats().late_messages) == (0, 1)


def test_stats_report_every_figure(backend, expected):
    assert in_hours(backend.stats()) == expected
    assert in_hours(asyncio.run(backend.aio.stats(prefix="x:"))) == expected | {"identities": 7}
    assert backend.stats(prefix="X") == NOTHING
    with_fences = Fence.objects.filter(activity.in_use(datetime.now(UTC))).count()
    assert with_fences + len(["x:only-mail"]) == expected["identities"]
    with pytest.raises(InvalidRequest, match="prefix"):
        backend.stats(prefix="a b")


@pytest.mark.parametrize(("retry_in", "counts"), [(HOUR, (0, 1, 0)), (-HOUR, (1, 0, 0))])
def test_waiting_for_a_retry_does_not_restart_lateness(store, retry_in, counts):
    inbox = Inbox(store)
    inbox.handler("a")(fail)
    send(inbox, "m")
    let_pass(3 * HOUR)
    inbox.drain()
    InboxMessage.objects.update(retry_at=datetime.now(UTC) + retry_in)
    stats = store.stats()
    assert (stats.due_messages, stats.retrying_messages, stats.timers) == counts
    assert in_hours(stats)["oldest_due_ms"] == 3


def test_only_what_the_caller_may_read_is_counted(expected):
    def stats(api, **query):
        return Stats(**api.get("stats/", **query).json())

    assert stats(reader("y")) == Stats(**vars(NOTHING) | {"identities": 1})
    assert stats(reader("y"), prefix="x:") == NOTHING
    assert stats(reader("x:hung"), prefix="x").timers == 2
    assert error_of(Caller().get("stats/")) == (401, "not_authenticated")
    assert error_of(Caller(UserFactory()).get("stats/")) == (403, "forbidden")


def gauges():
    reply = reader().send("GET", "metrics/", HTTP_ACCEPT="application/openmetrics-text")
    families = list(text_string_to_metric_families(reply.content.decode()))
    assert {(each.type, len(each.samples), len(each.samples[0].labels)) for each in families} == {
        ("gauge", 1, 0)
    }
    return {each.name.removeprefix("continuity_"): each.samples[0].value for each in families}


def test_the_gauges_are_the_stats(expected):
    found = gauges()
    for age in ("oldest_due", "longest_idle_hold"):
        found[f"{age}_ms"] = round(found.pop(f"{age}_seconds") / 3600)
    assert found == expected


def test_the_gauges_need_every_identity_and_the_extra(store, monkeypatch):
    assert list(gauges().values()) == [0] * 15
    assert error_of(Caller().get("metrics/")) == (401, "not_authenticated")
    assert error_of(reader("x:").get("metrics/")) == (403, "forbidden")
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    assert "django-continuity[prometheus]" in reader().get("metrics/").json()["detail"]


def test_health_needs_no_login_and_gives_no_cause(store, monkeypatch):
    def health(**headers):
        reply = Caller().send("GET", "health/", **headers)
        return reply.status_code, reply.json()

    monkeypatch.setattr(BaseThrottle, "allow_request", lambda *_: False)
    monkeypatch.setattr(StoreView, "throttle_classes", [BaseThrottle])
    assert health() == health(HTTP_AUTHORIZATION="Token wrong") == (200, {"status": "ok"})
    for fault in (database_unreachable(), renamed("continuity_fence")):
        with fault:
            down = {"code": "unavailable", "detail": "The database is not available."}
            assert health() == (503, down)
    assert health()[0] == 200


def add_identities():
    def write(txn):
        keys = [f"agent:{n}" for n in range(MANY)]
        txn.compiled(Fence).create_many([{"identity": key} for key in keys])
        txn.compiled(Mailbox).create_many([{"identity": key} for key in keys])
        owners = [{"identity": key, "session_id": key} for key in keys]
        txn.compiled(SessionOwner).create_many(owners)

    Database("default", timeout=3600).write(write)


def add_ended_messages(numbers):
    def write(txn):
        times = dict.fromkeys(["sent_at", "due_at", "ended_at"], txn.now)
        ended = {"message_id": "m", "number": 1, "state": "done", "lane": rows.ENDED, **times}
        new = [rows.new(id=uuid4().hex, identity=f"agent:{n}", **ended) for n in numbers]
        rows.insert(txn, new)

    Database("default", timeout=3600).write(write)
    for table in ("fence", "mailbox", "sessionowner", "inboxmessage", "sessionsnapshot"):
        scalar(f"ANALYZE {'TABLE' if connection.vendor == 'mysql' else ''} continuity_{table}")


@pytest.mark.django_db(transaction=connection.vendor == "mysql")
def test_ended_messages_are_not_read():
    start_with_new_tables()
    store = ContinuityStore()
    add_identities()
    acquire(store, "agent:1", ttl=3600)
    send(Inbox(store), "hello", identity="new")
    read = []
    for numbers in (range(MANY // 5), range(MANY // 5, MANY)):
        add_ended_messages(numbers)
        read.append(rows_read_by(store.stats))
    began = time.perf_counter()
    stats = store.stats()
    print(read, time.perf_counter() - began)
    assert (stats.identities, stats.live_leases, stats.due_messages) == (MANY + 1, 1, 1)
    assert 0 < read[1] <= read[0] + 30
