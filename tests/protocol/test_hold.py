import time
from uuid import UUID

import pytest

from continuity.errors import InvalidRequest, LeaseHeld, StaleFencingToken, TooLarge
from tests.support.calls import acquire, bind, refused, renew, resolve, save
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_threads

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


def test_the_first_hold_creates_the_record_and_the_next_resumes(store):
    with store.hold("a") as agent:
        assert agent.load() is None
        assert (agent.record.generation, agent.record.checkpoint_version) == (0, 0)
        assert UUID(agent.record.session_id) != UUID(agent.record.agent_runtime_id)
        agent.save(b"one")
        agent.save(b"two")
        assert agent.record == resolve(store)
    assert not agent.lost.is_set()
    with store.hold("a") as again:
        assert (again.load(), again.fencing_token, again.record) == (b"two", 2, agent.record)
        assert again.save(b"").checkpoint_version == 3
        assert again.load() == b""


def test_a_contended_hold_raises_and_its_body_never_runs(store):
    with store.hold("a", holder="same label"):
        rival = store.hold("a", holder="same label", wait=0.1)
        with refused(LeaseHeld, identity="a") as caught, rival:
            pytest.fail("two holders at once")
        assert "same label" in caught.value.holder


def test_the_longest_label_still_gives_unique_names(store):
    with store.hold("a", holder="x" * 255), refused(LeaseHeld):
        store.hold("a", holder="x" * 255).__enter__()


def test_a_hold_waits_for_the_lease_to_end(store):
    acquire(store, ttl=0.3)
    with store.hold("a", wait=LONGEST_WAIT) as agent:
        assert agent.fencing_token == 2


@pytest.mark.parametrize("options", [{"wait": -1}, {"wait": None}, {"ttl": 0}, {"holder": ""}])
def test_bad_hold_options_are_refused_by_name(store, options):
    with refused(InvalidRequest) as caught:
        store.hold("a", **options).__enter__()
    assert list(caught.value.fields) == list(options)


def test_the_lease_is_released_when_the_body_raises(store):
    with pytest.raises(ZeroDivisionError), store.hold("a"):
        raise ZeroDivisionError
    assert list(store.list_leases()) == []


def test_the_lease_is_renewed_beyond_its_ttl(store):
    with store.hold("a", ttl=1.5) as agent:
        assert not agent.lost.wait(2)
        assert not acquire(store, holder="rival")


def test_a_renewal_reports_a_takeover(store):
    with store.hold("a", ttl=6) as agent:
        store.revoke_lease("a", fencing_token=agent.fencing_token)
        # Well before the lease's deadline, which would also set `lost`.
        assert agent.lost.wait(5)


def test_a_superseded_hold_changes_nothing_and_leaves_its_successor_alone(store):
    with store.hold("a") as agent:
        store.revoke_lease("a", fencing_token=agent.fencing_token)
        successor = acquire(store, holder="successor")
        with refused(StaleFencingToken):
            agent.save(b"late")
        assert agent.lost.is_set()
        with refused(StaleFencingToken):
            agent.reset()
    assert renew(store, successor) == successor


def test_the_version_of_a_failed_save_is_not_used_again(store):
    with store.hold("a") as agent:
        with refused(TooLarge):
            agent.save(bytes(64 * 2**20 + 1))
        assert agent.save(b"ok").checkpoint_version == 2


def test_threads_may_share_an_agent(store):
    with store.hold("a") as agent:
        infos = in_threads(6, lambda number: agent.save(b"%d" % number))
    assert sorted(info.checkpoint_version for info in infos) == [1, 2, 3, 4, 5, 6]


def test_a_reset_starts_an_empty_session_in_the_next_generation(store):
    with store.hold("a") as agent:
        agent.save(b"old")
        before = agent.record
        after = agent.reset()
        assert after == agent.record == resolve(store)
        assert (after.generation, after.agent_runtime_id) == (1, before.agent_runtime_id)
        assert agent.load() is None
        assert agent.save(b"new").checkpoint_version == 1
    assert store.load_session_snapshot(before.session_id).data == b"old"


def test_an_agent_cannot_write_after_its_block(store):
    with store.hold("a") as agent:
        pass
    with refused(InvalidRequest, detail="The hold on 'a' has ended."):
        agent.save(b"late")
    with refused(InvalidRequest):
        agent.reset()


def test_a_hold_continues_a_record_that_was_written_by_hand(store):
    bind(store, token=40, generation=2)
    save(store, 8, token=40, generation=2)
    with store.hold("a") as agent:
        assert agent.load() == b"state"
        assert (agent.save(b"next").checkpoint_version, agent.fencing_token) == (9, 41)


def test_a_first_hold_is_not_barred_by_snapshots_without_a_record(store):
    save(store, 4, generation=2)
    with store.hold("a") as agent:
        assert (agent.record.generation, agent.save(b"new").checkpoint_version) == (2, 5)


def test_entering_a_hold_again_is_refused_and_does_not_disturb_the_first_block(store):
    hold = store.hold("a")
    with hold as agent:
        with refused(LeaseHeld):
            hold.__enter__()
        agent.save(b"still mine")
    assert list(store.list_leases()) == []


def test_no_thread_outlives_the_holds(store):
    with store.hold("a"):
        assert background_threads()
    eventually(lambda: not background_threads())


def test_lost_stays_clear_after_a_hold_that_ended_well(store):
    with store.hold("a", ttl=1) as agent:
        pass
    time.sleep(1.1)
    assert not agent.lost.is_set()
