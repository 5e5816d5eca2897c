from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from continuity.db.transactions import Database
from continuity.models import AuditEvent, PastSnapshot, SessionSnapshot
from continuity.store.maintenance import pruning
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import acquire, bind, expire, fence, nothing_changes, save
from tests.support.concurrency import in_background
from tests.support.stored import converse, damage, entries, loadable, run, turns

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.on_lowest]

LAST_YEAR = datetime.now(UTC) - timedelta(days=365)


def age(**which):
    for model in (PastSnapshot, SessionSnapshot):
        model.objects.filter(**which).update(saved_at=LAST_YEAR)


@pytest.mark.parametrize(
    ("arguments", "oldest"),
    [
        (["--keep", 3], 7),
        (["--keep", 0], 10),
        (["--keep", 99], 1),
        (["--older-than", "30d"], 6),
        (["--older-than", "9000h"], 1),
        (["--older-than", "999999999d"], 1),
        (["--older-than", "30d", "--keep", 7], 3),
        (["--keep", 0, "--prefix", "A"], 1),
        (["--keep", 0, "--identity", "a"], 10),
    ],
)
def test_history_is_pruned_by_count_or_age(store, monkeypatch, arguments, oldest):
    monkeypatch.setattr("continuity.store.maintenance.pruning.ROWS_AT_ONCE", 2)
    converse(store, 10)
    age(entry__lte=5)
    with nothing_changes():
        assert f"Would remove {oldest - 1} earlier" in run("prune", "--dry-run", *arguments).out
    assert f"Removed {oldest - 1} earlier" in run("prune", *arguments).out
    assert loadable(store) == turns(range(oldest, 11))
    run("verify")


def test_the_current_snapshot_stays_however_old_it_is(store):
    converse(store, 3)
    age()
    run("prune", "--older-than", "1d", "--superseded-older-than", "1d")
    assert loadable(store) == turns([3])


def test_a_clock_that_went_back_leaves_no_gap(store):
    converse(store, 6)
    age(entry__in=[1, 4])
    run("prune", "--older-than", "1d")
    assert loadable(store) == turns(range(2, 7))


def test_a_pruned_history_still_has_a_whole_version(store):
    converse(store, 10)
    run("prune", "--keep", 3)
    damage()
    assert loadable(store) == turns([7, 8, 9])


@pytest.mark.parametrize("keep", [3, 0])
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_session_whose_snapshot_is_damaged_keeps_its_history(store, keep, flags):
    converse(store, 10)
    damage()
    with nothing_changes():
        assert "Entry 10 of session 's'" in run("prune", "--keep", keep, *flags, fails=True).err


@pytest.fixture
def sessions(store):
    """Identity "a" has moved on from "old" and "recent" to "bound". "b" has no record."""
    acquire(store)
    for generation, session in enumerate(["old", "recent", "bound"]):
        bind(store, session_id=session, generation=generation)
        converse(store, 2, session=session, generation=generation)
    save(store, identity="b", session="unbound")
    age(session_id__in=["old", "bound", "unbound"])
    let_pass(HOUR)
    return lambda: [each.session_id for each in store.list_snapshots()]


def test_superseded_sessions_are_removed_only_when_asked(store, sessions):
    run("prune", "--older-than", "30d")
    with nothing_changes():
        assert "1 superseded" in run("prune", "--superseded-older-than", "30d", "--dry-run").out
    assert "Removed 1 superseded" in run("prune", "--superseded-older-than", "30d").out
    assert (sessions(), entries(store, "old"), fence()) == (["bound", "recent", "unbound"], [], 1)
    (event,) = store.list_events(kind="snapshot_deleted")
    assert (event.actor, event.details["session_id"]) == ("continuity_prune", "old")
    run("verify")


@pytest.mark.parametrize("then", [expire, lambda: let_pass(HOUR)])
def test_a_session_stays_while_its_holder_may_undo_the_reset(store, then):
    acquire(store, ttl=3600)
    bind(store)
    save(store)
    age()
    bind(store, session_id="new", generation=1)
    assert "Removed 0 superseded" in run("prune", "--superseded-older-than", "30d").out
    then()
    assert "Removed 1 superseded" in run("prune", "--superseded-older-than", "30d").out


def test_a_session_that_is_bound_again_at_the_last_moment_stays(store, sessions):
    def rebind_once_it_is_listed(execute, sql, *args):
        result = execute(sql, *args)
        if "EXISTS" in sql and "LIMIT 1000" in sql:
            listed.append(True)
        return result

    def rebind_before_the_transaction(execute, *args):
        if listed and listed.pop():
            with in_background(lambda: bind(store, session_id="old", generation=2)):
                pass
        return execute(*args)

    listed = []
    with (
        connection.execute_wrapper(rebind_before_the_transaction),
        connection.execute_wrapper(rebind_once_it_is_listed),
    ):
        assert "Removed 0" in run("prune", "--superseded-older-than", "30d").out
    assert "old" in sessions()


def test_every_batch_leaves_a_sound_history(store, monkeypatch):
    monkeypatch.setattr(pruning, "ROWS_AT_ONCE", 4)
    converse(store, 30)
    keep_none = pruning.Policy(0, None)
    for _ in pruning.remove_history(Database("default"), "a", "s", keep_none, dry_run=False):
        run("verify")
    assert entries(store) == [30]


def test_the_identity_option_is_not_matched_as_a_prefix(store):
    store.acquire_leases(["user:1", "user:10"], "worker")
    AuditEvent.objects.update(at=LAST_YEAR)
    run("prune", "--events-older-than", "0s", "--identity", "user:1")
    assert [event.identity for event in store.list_events()] == ["user:10"]


def test_a_dry_run_counts_no_version_twice(store, sessions):
    both = ("--superseded-older-than", "30d", "--keep", 0)
    expected = run("prune", *both, "--dry-run").out.replace("Would remove", "Removed")
    assert run("prune", *both).out == expected


def test_events_are_pruned_by_age(store):
    for _ in range(3):
        acquire(store)
    AuditEvent.objects.filter(fencing_token__lt=3).update(at=LAST_YEAR)
    assert "Would remove 2 events" in run("prune", "--events-older-than", "1d", "--dry-run").out
    assert "Removed 2 events" in run("prune", "--events-older-than", "1d").out
    assert [event.fencing_token for event in store.list_events()] == [3]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "--keep"),
        (["--keep=-1"], "--keep"),
        (["--older-than", "30"], "such as 30d"),
        (["--keep", 1, "--prefix", "a b"], "whitespace"),
    ],
)
def test_bad_arguments_are_named(store, arguments, named):
    assert named in run("prune", *arguments, fails=True).err


def test_keyword_arguments_are_checked_too(store):
    converse(store, 3)
    age(entry=1)
    for bad in ({"keep": -1}, {"older_than": "soon"}, {"older_than": timedelta(days=-1)}):
        with nothing_changes(), pytest.raises(CommandError, match="must be"):
            call_command("continuity_prune", **bad)
    call_command("continuity_prune", older_than="30d", events_older_than=timedelta(days=1))
    assert entries(store) == [3, 2]
