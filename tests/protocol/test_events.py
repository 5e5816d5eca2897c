from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth import get_user_model

from continuity.errors import BindingMismatch, StaleFencingToken
from tests.support.calls import acquire, bind, delete_snapshot, expire, renew, save

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


def test_an_identitys_events_are_listed_newest_first_and_outlive_its_record(store, way):
    acquire(store, holder="one", ttl=5)
    bind(store)
    bind(store, session_id="t")
    bind(store, session_id="u", generation=1)
    expire()
    acquire(store, holder="two", ttl=6)
    info = save(store, session="u", generation=1, token=2, data=b"private")
    delete_snapshot(store, info.revision, token=2, session="u")
    with pytest.raises(StaleFencingToken):
        save(store)
    store.delete_continuity_record("a", fencing_token=2)
    store.revoke_lease("a", fencing_token=2)

    def moved(before, after, generation):
        previous = {"previous_session_id": before, "previous_generation": 0}
        return {"session_id": after, "generation": generation, **previous}

    taken = {"holder": "two", "ttl_ms": 6000, "previous_holder": "one", "previous_token": 1}
    last = {"session_id": "u", "generation": 1}
    expected = [
        ("lease_acquired", "one", 1, {"holder": "one", "ttl_ms": 5000}),
        ("record_created", "one", 1, {"session_id": "s", "generation": 0}),
        ("record_rebound", "one", 1, moved("s", "t", 0)),
        ("record_reset", "one", 1, moved("t", "u", 1)),
        ("lease_taken_over", "two", 2, taken),
        ("snapshot_deleted", "two", 2, {**last, "checkpoint_version": 1}),
        ("write_refused", "one", 1, {"fence": 2, "holder": "one"}),
        ("record_deleted", "two", 2, {**last, "snapshots": 0}),
        ("lease_revoked", "", 2, {"holder": "two"}),
    ]
    if way != "in-process":
        user = get_user_model().objects.get().username
        expected = [(kind, user, token, details) for kind, _, token, details in expected]
    events = list(store.list_events())
    assert [(e.kind, e.actor, e.fencing_token, e.details) for e in events] == expected[::-1]
    assert all(abs(event.at - datetime.now(UTC)) < timedelta(minutes=5) for event in events)


def test_routine_calls_and_calls_that_change_nothing_record_no_event(store):
    grant = acquire(store)
    bind(store)
    before = list(store.list_events())
    save(store)
    renew(store, grant)
    bind(store, agent_runtime_id="another")
    acquire(store, holder="rival")
    delete_snapshot(store, "sha256:0", token=1)
    store.revoke_lease("a", fencing_token=9)
    store.delete_continuity_record("unknown", fencing_token=0)
    with pytest.raises(BindingMismatch):
        save(store, 2, session="t")
    store.release_leases([grant])
    assert list(store.list_events()) == before


def test_a_refusal_is_recorded_once_for_each_identity_and_token(store):
    for identity in "ab":
        bind(store, token=5, identity=identity, session_id=identity)
    for identity, token in [("a", 1), ("a", 1), ("a", 2), ("b", 1), ("a", 1)]:
        with pytest.raises(StaleFencingToken):
            store.delete_continuity_record(identity, fencing_token=token)
    refusals = [
        (each.identity, each.fencing_token) for each in store.list_events(kind="write_refused")
    ]
    assert refusals == [("b", 1), ("a", 2), ("a", 1)]
    assert [each.kind for each in store.list_events(identity="b")] == [
        "write_refused",
        "record_created",
    ]
    assert list(store.list_events(kind="not_yet_invented")) == []
