"""With no setting and one address, the store finds out by itself that a standby is named."""

import threading
from contextlib import ExitStack, contextmanager

import pytest
from django.db import connection

from continuity.db.transactions import Database
from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import Pause
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import acquire, save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import scalar
from tests.support.inbox import states
from tests.support.pgbouncer import pooler
from tests.support.postgresql import connecting_to, own_servers

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_database, pytest.mark.slow]

NEXT_TRANSACTION = "SELECT txid_snapshot_xmax(txid_current_snapshot())"
WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture(scope="module")
def servers():
    with own_servers() as servers:
        old = servers.migrated_primary()
        old.configure(autovacuum="off")
        new, standby = (servers.standby_of(old, name) for name in ("new", "standby"))
        standby.start()
        new.start()
        new.promote()
        old.await_replication_to("standby")
        yield old, new, standby


@contextmanager
def naming(primary, name):
    primary.configure(synchronous_standby_names=name)
    try:
        # The checkpointer tells the sessions that they have to wait.
        primary.sql("CHECKPOINT")
        yield
    finally:
        primary.configure(synchronous_standby_names="")
        eventually(lambda: not primary.sql(WAITING))


@contextmanager
def ending_the_waits_on(primary):
    """Stands in for CALL_TIMEOUT, which a slow machine would reach before the commit."""

    def end_them():
        ended.extend(primary.sql(f"SELECT pg_terminate_backend(pid) FROM ({WAITING}) AS waiting"))
        return done.is_set()

    ended, done = [], threading.Event()
    with in_background(lambda: eventually(end_them)):
        try:
            yield ended
        finally:
            done.set()


def idle_claim(store):
    return backend_of(store).run(Claim("idle", [HandlerOptions("", 1)], 1))


def health():
    return Caller().send("GET", "health/").status_code


def read_at_one_moment(store, grant):
    return Database("default").read(lambda txn: txn.rows(Fence).count(), at_one_moment=True)


CALLS = {
    "load": lambda store, grant: store.load_session_snapshot("s"),
    "read of nothing": lambda store, grant: store.resolve_many(["nobody"]),
    "read at one moment": read_at_one_moment,
    "write that changes nothing": lambda store, grant: store.renew_leases(
        [{"identity": "nobody", "fencing_token": 1}]
    ),
    "refusal": lambda store, grant: save(store, token=grant.fencing_token, data=b"other"),
}


@pytest.mark.parametrize(
    ("call", "is_pooled"), [*((call, False) for call in CALLS), ("load", True)]
)
def test_a_connection_from_before_the_standby_was_named_gets_no_old_answer(
    store, servers, tmp_path, call, is_pooled
):
    old, *_ = servers
    with ExitStack() as stack:
        stack.enter_context(connecting_to(old))
        if is_pooled:
            connection.settings_dict.update(stack.enter_context(pooler(tmp_path)))
        store.erase("a")
        save(store, token=(grant := acquire(store)).fencing_token)
        assert store.load_session_snapshot("s").data == b"state"
        stack.enter_context(naming(old, "new"))
        with ending_the_waits_on(old) as ended, pytest.raises(Unavailable):
            CALLS[call](store, grant)
        assert ended


def test_a_send_that_no_standby_confirms_has_an_unknown_outcome_and_is_stored_once(store, servers):
    old, inbox = servers[0], Inbox(store)
    with connecting_to(old):
        waits_in_vain = naming(old, "new")
        with waits_in_vain, ending_the_waits_on(old) as ended, pytest.raises(Unavailable) as error:
            inbox.send("unconfirmed", b"data", delay=3600)
        assert ended
        assert (error.value.outcome_unknown, len(states(inbox, "unconfirmed"))) == (True, 1)
        store.erase("unconfirmed")


def test_automatic_failover_false_lets_a_read_skip_the_standby(store, configure, servers):
    configure(AUTOMATIC_FAILOVER=False)
    with connecting_to(servers[0]), naming(servers[0], "new"):
        assert store.resolve_many(["nobody"]) == {"nobody": None}


def test_without_a_standby_a_read_commits_nothing(store, servers):
    with connecting_to(servers[0]):
        before = scalar(NEXT_TRANSACTION)
        store.load_session_snapshot("s")
        read_at_one_moment(store, None)
        assert scalar(NEXT_TRANSACTION) == before


@pytest.mark.parametrize("keys", [{}, {"AUTOMATIC_FAILOVER": True}])
def test_an_idle_poll_commits_nothing(store, configure, servers, keys):
    configure(**keys)
    with connecting_to(servers[0]), naming(servers[0], "standby"):
        api = Caller(AccessGrantFactory(level="read", prefix="x").user)
        before = scalar(NEXT_TRANSACTION)
        assert not idle_claim(store).turns
        in_queue = Subscription.to_queue("polled", "me")
        backend_of(store).run(Poll([in_queue, Subscription.to_work("polled")]))
        backend_of(store).waker.wait(pause := Pause(LONGEST_WAIT, [in_queue]))
        assert pause.changes
        assert api.get("records/forbidden/").status_code == 403
        assert health() == 200
        assert scalar(NEXT_TRANSACTION) == before
        # An ordinary read does commit.
        store.load_session_snapshot("s")
        assert scalar(NEXT_TRANSACTION) == before + 1


def test_an_idle_worker_leaves_a_replaced_primary_without_a_commit(store, servers):
    def has_moved():
        assert not idle_claim(store).turns
        return connection.connection and scalar("SHOW cluster_name") == "new"

    old, new, _ = servers
    with connecting_to(old, new), naming(old, "new"):
        eventually(has_moved)
        assert not old.sql(WAITING)


def test_neither_a_standby_nor_a_replaced_primary_is_healthy(store, servers):
    old, _, standby = servers
    with connecting_to(standby):
        assert health() == 503
    with connecting_to(old), naming(old, "new"):
        assert health() == 503
        assert not old.sql(WAITING)
