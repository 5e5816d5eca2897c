"""What the store asks of the database."""

import itertools

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity.errors import TooLarge
from continuity.inbox import Inbox
from continuity.models import ContinuityRecord, Lease, SessionSnapshot
from tests.contrib.graphs import SAVER, long_chat, on
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import acquire, bind, fill, refused, renew, save
from tests.support.databases import product, queries_of
from tests.support.stored import KEY, conversation, converse

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.by_orm]

# All that reaches the database, with BEGIN, COMMIT and the timeouts.
# SQLite's timeout is set on the driver, which touches no file, and is not counted.
QUERIES = {
    "postgresql": {"save": 8, "load": 1, "acquire": 6, "renew": 6},
    "sqlite": {"save": 9, "load": 1, "acquire": 8, "renew": 6},
    "mariadb": {"save": 12, "load": 1, "acquire": 10, "renew": 8},
    "mysql": {"save": 12, "load": 1, "acquire": 10, "renew": 8},
}


@pytest.mark.parametrize("versions", [2, 30])
def test_the_frequent_calls_take_a_fixed_number_of_queries(store, versions):
    grant = acquire(store)
    bind(store)
    converse(store, versions)
    calls = {
        "save": lambda: save(store, versions + 1, data=conversation(versions + 1)),
        "load": lambda: store.load_session_snapshot("s"),
        "renew": lambda: renew(store, grant),
        "acquire": lambda: acquire(store),
    }
    assert {name: len(queries_of(call)) for name, call in calls.items()} == QUERIES[product()]


@pytest.mark.parametrize("rows", ["plain", "mixed", "encrypted"])
def test_no_call_spends_a_query_on_the_stores_encryption(store, configure, rows):
    def work():
        inbox.send("a", b"data")
        assert inbox.drain() == 1
        long_chat(1)

    @(inbox := Inbox(store)).handler("a")
    def handle(turn):
        turn.save((turn.load() or b"") + turn.step("name", str).encode())
        return b"result"

    configure(ENCRYPTION_KEYS=[KEY] if rows == "encrypted" else None)
    work()
    inbox.send("idle", b"data", message_id="m")
    if rows == "mixed":
        configure(ENCRYPTION_KEYS=[KEY])
        save(store, identity="b", session="b")
    sent = queries_of(lambda: (inbox.get("idle", "m"), SAVER.get(on()), work()))
    asking = [sql for sql in sent if "continuity_encryption" in sql]
    assert asking
    assert [sql for sql in asking if sql.count("continuity_") == 1] == []


@pytest.mark.only_on("postgresql")
def test_a_release_is_one_statement(store):
    grant = acquire(store)
    assert len(queries_of(lambda: store.release_leases([grant]))) == 1
    assert list(store.list_leases()) == []


@pytest.mark.only_on("mysql")
def test_only_a_connections_first_call_asks_whether_it_has_reached_a_cluster(store):
    connection.close()
    with CaptureQueriesContext(connection) as captured:
        for _ in range(3):
            store.resolve_many(["a"])
    assert len(captured) == 1 + 3


def batch_query_counts(store, size):
    keys = [f"{size}:{n}" for n in range(size)]
    grants = [{"identity": key, "fencing_token": 2} for key in keys]
    calls = [
        lambda: store.acquire_leases(keys, "worker"),
        lambda: store.acquire_leases(keys, "worker"),
        lambda: store.renew_leases(grants),
        lambda: store.resolve_many(keys),
        lambda: store.release_leases(grants),
    ]
    # An INSERT takes a hundred events.
    event = "INSERT INTO " + connection.ops.quote_name("continuity_auditevent")
    return [sum(not sql.startswith(event) for sql in queries_of(call)) for call in calls]


def test_besides_its_events_a_large_batch_takes_as_many_queries_as_a_batch_of_two(store):
    assert batch_query_counts(store, 900) == batch_query_counts(store, 2)


def test_a_batch_over_the_limit_is_refused_without_being_read_to_its_end(store):
    with refused(TooLarge, limit=5000):
        store.acquire_leases((f"agent:{n}" for n in itertools.count()), "worker")


def test_the_largest_batch_works_across_chunks(store):
    store.raise_fencing_floor(6)
    keys = [f"agent:{n}" for n in range(5000)]
    grants = store.acquire_leases(keys, "worker")
    assert {grant.fencing_token for grant in grants.values()} == {8}
    assert store.renew_leases(grants.values()) == grants
    assert store.resolve_many(keys) == dict.fromkeys(keys)
    store.release_leases(grants.values())
    assert list(store.list_leases()) == []


@pytest.mark.parametrize("method", ["list_records", "list_leases", "list_snapshots"])
def test_lists_are_lazy_and_read_no_payload(store, method):
    fill(1500)
    listed = getattr(store, method)
    assert queries_of(listed) == []
    selects = [sql for sql in queries_of(lambda: next(listed())) if sql.startswith("SELECT")]
    assert len(selects) == 1
    assert "LIMIT" in selects[0]
    assert "payload" not in selects[0]


def test_the_public_models_can_be_read(store):
    acquire(store)
    bind(store)
    info = save(store)
    store.release_leases([acquire(store, "released")])
    lease, snapshot = Lease.objects.get(), SessionSnapshot.objects.get()
    assert (lease.identity, lease.holder, lease.fence, lease.live) == ("a", "worker", 1, True)
    assert ContinuityRecord.objects.get(identity="a").checkpoint_version == 1
    assert {name: getattr(snapshot, name) for name in vars(info)} == vars(info)
    assert snapshot.get_deferred_fields() == {"payload"}


def test_the_api_adds_one_query_for_the_token_and_its_grants(store):
    api = Caller(AccessGrantFactory(level="write").user)
    bind(store)
    converse(store, 2)
    sent = queries_of(lambda: api.save(data=conversation(3), checkpoint_version=3))
    assert store.load_session_snapshot("s").data == conversation(3)
    assert len(sent) == QUERIES[product()]["save"] + 1
