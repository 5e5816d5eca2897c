"""One node lags behind another. Each test orders its calls by pausing that node's applier."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

import pytest
from django.db import Error, OperationalError, transaction

from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.models import Write
from continuity.contrib.langgraph.operations import NewWrite, PutWrites, Task
from continuity.db.transactions import Database
from continuity.errors import (
    EncryptionKeyMissing,
    MessageConflict,
    SessionConflict,
    StaleCheckpointVersion,
    StaleFencingToken,
    Unavailable,
)
from continuity.protocol import turns
from continuity.protocol.calls import backend_of
from continuity.store.leases import fences
from continuity.store.maintenance import expiry, verification
from continuity.types import revision_of
from tests.contrib.graphs import echo, log_of, say
from tests.support.calls import acquire, bind, delete_snapshot, renew, resolve, save
from tests.support.concurrency import eventually, in_threads
from tests.support.inbox import append, claim, ending, send, state_of, states
from tests.support.stored import KEY

pytestmark = [pytest.mark.cluster, pytest.mark.galera]


@pytest.fixture
def held(slow):
    """The grant of "a", with token 1. Version 1 has been saved."""
    grant = acquire(slow.store, ttl=3600)
    bind(slow.store)
    save(slow.store, data=b"old")
    return grant


def take_over(site, identity="a"):
    assert site.store.revoke_lease(identity, fencing_token=1)
    return acquire(site.store, identity, "successor", ttl=3600)


def write_in_fenced(site):
    with site.store.fenced("a", fencing_token=1):
        site.write_note("stale")


def save_in_atomic(site):
    with transaction.atomic(site.alias):
        site.write_note("stale")
        save(site.store, 2)


WRITES = {
    "save": lambda site: save(site.store, 2),
    "rebind": lambda site: bind(site.store, session_id="other"),
    "delete": lambda site: site.store.delete_continuity_record("a", fencing_token=1),
    "delete a snapshot": lambda site: delete_snapshot(site.store, revision_of(b"old"), 1),
    "fenced": write_in_fenced,
    "save in atomic": save_in_atomic,
}


def assert_unchanged(sites):
    for site in sites:
        assert (state_of(site.store), site.notes()) == (b"old", set())


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_that_begins_after_a_takeover_is_refused(sites, slow, other, held, write):
    with slow.lagging():
        take_over(other)
        with pytest.raises(StaleFencingToken):
            write(slow)
    assert_unchanged(sites)


@pytest.mark.parametrize(("name", "write"), WRITES.items(), ids=WRITES)
def test_a_write_that_is_overtaken_changes_nothing(sites, slow, other, held, name, write):
    # The store repeats its own transactions, but never the caller's code.
    errors = {"fenced": Unavailable, "save in atomic": (Unavailable, OperationalError)}
    with (
        slow.overtaken(partial(take_over, other)),
        pytest.raises(errors.get(name, StaleFencingToken)) as caught,
    ):
        write(slow)
    assert not getattr(caught.value, "outcome_unknown", False)
    assert_unchanged(sites)


def test_an_overtaken_renewal_reports_the_lease_lost(slow, other, held):
    with slow.overtaken(partial(take_over, other)):
        assert renew(slow.store, held) is None


def test_a_save_that_conflicts_with_a_renewal_is_retried_and_stored_once(slow, other, held):
    with slow.overtaken(partial(renew, other.store, held)):
        save(slow.store, 2, data=b"new")
    assert [each.checkpoint_version for each in other.store.list_history("s")] == [2, 1]


def test_two_nodes_never_grant_one_identity(slow, other):
    with slow.overtaken(partial(acquire, other.store, holder="first"), at="INSERT") as granted:
        refused = acquire(slow.store, holder="second")
    assert (granted[0].fencing_token, bool(refused), refused.holder) == (1, False, "first")


def test_of_two_saves_of_one_version_on_two_nodes_only_the_first_is_stored(slow, other, held):
    rival = partial(save, other.store, 2, data=b"first")
    with slow.overtaken(rival), pytest.raises(StaleCheckpointVersion):
        save(slow.store, 2, data=b"second")
    assert state_of(slow.store) == b"first"


def test_two_identities_never_get_one_session(slow, other):
    with slow.overtaken(partial(bind, other.store, identity="b")), pytest.raises(SessionConflict):
        bind(slow.store)


READS = {
    "load": lambda store: store.load_session_snapshot("s").checkpoint_version,
    "load_current": lambda store: store.load_current("a").checkpoint_version,
    "resolve": lambda store: resolve(store).checkpoint_version,
    "history": lambda store: len(list(store.list_history("s"))),
    "watch": lambda store: next(store.watch("a")).checkpoint_version,
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_read_sees_what_another_node_has_acknowledged(slow, other, held, read):
    with slow.lagging():
        save(other.store, 2)
        assert read(slow.store) == 2
    assert slow.sql("SELECT @@wsrep_sync_wait") == 0


def test_a_read_in_an_open_transaction_sees_what_another_node_has_acknowledged(slow, other, held):
    with transaction.atomic(slow.alias):
        slow.write_note("begun")
        with slow.lagging():
            save(other.store, 2, data=b"new")
            assert state_of(slow.store) == b"new"
    assert other.notes() == {"begun"}


def test_a_token_from_another_node_is_not_refused(slow, other, held):
    with slow.lagging():
        save(slow.store, 2, token=take_over(other).fencing_token, data=b"new")
    assert state_of(other.store) == b"new"


def test_a_release_works_through_a_node_that_has_not_seen_the_grant(slow, other):
    with slow.lagging():
        slow.store.release_leases([acquire(other.store, ttl=3600)])
    assert acquire(other.store, holder="next")


def abort_from(other, slow):
    """Returns once the takeover has reached the node, and has aborted what was in its way."""
    take_over(other)
    slow.notes()


@pytest.mark.parametrize("call", [lambda store: save(store, 3), resolve], ids=["write", "read"])
def test_a_caller_that_ignores_a_conflict_commits_no_part_of_its_transaction(
    sites, slow, other, held, call
):
    def carry_on():
        with transaction.atomic(slow.alias):
            save(slow.store, 2)
            abort_from(other, slow)
            with pytest.raises(Unavailable, match="run that again"):
                call(slow.store)
            with suppress(Error):
                slow.write_note("half")

    with pytest.raises(Unavailable):
        carry_on()
    assert_unchanged(sites)


@pytest.mark.parametrize("at", ["RELEASE SAVEPOINT", "SET @@session.innodb_lock_wait_timeout = 50"])
def test_a_conflict_in_a_calls_last_statements_is_not_swallowed(sites, slow, other, held, at):
    def interpose(execute, sql, *arguments):
        if sql.startswith(at):
            abort_from(other, slow)
        return execute(sql, *arguments)

    def save_and_commit():
        with transaction.atomic(slow.alias), slow.connection.execute_wrapper(interpose):
            save(slow.store, 2)

    with pytest.raises(Unavailable):
        save_and_commit()
    assert_unchanged(sites)


def test_a_conflict_inside_a_nested_block_is_reported_as_a_collision(sites, slow, other, held):
    def write():
        with slow.store.fenced("a", fencing_token=1), transaction.atomic(slow.alias):
            abort_from(other, slow)
            slow.write_note("stale")

    with pytest.raises(Unavailable, match="collided") as caught:
        write()
    assert not caught.value.outcome_unknown
    assert_unchanged(sites)


def test_calls_that_change_nothing_do_not_abort_the_holder(slow, other, held):
    token = take_over(other).fencing_token
    with slow.store.fenced("a", fencing_token=token):
        assert not acquire(other.store, holder="rival")
        assert renew(other.store, held) is None
        with pytest.raises(StaleFencingToken):
            save(other.store, 2)
        backend_of(other.store).run(ending(turns.HandedBack()))
        slow.notes()
        slow.write_note("kept")
    assert other.notes() == {"kept"}


def test_a_batch_does_not_abort_the_holder_of_a_lease_that_it_has_lost(slow, other, held):
    kept = acquire(other.store, "b", ttl=3600)
    token = take_over(other).fencing_token
    with slow.store.fenced("a", fencing_token=token):
        assert other.store.renew_leases([held, kept])["b"]
        other.store.release_leases([held, kept])
        assert other.store.acquire_leases(["a", "b"], "rival")["b"]
        slow.notes()
        slow.write_note("kept")
    assert other.notes() == {"kept"}


LOCKS = {
    "lock": lambda txn: fences.lock(txn, "a"),
    "lock_all": lambda txn: fences.lock_all(txn, ["a"])["a"],
    "lock_existing": lambda txn: fences.lock_existing(txn, ["a"])["a"],
    "lock_existing, skipping": lambda txn: fences.lock_existing(txn, ["a"], 1)["a"],
    "try_lock": lambda txn: fences.try_lock(txn, ["a"], existing=())["a"],
    "try_lock_if": lambda txn: fences.try_lock_if(txn, "a")["a"],
}


@pytest.mark.parametrize("lock", LOCKS.values(), ids=LOCKS)
def test_code_that_only_locks_a_fence_and_writes_another_row_is_fenced(slow, other, held, lock):
    def write_note(txn):
        fences.check(txn, lock(txn), 1)
        slow.write_note("stale")

    with slow.overtaken(partial(take_over, other)), pytest.raises(StaleFencingToken):
        Database(slow.alias).write(write_note)
    assert not other.notes()


def test_a_callers_write_after_a_call_that_only_locks_a_fence_is_fenced(slow, other, held):
    def lock_and_write():
        with transaction.atomic(slow.alias):
            Database(slow.alias).write(LOCKS["lock"])
            slow.write_note("stale")

    with slow.overtaken(partial(take_over, other)), pytest.raises((Unavailable, OperationalError)):
        lock_and_write()
    assert not other.notes()


@pytest.mark.parametrize("lock", LOCKS.values(), ids=LOCKS)
def test_code_that_locks_a_fence_and_writes_nothing_spares_the_holder(slow, other, held, lock):
    with slow.store.fenced("a", fencing_token=1):
        Database(other.alias).write(lambda txn: fences.live_lease(txn, lock(txn)))
        slow.notes()
        slow.write_note("kept")
    assert other.notes() == {"kept"}


def test_a_batch_of_renewals_is_not_starved_by_saves_elsewhere(slow, other):
    def save_in_between(execute, sql, parameters, *arguments):
        if sql.startswith("UPDATE") and {"a", "b"} <= set(parameters):
            versions.append(len(versions) + 1)
            save(other.store, versions[-1])
            slow.notes()
        return execute(sql, parameters, *arguments)

    grants, versions = slow.store.acquire_leases(["a", "b", "c"], "worker").values(), []
    with slow.connection.execute_wrapper(save_in_between):
        renewed = slow.store.renew_leases(grants)
    assert versions
    assert [each.identity for each in renewed.values()] == ["a", "b", "c"]


def test_an_erasure_leaves_nothing_of_a_save_that_it_did_not_see(slow, other, held):
    with slow.overtaken(partial(save, other.store, 2)):
        assert slow.store.erase("a")
    assert other.store.load_session_snapshot("s") is None
    assert not list(verification.orphans(Database(other.alias), ""))


@pytest.mark.parametrize(
    "use", [lambda site: save(site.store, 2), lambda site: send(site.inbox, "m")]
)
def test_pruning_spares_an_identity_that_is_used_meanwhile(slow, other, held, use):
    slow.store.release_leases([held])
    since = datetime.now(UTC)
    eventually(lambda: datetime.now(UTC) > since + timedelta(milliseconds=1))
    with slow.overtaken(partial(use, other)):
        assert not Database(slow.alias).write(lambda txn: expiry.erase_if_idle(txn, "a", since))
    assert state_of(slow.store)


def test_a_thread_goes_on_from_its_newest_checkpoint_on_any_node(sites):
    # Ids that a node has drawn and not used put it ahead of the others.
    with transaction.atomic(sites[0].alias):
        sites[0].sql(
            "INSERT INTO continuity_langgraph_checkpoint (identity, checkpoint_id, namespace, run, "
            "payload) SELECT 'x', seq, '', '', '' FROM seq_1_to_500"
        )
        transaction.set_rollback(True, sites[0].alias)
    graphs = [echo(ContinuitySaver(using=site.alias)) for site in sites]
    for turn in range(6):
        with graphs[turn % 3].checkpointer.hold("t"):
            assert len(say(graphs[turn % 3], str(turn))) == 2 * turn + 2
    assert log_of(graphs[0])[::2] == list("012345")
    tokens = [each.fencing_token for each in sites[0].store.list_events(kind="lease_acquired")]
    assert tokens == [6, 5, 4, 3, 2, 1]


def test_an_overtaken_write_of_the_saver_is_refused(slow, other, held):
    task = Task("", "checkpoint", "task", "", [NewWrite(0, "log", ("null", b""))])
    with slow.overtaken(partial(take_over, other)), pytest.raises(StaleFencingToken):
        backend_of(slow.store).run(PutWrites(identity="a", fencing_token=1, task=task))
    assert not Write.objects.using(slow.alias).exists()


def test_sends_through_two_nodes_keep_their_order(slow, other):
    send(slow.inbox, "1")
    with slow.overtaken(partial(send, other.inbox, "2")):
        send(slow.inbox, "3")
    other.inbox.handler("")(append)
    other.inbox.drain()
    assert state_of(slow.store) == b"123"


def test_a_message_id_is_taken_once(slow, other):
    with slow.overtaken(partial(send, other.inbox, "m")), pytest.raises(MessageConflict):
        slow.inbox.send("a", b"other data", message_id="m")


def test_a_message_is_claimed_once(slow, other):
    send(slow.inbox, "m")
    with slow.overtaken(partial(claim, other.store, "first"), at="INSERT") as first:
        second = claim(slow.store, "second")
    assert (len(first[0].turns), len(second.turns)) == (1, 0)


def test_a_message_that_is_claimed_meanwhile_is_not_cancelled(slow, other):
    send(slow.inbox, "m")
    with slow.overtaken(partial(claim, other.store)):
        assert not slow.inbox.cancel("a", "m")
    assert states(other.inbox) == {"m": "running"}


@pytest.mark.parametrize(
    "operation",
    [
        ending(turns.Done(None, [], b"result")),
        turns.EndTurns([ending(turns.Done(None, [], b"result"))]),
        turns.RecordStep("a", "m", 1, "step", b"1"),
        turns.TakeMore("a", "m", 1, 0, 10),
    ],
    ids=lambda operation: type(operation).__name__,
)
def test_an_overtaken_turn_changes_nothing(slow, other, operation):
    send(slow.inbox, "m", "n")
    claim(slow.store)
    with slow.overtaken(partial(take_over, other)), pytest.raises(StaleFencingToken):
        backend_of(slow.store).run(operation)
    assert states(other.inbox) == {"m": "running", "n": "waiting"}


def test_waiters_on_every_node_take_turns(sites):
    def count(number):
        for _ in range(3):
            with sites[number % 3].store.hold("a", wait=60) as agent:
                agent.save((agent.load() or b"") + b".")

    in_threads(6, count)
    assert state_of(sites[0].store) == b"." * 18


def test_a_node_that_was_cut_off_catches_up_on_large_snapshots(slow, other):
    chance = Random(1)
    with slow.node.cut_off():
        eventually(lambda: other.node.status("wsrep_cluster_size") == "2")
        with other.store.hold("a") as agent:
            for _ in range(20):
                agent.save(last := chance.randbytes(2 * 1024 * 1024))
    # Galera closes a node's connections when it leaves the cluster.
    slow.connection.close()
    assert revision_of(state_of(slow.store)) == revision_of(last)


def test_a_new_stores_first_write_gives_keyless_writers_on_other_nodes_time(slow, other, configure):
    with transaction.atomic(slow.alias):
        save(slow.store, identity="late", session="late")
        configure(ENCRYPTION_KEYS=[KEY])
        save(other.store)
    assert other.store.load_session_snapshot("late").data == b"state"
    configure(ENCRYPTION_KEYS=None)
    with pytest.raises(EncryptionKeyMissing):
        save(slow.store, identity="b", session="b")
