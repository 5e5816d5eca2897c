"""One database's run: a restore, then faults under traffic, then the verdict."""

import random
import sys
from collections import Counter

from django.core.management import call_command

from tests.faults.injecting import BALLAST, Faults, acknowledged
from tests.faults.judging import rules
from tests.faults.recording import now
from tests.faults.restoring import restore_an_old_backup
from tests.faults.servers.deployment import Cluster
from tests.faults.spoiling import check_deployment
from tests.faults.stage import Stage
from tests.faults.traffic.calls import IDENTITIES


def run_campaign(database, scratch, records, size):
    """Prints its figures, and returns what went wrong."""
    with Cluster(scratch, records) as cluster:
        found, restored, report = restore_an_old_backup(database, cluster, records, size.seed)
        print(f"  restore: {report}")
        stage = Stage(records / "faults", while_waiting=database.revive)
        cluster.start(stage.directory, size.seed)
        struck = _strike(database, cluster, stage, size)
        cluster.stop()
    stage.read_final_state([*IDENTITIES, BALLAST])
    counts = rules.tally(stage.calls)
    counts["failed for lack of space"] = sum(database.no_space in c.detail for c in stage.calls)
    for name, count in [*counts.items(), ("faults", struck.total()), *sorted(struck.items())]:
        print(f"  {count:>7,}  {name}")
    found += rules.violations(stage.calls, restored) + rules.shortfalls(counts, size.operations)
    if not found:
        print("  continuity_verify: ", end="")
        call_command("continuity_verify", stderr=sys.stdout)
        check_deployment(database)
    return found


def _strike(database, cluster, stage, size):
    chance = random.Random(size.seed)
    kinds = Faults(database, cluster, stage, chance).kinds()
    # Whole shuffled decks, so that even the shortest run has every kind.
    decks = range(0, size.faults, len(kinds))
    schedule = [fault for _ in decks for fault in chance.sample(kinds, len(kinds))]
    with (stage.directory / "faults.log").open("w", buffering=1) as log:
        for number, fault in enumerate(schedule):
            stage.await_operations(size.operations * number / len(schedule))
            print(f"{now():.4f} {fault.__name__}", file=log)
            fault()
            print(f"{now():.4f} repaired", file=log)
            stage.await_calls(3, acknowledged)
    stage.await_operations(size.operations)
    return Counter(f"  {fault.__name__.replace('_', ' ')}" for fault in schedule)
