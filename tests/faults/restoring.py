"""Backs up under load, goes on, restores, and raises the floor. That loses writes by design."""

from dataclasses import replace
from io import StringIO

from django.core.management import call_command

from tests.faults.injecting.processes import acknowledged
from tests.faults.judging.rules import Violation, violations
from tests.faults.judging.states import Binding, State
from tests.faults.recording import now
from tests.faults.stage import Stage
from tests.faults.traffic.calls import IDENTITIES, RawCalls

NEWCOMER = "newer-than-the-backup"
EVERYONE = [*IDENTITIES, NEWCOMER]


def restore_an_old_backup(database, deployment, records, seed):
    """Returns what went wrong, the states that traffic will resume from, and a line to report."""
    before, after = Stage(records / "before-restore"), Stage(records / "after-restore")
    began, ended = _back_up_under_load(database, deployment, before, seed)
    grants = [call for call in before.calls if call.name == "acquire" and call.done]
    floor = max(grant.result for grant in grants)
    database.restore()
    call_command(
        "continuity_raise_floor", floor, "--no-input", stdout=StringIO(), stderr=StringIO()
    )

    restored = after.read_final_state(EVERYONE)
    # Whatever is there now must be what a read during the backup could have returned.
    as_backed_up = [
        replace(c, start=began, end=ended) for reads in restored.values() for c in reads
    ]
    found = violations(before.calls + as_backed_up)
    states = {identity: _state(floor + 1, *reads) for identity, reads in restored.items()}
    found += _admitted(after.auditor, grants)
    after.read_final_state(EVERYONE)
    found += violations(after.calls, states)

    lost = sum(acknowledged(call) and call.start > ended for call in before.calls)
    return found, states, f"{lost} later writes gone, {len(grants)} earlier tokens tried"


def _back_up_under_load(database, deployment, stage, seed):
    deployment.start(stage.directory, seed, only=RawCalls)
    stage.await_calls(30, acknowledged)
    began = now()
    database.back_up()
    ended = now()
    stage.await_calls(30, acknowledged)
    deployment.stop()
    grant = stage.auditor.acquire(NEWCOMER)
    assert stage.auditor.upsert(NEWCOMER, grant.result, Binding("runtime", NEWCOMER, 0, 0)).done
    stage.read_final_state(EVERYONE)
    return began, ended


def _state(fence, record, listing, *loads):
    return State(fence, record.result, frozenset(listing.result))


def _admitted(auditor, grants):
    for grant in grants:
        call = auditor.delete_record(grant.identity, grant.result)
        if call.error != "stale_fencing_token":
            yield Violation("restore", f"An earlier token is not stale: {call}")
