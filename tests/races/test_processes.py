"""Processes that start each round at the same moment. Any other error fails the test."""

from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from continuity.errors import SessionConflict, StaleCheckpointVersion, StaleFencingToken
from continuity.store import ContinuityStore
from tests.support.calls import acquire, bind, resolve, save
from tests.support.concurrency import LONGEST_WAIT, in_processes, in_threads, together

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

store = ContinuityStore()
ROUNDS = 8


def rounds():
    for number in range(ROUNDS):
        together()
        yield number


def succeeds(call, refusal):
    try:
        call()
    except refusal:
        return False
    return True


def winners_by_round(results):
    return [[number for number, won in enumerate(row) if won] for row in zip(*results, strict=True)]


def acquire_new_identities(number):
    return [acquire(store, f"new:{n}", f"worker {number}") for n in rounds()]


def test_only_one_of_eight_processes_acquires_a_new_identity(race):
    results = race(8, acquire_new_identities)
    for row in zip(*results, strict=True):
        (winner,) = filter(None, row)
        assert winner.fencing_token == 1
        assert {result.holder for result in row} == {winner.holder}


def acquire_crossing_batches(number):
    tokens = []
    for n in rounds():
        batch = ["a", f"new:{n}", "b", f"new:{n + 1}", "z"][:: 1 if number % 2 else -1]
        grants = store.acquire_leases(batch, "the same holder")
        store.renew_leases(grants.values())
        store.release_leases(grants.values())
        tokens.append(grants["a"].fencing_token)
    return tokens


def test_batches_in_opposite_orders_never_deadlock_or_share_a_token(race):
    results = race(4, acquire_crossing_batches)
    assert sorted(token for row in results for token in row) == list(range(1, 4 * ROUNDS + 1))


def create_neighbours(number):
    def create(thread):
        for n in range(3):
            key = f"{n}:{number}:{thread}"
            with store.hold(key) as agent:
                agent.save(b"state")
            # At serializable, a fenced block may rightly fail to commit.
            if connection.vendor != "postgresql":
                with store.fenced(f"{key}:fenced", fencing_token=1):
                    pass

    return in_threads(8, create)


def test_sixteen_threads_create_neighbouring_identities_without_an_error(race):
    race(2, create_neighbours)
    assert len(list(store.list_snapshots())) == 48


def save_the_same_version(number):
    return [
        succeeds(lambda n=n: save(store, n + 1, data=b"%d" % number), StaleCheckpointVersion)
        for n in rounds()
    ]


def test_one_save_wins_each_version(race):
    bind(store)
    winners = winners_by_round(race(4, save_the_same_version))
    assert [len(each) for each in winners] == [1] * ROUNDS
    assert store.load_session_snapshot("s").data == b"%d" % winners[-1][0]


def claim_the_same_session(number):
    def claim(n):
        if number % 2:
            return bind(store, identity=f"{n}:{number}", session_id=f"s{n}")
        return save(store, identity=f"{n}:{number}", session=f"s{n}")

    return [succeeds(lambda n=n: claim(n), SessionConflict) for n in rounds()]


def test_one_identity_wins_a_session_whether_it_binds_or_saves(race):
    winners = winners_by_round(race(4, claim_the_same_session))
    assert [len(each) for each in winners] == [1] * ROUNDS
    owners = {each.identity for each in [*store.list_records(), *store.list_snapshots()]}
    assert owners == {f"{n}:{winner}" for n, (winner,) in enumerate(winners)}


def count_under_holds(number):
    for _ in range(ROUNDS):
        with store.hold("a", wait=LONGEST_WAIT) as agent:
            agent.save(b"%d" % (int(agent.load() or 0) + 1))


def test_holds_lose_no_update(race):
    race(4, count_under_holds)
    assert store.load_session_snapshot(resolve(store).session_id).data == b"%d" % (4 * ROUNDS)


def count_while_superseding_each_other(number):
    """With one holder name, every acquire takes over at once."""
    acknowledged = 0
    for _ in range(5 * ROUNDS):
        token = acquire(store, holder="the same holder").fencing_token
        count = int(store.load_session_snapshot("s").data)
        # The version always rises, so that only the fence can refuse it.
        write = partial(save, store, token, token=token, data=b"%d" % (count + 1))
        acknowledged += succeeds(write, StaleFencingToken)
    return acknowledged


def test_the_fence_alone_loses_no_acknowledged_write(race):
    save(store, 0, token=0, data=b"0")
    acknowledged = sum(race(4, count_while_superseding_each_other))
    assert 0 < acknowledged == int(store.load_session_snapshot("s").data)


def count_in_a_hosts_table(number):
    for _ in rounds():
        with store.fenced("a", fencing_token=1) as alias:
            counter = Group.objects.using(alias).get()
            counter.name = str(int(counter.name) + 1)
            counter.save()


def test_fenced_blocks_take_turns(transactional_db):
    Group.objects.create(name="0")
    in_processes(4, count_in_a_hosts_table)
    assert Group.objects.get().name == str(4 * ROUNDS)
