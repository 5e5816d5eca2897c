"""Short forms of the store's calls. They default to identity "a" and session "s"."""

from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from continuity.db.transactions import Database
from continuity.models import (
    AwaitedReply,
    ContinuityRecord,
    CronSchedule,
    Encryption,
    Fence,
    Floor,
    Lease,
    PastSnapshot,
    SessionOwner,
    SessionSnapshot,
    SnapshotPart,
)
from continuity.store.maintenance import interventions
from tests.factories import RecordFactory

AWKWARD_KEYS = [
    "a.b",
    "x.json",
    "a%2Fb",
    "what?",
    "#1",
    "支援:一",
    "<b>x",
    "a+b&c=d",
    "_5F",
    "'\"\\",
]


def acquire(store, identity="a", holder="worker", **options):
    return store.acquire_leases([identity], holder, **options)[identity]


def renew(store, grant, **options):
    return store.renew_leases([grant], **options)[grant.identity]


def resolve(store, identity="a"):
    return store.resolve_many([identity])[identity]


def bind(store, token=1, **fields):
    return store.upsert_continuity_record(RecordFactory(**fields), fencing_token=token)


def save(store, version=1, *, token=1, data=b"state", identity="a", session="s", generation=0):
    return store.save_session_snapshot(
        identity,
        session,
        data,
        generation=generation,
        checkpoint_version=version,
        fencing_token=token,
    )


def delete_snapshot(store, revision, token=None, session="s"):
    return store.delete_session_snapshot_if_current_revision(session, revision, fencing_token=token)


def fence(identity="a"):
    return Fence.objects.get(pk=identity).fence


def expire(identity="a"):
    """Stands in for waiting out the TTL."""
    assert Lease.objects.filter(pk=identity).update(expires_at=datetime(2000, 1, 1, tzinfo=UTC))


def seconds_left(store, identity="a"):
    return acquire(store, identity, "someone else").expires_in_ms / 1000


STORE_MODELS = (
    ContinuityRecord,
    SessionSnapshot,
    PastSnapshot,
    SnapshotPart,
    SessionOwner,
    Fence,
    Floor,
    Encryption,
    CronSchedule,
    AwaitedReply,
)


def everything_stored():
    """Leaves out events, and fences at the floor, which act as missing fences do."""
    untouched = {"fence__in": Floor.objects.values("fence"), "ever_leased": False}
    tables = [model.objects.order_by("pk") for model in STORE_MODELS]
    return [
        list((rows.exclude(**untouched) if rows.model is Fence else rows).values())
        for rows in tables
    ]


@contextmanager
def nothing_changes():
    before = everything_stored()
    yield
    assert everything_stored() == before


@contextmanager
def refused(kind, **carried):
    """The block raises that error with those fields, and changes nothing."""
    with nothing_changes(), pytest.raises(kind) as caught:
        yield caught
    assert {name: getattr(caught.value, name) for name in carried} == carried
    assert caught.value.outcome_unknown is False


def fill(count):
    """Many identities with a lease, a record and a snapshot each, faster than the store could."""
    keys = [f"agent:{n:05}" for n in range(count)]
    now = datetime.now(UTC)
    bound = {"generation": 0, "checkpoint_version": 1}
    saved = {"fencing_token": 1, "revision": "sha256:0", "size": 0, "saved_at": now}
    saved |= {"entry": 1, "oldest_entry": 1, "whole_entry": 0, "payload": b"\x01"}
    Fence.objects.bulk_create(Fence(key, 1, True, "worker", 1000, now) for key in keys)
    ContinuityRecord.objects.bulk_create(ContinuityRecord(key, "r", key, **bound) for key in keys)
    SessionSnapshot.objects.bulk_create(
        SessionSnapshot(session_id=key, identity=key, **bound, **saved) for key in keys
    )
    return keys


def as_an_operator_sees(identity="a"):
    return Database("default").read(lambda txn: interventions.state_of(txn, identity))
