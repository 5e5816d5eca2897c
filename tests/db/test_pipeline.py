"""On PostgreSQL, the statements of the store's own transactions are sent together."""

from contextlib import suppress

import pytest
from django.db import DataError, IntegrityError, OperationalError, connection
from django.db.backends.postgresql.psycopg_any import is_psycopg3
from django.db.transaction import TransactionManagementError

from continuity.db import statements
from continuity.db.dialects.postgresql_pipeline import MOST_DEFERRED_BYTES
from continuity.db.transactions import Database
from continuity.errors import Unavailable
from continuity.models import Fence, SnapshotPart
from tests.support.calls import AWKWARD_KEYS
from tests.support.connecting import connecting_with
from tests.support.databases import fence_locked, kill_this_connection, scalar
from tests.support.relay import through_relay

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
    pytest.mark.on_lowest,
]


def pipelined(test):
    has_psycopg_3 = pytest.mark.skipif(not is_psycopg3, reason="needs psycopg 3")
    return pytest.mark.only_on("postgresql")(has_psycopg_3(test))


def write(*steps, timeout=None):
    return Database("default", timeout=timeout).write(lambda txn: [step(txn) for step in steps])


def insert(identity):
    return lambda txn: statements.insert_missing(txn, Fence, ["identity"], [[identity]])


def set_fence(identity, count=1):
    return lambda txn: txn.compiled(Fence).filter(pk=identity).update_exactly(count, fence=7)


def add_part(number, payload):
    part = {"session_id": "s", "entry": 1, "number": number, "payload": payload}
    part |= {"identity": "a", "generation": 0, "checkpoint_version": 1}
    return lambda txn: txn.compiled(SnapshotPart).create(**part)


def read(transaction):
    return dict(transaction.compiled(Fence).values_list("identity", "fence"))


def stored():
    return dict(Fence.objects.values_list("identity", "fence"))


def setting(name):
    return lambda txn: scalar(f"SELECT current_setting('{name}')")


@pytest.fixture
def relay():
    with through_relay() as relay:
        connection.ensure_connection()
        yield relay


def test_a_read_sees_the_deferred_writes_before_it_in_their_order():
    steps = insert("a"), insert("b"), set_fence("a"), lambda txn: txn.discard(Fence, ["b", "c"])
    assert write(*steps, read)[-1] == stored() == {"a": 7}


@pytest.mark.parametrize("after", [(), (read,)], ids=["at the commit", "at a read"])
@pytest.mark.parametrize("miss", [set_fence("b"), set_fence("a", 2), set_fence("a", 0)])
def test_nothing_is_written_if_an_update_matches_another_number_of_rows(miss, after):
    with pytest.raises(Unavailable, match="A row changed") as caught:
        write(read, insert("a"), miss, insert("c"), *after)
    assert (caught.value.outcome_unknown, stored()) == (False, {})


def test_a_failed_insert_raises_its_own_error_and_nothing_is_written():
    with pytest.raises(IntegrityError, match=r"(?i)unique|duplicate"):
        write(read, insert("a"), add_part(1, b""), add_part(1, b""), set_fence("a"))
    assert stored() == {}


@pytest.mark.parametrize("sql", ["SELECT 'a%s'", "SELECT 'a%%'"])
def test_percent_signs_and_quotes_survive_being_sent_together(sql):
    keys = [*AWKWARD_KEYS, "%s", "%(name)s", "'; COMMIT; --"]
    assert write(*map(insert, keys), lambda txn: scalar(sql))[-1] == sql.split("'")[1]
    assert stored().keys() == set(keys)


@pipelined
def test_a_write_takes_a_round_trip_for_each_read_and_one_to_commit(relay):
    steps = insert("a"), read, set_fence("a"), read, insert("b"), set_fence("b")
    assert relay.round_trips_of(lambda: write(*steps)) == 3
    assert stored() == {"a": 7, "b": 7}


