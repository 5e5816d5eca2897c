from uuid import uuid4

import pytest

from continuity.errors import SessionConflict, StaleFencingToken, StaleGeneration
from continuity.types import Record
from tests.support.calls import (
    acquire,
    bind,
    delete_snapshot,
    fence,
    refused,
    renew,
    resolve,
    save,
)

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


def test_resolving_answers_for_every_identity(store):
    record = bind(store, generation=2, checkpoint_version=3)
    assert record == Record("a", "runtime", "s", 2, 3)
    assert store.resolve_many(["missing", "a", "a"]) == {"missing": None, "a": record}


def test_uuids_are_keys(store):
    identity, runtime, session = uuid4(), uuid4(), uuid4()
    record = bind(store, identity=identity, agent_runtime_id=runtime, session_id=session)
    assert record == Record(str(identity), str(runtime), str(session), 0, 0)
    assert store.resolve_many([identity]) == {str(identity): record}
    save(store, identity=identity, session=session)
    assert store.load_session_snapshot(session).data == b"state"


def test_a_generation_cannot_fall(store):
    bind(store, generation=2)
    with refused(StaleGeneration, identity="a", presented=1, current=2):
        bind(store, token=9, generation=1)


def test_a_first_record_cannot_be_behind_the_identitys_snapshots(store):
    save(store, session="old", generation=1)
    save(store, session="older", generation=3)
    with refused(StaleGeneration, presented=2, current=3):
        bind(store, generation=2)


def test_a_rebind_keeps_the_version_and_the_earlier_snapshot(store):
    bind(store)
    save(store, 7)
    assert bind(store, session_id="next") == resolve(store) == Record("a", "runtime", "next", 0, 7)
    assert store.load_session_snapshot("s").data == b"state"


def test_an_upsert_can_raise_the_version_and_change_the_runtime(store):
    bind(store, checkpoint_version=2)
    bind(store, checkpoint_version=5, agent_runtime_id="new")
    assert resolve(store) == Record("a", "new", "s", 0, 5)


def test_a_record_created_after_saves_takes_the_highest_version_of_its_generation(store):
    save(store, 50, session="earlier", generation=0)
    save(store, 4, session="s", generation=1)
    save(store, 6, session="other", generation=1)
    assert bind(store, generation=1, checkpoint_version=2).checkpoint_version == 6


def test_a_new_generation_counts_from_the_given_version(store):
    bind(store)
    save(store, 7)
    assert bind(store, session_id="next", generation=1).checkpoint_version == 0


@pytest.mark.parametrize("own", [bind, save])
@pytest.mark.parametrize(
    "take",
    [lambda store: bind(store, identity="b"), lambda store: save(store, 2, identity="b")],
    ids=["by upsert", "by save"],
)
def test_another_identitys_session_cannot_be_taken(store, own, take):
    own(store, identity="secret")
    with refused(SessionConflict, identity="b", session_id="s") as caught:
        take(store)
    assert "secret" not in str(caught.value)


def test_a_session_stays_owned_while_it_is_bound_or_saved(store):
    bind(store)
    delete_snapshot(store, save(store).revision)
    with refused(SessionConflict):
        bind(store, identity="b")
    revision = save(store, 2).revision
    bind(store, session_id="next")
    with refused(SessionConflict):
        bind(store, identity="b")
    delete_snapshot(store, revision)
    assert bind(store, identity="b").session_id == "s"


def test_a_session_that_was_never_saved_is_free_after_a_rebind(store):
    bind(store)
    bind(store, session_id="next")
    assert bind(store, identity="b").session_id == "s"


def test_deleting_removes_the_record_and_all_its_snapshots_and_no_others(store):
    for session, version in (("first", 1), ("s", 2)):
        bind(store, session_id=session)
        save(store, version, session=session)
    save(store, identity="b", session="theirs")
    store.delete_continuity_record("a", fencing_token=1)
    assert resolve(store) is None
    assert [info.session_id for info in store.list_snapshots()] == ["theirs"]
    assert bind(store, identity="c", session_id="first").identity == "c"


def test_deleting_nothing_succeeds_and_sets_the_fence(store):
    store.delete_continuity_record("a", fencing_token=4)
    assert fence() == 4


def test_the_lease_outlives_the_record_and_its_token_can_bring_it_back(store):
    grant = acquire(store)
    bind(store, generation=3)
    store.delete_continuity_record("a", fencing_token=1)
    assert renew(store, grant) == grant
    assert bind(store, generation=2).generation == 2


def test_a_late_save_does_not_bring_a_deleted_identity_back(store):
    acquire(store)
    bind(store)
    store.revoke_lease("a", fencing_token=1)
    store.delete_continuity_record(
        "a", fencing_token=acquire(store, holder="operator").fencing_token
    )
    with refused(StaleFencingToken):
        save(store, token=1)
    with refused(StaleFencingToken):
        bind(store, token=1)
