"""Any sequence of calls gives the same answers as the rules, written out over dicts."""

from dataclasses import replace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from continuity.errors import ContinuityError
from continuity.store import ContinuityStore
from continuity.types import LeaseGrant, Record, revision_of
from tests.support import calls
from tests.support.model import Model, Refusal, Saved

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

IDENTITIES = ["a", "A"]
SESSIONS = ["s", "S", "t"]

identities = st.sampled_from(IDENTITIES)
sessions = st.sampled_from(SESSIONS)
generations = st.integers(0, 2)
versions = st.integers(0, 4)
contents = st.sampled_from([b"", b"x"])
# Relative to the fence, so that most calls pass the fence check.
offsets = st.sampled_from([0, 0, 0, 0, -1, 1])


def outcome(call):
    try:
        return call()
    except (ContinuityError, Refusal) as error:
        return error.code


def test_the_store_agrees_with_the_model(store):
    seen = set()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            for table in calls.STORE_MODELS:
                table.objects.all().delete()
            self.model = Model()

        def token(self, identity, offset):
            return max(0, self.model.fence(identity) + offset)

        def agree(self, on_store, on_model):
            expected = outcome(on_model)
            assert outcome(on_store) == expected
            if isinstance(expected, str):
                seen.add(expected)

        @rule(identity=identities, holder=st.sampled_from(["one", "two"]))
        def acquire(self, identity, holder):
            grant = calls.acquire(store, identity, holder, ttl=3600)
            assert (grant.fencing_token if grant else None) == self.model.acquire(identity, holder)

        @rule(identity=identities)
        def expire(self, identity):
            if self.model.expire(identity):
                calls.expire(identity)

        @rule(identity=identities, offset=offsets)
        def renew(self, identity, offset):
            token = self.token(identity, offset)
            renewed = calls.renew(store, LeaseGrant(identity, token, "anyone", 1))
            assert bool(renewed) == self.model.renew(identity, token)

        @rule(identity=identities, offset=offsets)
        def release(self, identity, offset):
            token = self.token(identity, offset)
            store.release_leases([LeaseGrant(identity, token, "anyone", 1)])
            self.model.release(identity, token)

        @rule(identity=identities, offset=offsets)
        def revoke(self, identity, offset):
            token = self.token(identity, offset)
            revoked = store.revoke_lease(identity, fencing_token=token)
            assert revoked == self.model.revoke(identity, token)

        @rule(
            identity=identities,
            session=sessions,
            at=st.tuples(generations, versions),
            offset=offsets,
        )
        def upsert(self, identity, session, at, offset):
            record, token = Record(identity, "runtime", session, *at), self.token(identity, offset)
            self.agree(
                lambda: store.upsert_continuity_record(record, fencing_token=token),
                lambda: self.model.upsert(record, token),
            )

        @rule(
            identity=identities,
            session=sessions,
            at=st.tuples(generations, versions),
            data=contents,
            offset=offsets,
            as_bound=st.booleans(),
        )
        def save(self, identity, session, at, data, offset, as_bound):
            saved = Saved(identity, *at, self.token(identity, offset), data)
            if as_bound and (record := self.model.records.get(identity)):
                session, saved = record.session_id, replace(saved, generation=record.generation)
            self.agree(
                lambda: calls.save(store, session=session, **vars(saved)).size,
                lambda: self.model.save(session, saved),
            )

        @rule(session=sessions, data=contents, offset=st.none() | offsets)
        def delete_snapshot(self, session, data, offset):
            owner = self.model.owner(session) or "a"
            token = None if offset is None else self.token(owner, offset)
            self.agree(
                lambda: calls.delete_snapshot(store, revision_of(data), token, session),
                lambda: self.model.delete_snapshot(session, data, token),
            )

        @rule(identity=identities, offset=offsets)
        def delete_record(self, identity, offset):
            token = self.token(identity, offset)
            self.agree(
                lambda: store.delete_continuity_record(identity, fencing_token=token),
                lambda: self.model.delete_record(identity, token),
            )

        @rule(identity=identities)
        def erase(self, identity):
            if identity in self.model.fences:
                # Earlier events count too, and the model has none.
                assert store.erase(identity) >= self.model.erase(identity)

        @rule(n=st.integers(0, 4))
        def raise_floor(self, n):
            ContinuityStore().raise_fencing_floor(n)
            self.model.raise_floor(n)

        @invariant()
        def same_state(self):
            model, store = self.model, ContinuityStore()
            assert store.resolve_many(IDENTITIES) == {i: model.records.get(i) for i in IDENTITIES}
            assert {
                s.session_id: Saved(
                    s.identity, s.generation, s.checkpoint_version, s.fencing_token, s.data
                )
                for s in filter(None, map(store.load_session_snapshot, SESSIONS))
            } == model.snapshots
            assert {
                lease.identity: (lease.holder, lease.fence, lease.live)
                for lease in store.list_leases()
            } == model.standing_leases()
            assert store.max_fencing_token() == max(model.floor, *map(model.fence, IDENTITIES))

    run_state_machine_as_test(Machine, settings=settings(max_examples=30, stateful_step_count=40))
    # Agreement proves nothing about a rule that the run never reached.
    assert seen == {
        "stale_fencing_token",
        "lease_held",
        "stale_generation",
        "stale_checkpoint_version",
        "binding_mismatch",
        "session_conflict",
    }
