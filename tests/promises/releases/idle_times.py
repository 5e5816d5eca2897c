"""Loads a release's dump, adds the rows that processes of 0.1.0 leave, migrates, and checks.

The store is in the alias `other`. A router keeps its tables out of `default`, so a query that
strays there fails.
"""

import sys
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import django
import time_machine
from django.core.management import call_command
from django.db import connections, router
from django.db.migrations.loader import MigrationLoader
from langgraph.checkpoint.base import id as checkpoint_ids

django.setup()

from continuity.models import Fence, activity  # noqa: E402
from continuity.store import ContinuityStore  # noqa: E402
from tests.promises.releases import dumps  # noqa: E402
from tests.support.stored import run  # noqa: E402

ALIAS = "other"
DAY = timedelta(days=1)
NOW = datetime.now(UTC)
YEAR_AGO, WEEK_AGO = NOW - 365 * DAY, NOW - 7 * DAY
TIMES = "acquired_at", "written_at", "freed_at"

# Fences as 0.2.0 writes them.
RELEASED = {"acquisitions": 1, "timed_acquisitions": 1, "written_at": YEAR_AGO}
RELEASED |= {"acquired_at": YEAR_AGO - DAY, "freed_at": YEAR_AGO}
HELD = {"holder": "worker", "expires_at": NOW + DAY}


class OnlyInOther:
    def db_for_write(self, model, **hints):
        return ALIAS

    def allow_migrate(self, db, app_label, **hints):
        return db == ALIAS


def checkpoint_id(at):
    checkpoint_ids._last_v6_timestamp = None
    with time_machine.travel(at):
        return str(checkpoint_ids.uuid6())


def models_of_0_2_0():
    last = [("continuity", "0008_galera"), ("continuity_langgraph", "0001_initial")]
    apps = MigrationLoader(None).project_state(last).apps
    return {model.__name__: model.objects.using(ALIAS) for model in apps.get_models()}


def add_identities():
    """Returns the identities by how long each has to count as idle after the migration."""
    rows = models_of_0_2_0()

    def identity(name, fence, *, is_bound=True, saved_at=None, event=None, checkpoints=()):
        own = {"identity": (key := f"case:{name.replace(' ', '-')}")}
        position = {**own, "session_id": key, "generation": 0, "checkpoint_version": 1}
        rows["Fence"].create(**own, fence=1, **fence)
        rows["SessionOwner"].create(**own, session_id=key)
        if is_bound:
            rows["ContinuityRecord"].create(**position, agent_runtime_id="runtime")
        if saved_at:
            counts = ["entry", "oldest_entry", "whole_entry", "fencing_token", "size"]
            rows["SessionSnapshot"].create(
                **position, **dict.fromkeys(counts, 1), saved_at=saved_at
            )
        if event:
            usual = {"at": WEEK_AGO, "by_operator": False, "fencing_token": 1, "details": {}}
            rows["AuditEvent"].create(**own, **usual | event)
        for each in checkpoints:
            rows["Checkpoint"].create(**own, checkpoint_id=each)
        return key

    old_id, recent_id, future_id = map(checkpoint_id, (YEAR_AGO, WEEK_AGO, NOW + 365 * DAY))
    write_events = "created", "rebound", "reset", "deleted"
    for_a_year = [
        identity("released by 0.2.0", RELEASED, saved_at=YEAR_AGO, checkpoints=[old_id]),
        identity("bound by 0.2.0", {"written_at": YEAR_AGO}),
        identity("only saved", {}, is_bound=False, saved_at=YEAR_AGO),
        identity("refused a write", RELEASED, event={"kind": "write_refused"}),
        identity(
            "pruned", RELEASED, event={"kind": "snapshot_deleted", "actor": "continuity_prune"}
        ),
        identity("ids without a time", RELEASED, checkpoints=["1", str(uuid4()), future_id]),
        identity("abandoned", {"acquisitions": 1, **HELD, "expires_at": YEAR_AGO}),
    ]
    for_a_week = [
        identity("saved", RELEASED, saved_at=WEEK_AGO),
        identity("checkpointed", RELEASED, checkpoints=[old_id, recent_id, future_id]),
        identity("deleted a snapshot", RELEASED, event={"kind": "snapshot_deleted"}),
        identity(
            "imported", {}, is_bound=False, saved_at=YEAR_AGO, event={"kind": "identity_imported"}
        ),
        *(identity(f"record {e}", RELEASED, event={"kind": f"record_{e}"}) for e in write_events),
    ]
    from_now = [
        identity("created", {}, event={"kind": "record_created", "at": YEAR_AGO}),
        identity("created and saved", {}, saved_at=YEAR_AGO),
        identity("granted", RELEASED | {"acquisitions": 2}),
        identity("first lease released", RELEASED | {"freed_at": None}),
        identity("later lease released", RELEASED | {"acquired_at": YEAR_AGO + DAY}),
        identity("clock ahead", RELEASED, checkpoints=[checkpoint_id(NOW + DAY / 2)]),
    ]
    identity("held:by 0.1.0", RELEASED | HELD | {"acquisitions": 2})
    identity("held:by 0.2.0", RELEASED | HELD | {"acquired_at": YEAR_AGO + DAY})
    return for_a_year, for_a_week, from_now


