"""MobKit's delete may be the first half of an undo, so it hides snapshots until the lease ends."""

from datetime import UTC, datetime

import pytest
from django.urls import reverse

from continuity.db.transactions import Database
from continuity.errors import SessionConflict
from continuity.models import Fence, PastSnapshot, SessionOwner, SessionSnapshot, SnapshotPart
from continuity.store.maintenance import bundles
from continuity.store.storage.codec import PART_SIZE
from tests.contrib.test_mobkit import Gateway
from tests.factories import UserFactory
from tests.support import calls
from tests.support.stored import KEY, OTHER_KEY, entries, run

pytestmark = pytest.mark.by_database


def rows_left():
    models = SessionSnapshot, PastSnapshot, SnapshotPart, SessionOwner
    return sum(model._base_manager.filter(identity="a").count() for model in models)


def deleted_in_a_reset(backend):
    gateway = Gateway(backend).start()
    gateway.save(2, data=b"memory")
    gateway.bind(session_id="next", generation=1)
    gateway.save(session="next", generation=1)
    gateway.delete_record()
    return gateway


def release(gateway, *others):
    grants = [{"identity": each, "fencing_token": 1, "ttl": 1000} for each in ("a", *others)]
    gateway.call("release_leases", grants=grants)


def renew_another(backend):
    grant = {"identity": "b", "fencing_token": 1, "ttl": 1000}
    Gateway(backend, "b").call("renew_leases", grants=[grant])


def test_an_undone_delete_restores_the_old_session_with_its_history(backend, store):
    gateway = deleted_in_a_reset(backend)
    gateway.delete_record()
    gateway.bind(checkpoint_version=2)
    release(gateway)
    assert (gateway.load(), entries(store), gateway.load("next")) == (b"memory", [2, 1], None)
    run("verify")


def test_hidden_snapshots_appear_in_no_load_list_export_or_admin_page(backend, store, client):
    gateway = deleted_in_a_reset(backend)
    assert gateway.load() is backend.load_session_snapshot("s", entry=1) is None
    assert list(backend.list_snapshots()) == list(backend.list_history("s")) == []
    assert not SessionSnapshot.objects.exists()
    assert gateway.delete_snapshot() is False
    run("verify")
    assert Database("default").read(lambda txn: bundles.read(txn, "a").session_ids) == []
    client.force_login(UserFactory(superuser=True))
    for model in ("continuityrecord", "sessionsnapshot"):
        page = client.get(reverse(f"admin:continuity_{model}_changelist"), {"q": "next"})
        assert list(page.context["cl"].result_list) == []
    with pytest.raises(SessionConflict):
        calls.save(store, identity="b")


ENDINGS = {
    "release": lambda store, gateway: release(gateway),
    "release of several": lambda store, gateway: (calls.acquire(store, "b"), release(gateway, "b")),
    "takeover": lambda store, gateway: (calls.expire(), calls.acquire(store)),
    "revoke": lambda store, gateway: store.revoke_lease("a", fencing_token=1),
    "erase": lambda store, gateway: store.erase("a"),
    "the store's delete": lambda store, _: store.delete_continuity_record("a", fencing_token=1),
    "expiry, and a renewal": lambda store, gateway: (calls.expire(), renew_another(store)),
    "expiry, and a prune": lambda store, gateway: (calls.expire(), run("prune", "--keep", "9")),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_hidden_snapshots_are_removed_when_the_lease_ends(store, ending):
    gateway = Gateway(store).start()
    gateway.save(2, data=bytes(PART_SIZE + 1))
    gateway.delete_record()
    run("prune", "--keep", "9")
    assert rows_left() == 4
    ENDINGS[ending](store, gateway)
    assert (rows_left(), Fence.objects.get(pk="a").hidden_at) == (0, None)


def test_any_renewal_removes_the_hidden_snapshots_of_a_crashed_runtime(backend):
    deleted_in_a_reset(backend)
    calls.expire()
    renew_another(backend)
    assert rows_left() == 0


def test_a_record_for_another_session_does_not_restore_hidden_snapshots(store):
    gateway = deleted_in_a_reset(store)
    gateway.bind(session_id="new")
    assert (gateway.load(), rows_left()) == (None, 1)


def test_a_save_between_delete_and_undo_restarts_only_its_own_session(store):
    gateway = deleted_in_a_reset(store)
    gateway.save(session="next", data=b"anew")
    gateway.bind()
    assert (gateway.load(), gateway.load("next")) == (b"memory", b"anew")
    assert entries(store, "next") == [1]


def test_a_delete_after_the_lease_has_ended_removes_snapshots_at_once(store):
    release(gateway := Gateway(store).start())
    gateway.delete_record()
    assert rows_left() == 0


def test_hidden_snapshots_under_an_outside_token_stay_until_they_expire(store):
    (gateway := Gateway(store)).bind()
    gateway.save()
    gateway.delete_record()
    renew_another(store)
    gateway.bind()
    assert gateway.load() == b"state"
    gateway.delete_record()
    Fence.objects.filter(pk="a").update(hidden_at=datetime(2000, 1, 1, tzinfo=UTC))
    renew_another(store)
    assert rows_left() == 0


def test_reencrypt_covers_hidden_snapshots(store, configure):
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    gateway = deleted_in_a_reset(store)
    configure(ENCRYPTION_KEYS=[KEY, OTHER_KEY])
    run("reencrypt")
    configure(ENCRYPTION_KEYS=[KEY])
    gateway.bind()
    assert gateway.load() == b"memory"
