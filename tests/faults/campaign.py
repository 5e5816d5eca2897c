"""One database's run: a restore, then faults under traffic, then the verdict."""

import random
import sys
from collections import Counter
from functools import partial

from django.core.management import call_command

from continuity.models import SnapshotPart
from continuity.store.storage.payloads import FIRST_OF_BASE
from tests.faults.injecting.clusters import GaleraFaults, PatroniFaults
from tests.faults.injecting.databases import BALLAST, PostgreSQLFaults, ServerFaults, SQLiteFaults
from tests.faults.injecting.processes import WAIT_FOR_A_GROUP, ProcessFaults, acknowledged
from tests.faults.judging import rules
from tests.faults.judging.groups import has_committed_a_group
from tests.faults.judging.replies import has_heard_a_reply
from tests.faults.judging.stops import has_stopped_a_turn
from tests.faults.judging.streams import has_a_reset
from tests.faults.recording import now
from tests.faults.restoring import restore_an_old_backup
from tests.faults.servers.clusters import Galera, Patroni
from tests.faults.servers.databases import MariaDB, PostgreSQL, SQLite
from tests.faults.servers.deployment import Deployment
from tests.faults.stage import Stage
from tests.faults.traffic import calls, messages, subjects
from tests.faults.traffic.broken import catch_galera_without_its_fix
from tests.faults.unsafe_settings import check_deployment

FAULTS = {
    SQLite: SQLiteFaults,
    MariaDB: ServerFaults,
    PostgreSQL: PostgreSQLFaults,
    Galera: GaleraFaults,
    Patroni: PatroniFaults,
}


def run_campaign(database, scratch, records, size):
    """Prints its figures, and returns what went wrong."""
    found, restored = [], {}
    with Deployment(database, scratch, records) as deployment:
        if hasattr(database, "back_up"):
            found, restored, report = restore_an_old_backup(
                database, deployment, records, size.seed
            )
            print(f"  restore: {report}")
        stage = Stage(records / "faults", while_waiting=database.revive)
        deployment.start(stage.directory, size.seed)
        struck = _strike(database, deployment, stage, size)
        _wind_down(deployment, stage)
    counts = rules.tally(stage.calls)
    bases = SnapshotPart.objects.filter(number=FIRST_OF_BASE).count()
    counts["sessions with a base at the end"] = bases
    if no_space := database.no_space:
        counts["failed for lack of space"] = sum(no_space in call.detail for call in stage.calls)
    for name, count in [*counts.items(), ("faults", struck.total()), *sorted(struck.items())]:
        print(f"  {count:>7,}  {name}")
    found += rules.violations(stage.calls, restored) + rules.shortfalls(counts, size.operations)
    if not bases:
        found.append(rules.Violation("traffic", "No snapshot was stored as a change."))
    if not found:
        print("  continuity_verify: ", end="")
        call_command("continuity_verify", stderr=sys.stdout)
        check_deployment(database)
    if isinstance(database, Galera):
        found += catch_galera_without_its_fix(database, records, size.seed)
    return found


def _strike(database, deployment, stage, size):
    chance = random.Random(size.seed)
    groups = ProcessFaults, FAULTS[type(database)]
    kinds = [kind for each in groups for kind in each(database, deployment, stage, chance).kinds()]
    # Shuffle whole rounds of all kinds, so that even the shortest run has every kind.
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


def _wind_down(deployment, stage):
    """Every kind of traffic has to go on after the faults, and every message has to end."""
    stage.await_each(rules.TRAFFIC.values())
    rarer = [has_committed_a_group, has_a_reset, has_stopped_a_turn, has_heard_a_reply]
    stage.await_each(rarer, WAIT_FOR_A_GROUP)
    deployment.stop_senders()
    stage.await_empty_inboxes(messages.PREFIX)
    deployment.stop()
    stage.read_final_state([*calls.IDENTITIES, BALLAST])
    stage.read_inboxes(messages.IDENTITIES)
    for kind in (subjects.Snapshots, subjects.Threads):
        stage.read_with(partial(subjects.read_back, kind), kind.identities)