def idle_for(age, prefix="case:"):
    printed = run("prune", "--idle", age, "--prefix", prefix, "--dry-run", "-v", 2).out
    return {line.strip("'") for line in printed.splitlines()[:-1]}


def days_held_but_idle(prefix):
    return timedelta(milliseconds=ContinuityStore().stats(prefix=prefix).longest_idle_hold_ms).days


def migrate():
    import_module("continuity.migrations.0014_settle_idle_times").BATCH_SIZE = 4
    import_module("continuity.migrations.0006_idle_from_now").AT_ONCE = 2
    for alias in ("default", ALIAS):
        call_command("migrate", database=alias, verbosity=0)


def from_0_1_0():
    migrate()
    for fence in Fence.objects.annotate(idle_since=activity.IDLE_SINCE):
        assert (fence.idle_since if fence.expires_at else fence.freed_at) >= NOW, fence
    # The leases that stand in the dump have expired, and count until then.
    assert idle_for("1h", "") <= set(
        Fence.objects.exclude(expires_at=None).values_list("pk", flat=True)
    )


def from_0_2_0():
    in_the_dump = models_of_0_2_0()["Fence"].exclude(acquisitions=0).order_by("pk")
    recorded = list(in_the_dump.values_list("pk", *TIMES))
    for_a_year, for_a_week, from_now = add_identities()
    migrate()

    migrated = Fence.objects.filter(pk__in=[row[0] for row in recorded]).order_by("pk")
    assert list(migrated.values_list("pk", *TIMES)) == recorded
    expected = {
        "364d": for_a_year,
        "8d": for_a_year,
        "6d": for_a_year + for_a_week,
        "1h": for_a_year + for_a_week,
        "0s": for_a_year + for_a_week + from_now,
    }
    for age, identities in expected.items():
        assert not (wrong := idle_for(age) ^ set(identities)), (age, wrong)
    assert days_held_but_idle("case:held:by-0.1.0") == 0
    assert days_held_but_idle("case:held:by-0.2.0") == 364
    # What the admin shows as the last write.
    written = Fence.objects.filter(pk__in=for_a_week).values_list(activity.LAST_WROTE, flat=True)
    assert {round((NOW - at) / DAY) for at in written} == {7}


def main(dump):
    router.routers.append(OnlyInOther())
    dumps.load(dump.read_text(encoding="utf-8"), connections[ALIAS])
    {"0.1.0": from_0_1_0, "0.2.0": from_0_2_0}[dump.parent.name]()
    assert not [
        each for each in connections["default"].introspection.table_names() if "continuity" in each
    ]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
