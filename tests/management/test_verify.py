import os
import pty
import subprocess
import sys

import pytest

from continuity.models import (
    ContinuityRecord,
    Fence,
    Floor,
    PastSnapshot,
    SessionOwner,
    SessionSnapshot,
    SnapshotPart,
)
from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import bind, nothing_changes, save
from tests.support.databases import database_url
from tests.support.servers import ROOT, environment
from tests.support.stored import KEY, converse, damage, run

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


def remove(model, **which):
    return lambda: model.objects.filter(**which).delete()


def change(model, which, **values):
    return lambda: model.objects.filter(**which).update(**values)


A = {"identity": "a"}
HARM = {
    "Entry 5 of session 's' does not match its checksum": lambda: damage(session_id="s"),
    "Entry 3 of session 's' does not match": lambda: damage(PastSnapshot, entry=3),
    "Entry 2 of session 's' does not match its revision": change(
        PastSnapshot, {"entry": 2}, revision="sha256:0"
    ),
    "Entry 2 of session 's' is followed by a gap": remove(PastSnapshot, entry=3),
    "history of session 's' is not all there": remove(PastSnapshot),
    "The history of session 's' has no whole version": change(PastSnapshot, A, is_delta=True),
    "Entry 1 of session 'large' is missing some": remove(SnapshotPart),
    "Session 'large' has a part of no version": change(SnapshotPart, {}, entry=2),
    "Session 's' has history without a later snapshot": remove(SessionSnapshot, **A),
    "has a token above the fence": change(Fence, A, fence=0),
    "Session 's' has no fence": remove(Fence, **A),
    "is ahead of the record": change(ContinuityRecord, A, checkpoint_version=4),
    "Session 's' is bound to a record but has no owner": remove(SessionOwner, **A),
    "Session 'large' has a snapshot but no owner": change(SessionOwner, {"pk": "large"}, **A),
    "'x' has an owner, but no record": lambda: SessionOwner.objects.create(session_id="x", **A),
    "fence is below the floor": lambda: Floor.objects.create(id=1, fence=9),
}


@pytest.fixture
def filled(store):
    bind(store)
    converse(store, 5)
    save(store, identity="b", session="large", data=bytes(PART_SIZE + 1))


def test_a_sound_store_passes(filled):
    with nothing_changes():
        outcome = run("verify")
    assert (outcome.out, outcome.err) == ("Checked 2 identities, and found nothing wrong.\n", "")


@pytest.mark.parametrize("finding", HARM)
def test_damage_is_named(filled, finding):
    HARM[finding]()
    assert finding in run("verify", fails=True).err
    run("verify", "--prefix", "other:")


def test_a_chain_that_is_too_long_is_named(store, monkeypatch):
    converse(store, 6)
    monkeypatch.setattr("continuity.store.maintenance.verification.LONGEST_CHAIN", 3)
    assert "Entry 3 of session 's' ends a chain" in run("verify", fails=True).err


def test_a_missing_key_is_not_called_damage(store, configure):
    converse(store, 3)
    configure(ENCRYPTION_KEYS=[KEY])
    converse(store, 4, first=4)
    configure(ENCRYPTION_KEYS=None)
    *findings, summary = run("verify", fails=True).err.splitlines()
    assert ["key" in finding for finding in findings] == [True] * 3
    assert summary == "Checked 1 identity, and found 3 problems."


@pytest.mark.slow
def test_on_a_terminal_verify_shows_progress_and_exits_non_zero(filled):
    damage(session_id="s")
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        done = subprocess.run(
            [sys.executable, "manage.py", "continuity_verify"],
            cwd=ROOT,
            env=environment(DATABASE_URL=database_url()),
            stderr=terminal,
        )
        assert done.returncode == 1
        assert b"Checking: 0 of 2" in screen.read(4096)