@pipelined
def test_deferred_writes_are_sent_once_they_are_large(relay):
    # Each byte is sent as two hex digits.
    steps = [add_part(number, bytes(MOST_DEFERRED_BYTES // 4)) for number in range(6)]
    assert relay.round_trips_of(lambda: write(read, *steps)) == 1 + 3 + 1
    assert SnapshotPart.objects.count() == 6


@pipelined
@pytest.mark.parametrize("options", [{}, {"server_side_binding": True, "prepare_threshold": 0}])
def test_a_binary_read_sees_the_deferred_writes(options):
    def read_payload(transaction):
        return transaction.compiled(SnapshotPart).values_list("payload")

    with connecting_with(options):
        assert write(add_part(1, b"\0\xff"), read_payload, insert("a"))[1] == [[b"\0\xff"]]
        assert stored() == {"a": 0}


@pipelined
def test_the_first_statement_has_the_isolation_level_and_timeouts(configure):
    configure(LOCK_TIMEOUT=3, STALL_TIMEOUT=9)
    wanted = {
        "transaction_isolation": "read committed",
        "lock_timeout": "3s",
        "idle_in_transaction_session_timeout": "9s",
    }
    with connecting_with({"options": "-c default_transaction_isolation=serializable"}):
        assert {name: write(setting(name))[0] for name in wanted} == wanted
        assert (setting("lock_timeout")(None), connection.connection.autocommit) == ("0", True)


@pytest.mark.only_on("postgresql")
def test_nested_time_limits_each_restore_the_one_before():
    def limited(transaction):
        seen = []
        with transaction.dialect.queueing(20):
            seen.append(transaction.giving_up_after(10, lambda: timeout(transaction)))
            seen.append(timeout(transaction))
        return [*seen, timeout(transaction)]

    timeout = setting("statement_timeout")
    with connecting_with({"options": "-c statement_timeout=30s"}):
        assert write(limited) == [["10s", "20s", "30s"]]


@pytest.mark.only_on("postgresql")
def test_giving_up_on_a_deferred_write_keeps_the_writes_around_it():
    def give_up(transaction):
        return transaction.giving_up_after(0.05, lambda: set_fence("a")(transaction) or "done")

    write(insert("a"))
    with fence_locked("a"):
        assert write(insert("b"), give_up, insert("c"))[1] is None
    assert stored() == {"a": 0, "b": 0, "c": 0}


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("after", [(), (lambda txn: txn.giving_up_after(5, dict),)])
def test_a_deferred_write_that_times_out_fails_the_call_with_a_known_outcome(configure, after):
    configure(LOCK_TIMEOUT=0.05)
    write(insert("a"))
    with fence_locked("a"), pytest.raises(Unavailable, match="A lock could not") as caught:
        write(lambda txn: scalar("SELECT 1"), insert("b"), set_fence("a"), *after)
    assert (caught.value.outcome_unknown, stored()) == (False, {"a": 0})


@pipelined
@pytest.mark.parametrize("before", [(), (read,)], ids=["first", "later"])
@pytest.mark.parametrize("bad", ["\0", "1 / 0"], ids=["in the driver", "on the server"])
def test_a_swallowed_error_lets_nothing_commit(before, bad):
    def swallow(transaction):
        with suppress(DataError):
            statements.fetch(transaction, "SELECT CAST(%s AS integer)", [bad])

    with pytest.raises(TransactionManagementError):
        write(*before, insert("a"), swallow, insert("b"))
    assert stored() == {}


@pipelined
def test_a_write_without_a_read_is_retried_if_its_connection_was_dead():
    kill_this_connection()
    write(insert("a"))
    assert stored() == {"a": 0}


@pipelined
def test_the_outcome_is_unknown_if_the_writes_and_their_commit_get_no_reply(relay):
    relay.falls_silent_after = b"COMMIT\0"
    with pytest.raises(Unavailable) as caught:
        write(read, insert("a"), timeout=1.5)
    assert (caught.value.outcome_unknown, stored()) == (True, {"a": 0})


@pipelined
def test_the_outcome_is_known_if_the_server_refuses_a_write_in_front_of_the_commit():
    def become_read_only(transaction):
        scalar("SET TRANSACTION READ ONLY")

    with pytest.raises(Unavailable, match="not available") as caught:
        write(become_read_only, insert("a"))
    assert not caught.value.outcome_unknown


@pipelined
@pytest.mark.parametrize(
    "change",
    [
        lambda sql: f"SET LOCAL jit = off; {sql} -- a comment",
        lambda sql: sql.replace(" WHERE ", " /* a comment */ WHERE ") + ";",
    ],
    ids=["around", "inside"],
)
def test_the_projects_wrapper_sees_each_statement_alone_and_may_change_it(change):
    def wrapper(execute, sql, *rest):
        seen.append(sql.split()[0])
        return execute(change(sql), *rest)

    seen = []
    with connection.execute_wrapper(wrapper):
        assert write(insert("a"), read, set_fence("a"))[1] == {"a": 0}
        assert seen == ["INSERT", "SELECT", "UPDATE", "COMMIT"]
        with pytest.raises(Unavailable, match="A row changed"):
            write(insert("b"), set_fence("c"))
    assert stored() == {"a": 7}


@pipelined
def test_a_call_inside_a_write_finds_its_deferred_writes_done():
    steps = insert("a"), read, set_fence("a"), lambda txn: Database("default").read(read)
    assert write(*steps)[-1] == {"a": 7}


@pipelined
def test_a_refusal_confirms_the_primary_if_an_error_hid_whether_there_is_a_standby():
    def fail_first(transaction):
        with suppress(OperationalError):
            scalar("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5)")
        seen.append(transaction.dialect.may_be_replaced)

    seen = write(read, lambda txn: txn.dialect.may_be_replaced)[1:]
    with pytest.raises(TransactionManagementError):
        write(fail_first)
    assert seen == [False, True]
