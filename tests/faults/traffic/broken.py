"""Stores that are broken on purpose. The checker has to catch each under ordinary traffic."""

import random
import threading
import time
from concurrent.futures import Future
from functools import cache
from unittest import mock

from django.db import transaction

from continuity.db.dialects.base import Dialect
from continuity.models import Fence
from continuity.store import ContinuityStore, fences
from tests.faults.judging.rules import violations
from tests.faults.stage import Stage
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.workers import WorkerProcess

# Rounds grow, because on a fast machine a short one is over before a lease has run out.
CALLS_IN_THE_FIRST_ROUND = 200
MOST_ROUNDS = 12


class NoFenceCheck(ContinuityStore):
    caught_by = {"fence"}

    def __init__(self):
        super().__init__()
        mock.patch.object(fences, "check").start()


class FenceCheckedOutsideTheTransaction(ContinuityStore):
    # The late write either cannot be placed at all, or the new holder's reads show it arriving.
    caught_by = {"fence", "reads"}

    def save_session_snapshot(self, identity, *args, **kwargs):
        with self._checked_beforehand(identity, kwargs["fencing_token"]):
            return super().save_session_snapshot(identity, *args, **kwargs)

    def upsert_continuity_record(self, record, *, fencing_token):
        with self._checked_beforehand(record.identity, fencing_token):
            return super().upsert_continuity_record(record, fencing_token=fencing_token)

    def _checked_beforehand(self, identity, token):
        with self.fenced(identity, fencing_token=token):
            pass
        # Now and then the worker stalls in the gap, for longer than its lease.
        if random.random() < 0.15:
            time.sleep(1.5 * TTL)
        return mock.patch.object(fences, "check")


class FenceThatResets(ContinuityStore):
    caught_by = {"tokens"}

    def release_leases(self, grants):
        super().release_leases(grants)
        Fence.objects.filter(pk=grants[0]["identity"], expires_at=None).update(fence=0)


class AcknowledgementBeforeCommit(ContinuityStore):
    caught_by = {"reads"}

    def save_session_snapshot(self, *args, **kwargs):
        save, reply = super().save_session_snapshot, Future()

        def reply_then_commit():
            try:
                with transaction.atomic():
                    reply.set_result(save(*args, **kwargs))
                    time.sleep(0.02)
            except Exception as error:
                if not reply.done():
                    reply.set_exception(error)

        threading.Thread(target=reply_then_commit).start()
        return reply.result()


class StaleRead(ContinuityStore):
    caught_by = {"reads"}

    def __init__(self):
        super().__init__()
        self.load_session_snapshot = cache(self.load_session_snapshot)


class ExpiryByTheWorkersClock(ContinuityStore):
    caught_by = {"leases"}

    def __init__(self):
        super().__init__()
        Dialect.now_ms = lambda dialect: round(time.time() * 1000)


BROKEN_STORES = [
    NoFenceCheck,
    FenceCheckedOutsideTheTransaction,
    FenceThatResets,
    AcknowledgementBeforeCommit,
    StaleRead,
    ExpiryByTheWorkersClock,
]


def catch_broken_stores(records, seed):
    """Returns what went wrong. The sound store goes first, to show that the rounds are fair."""
    problems = _round(ContinuityStore, 2, records, seed)
    for store in BROKEN_STORES:
        for number in range(1, MOST_ROUNDS + 1):
            found = _round(store, number, records, seed)
            if rules := {violation.rule for violation in found} & store.caught_by:
                print(f"  {store.__name__}: caught in round {number} ({', '.join(sorted(rules))})")
                break
        else:
            problems.append(f"{store.__name__} was not caught.")
    return problems


def _round(store, number, records, seed):
    name = f"{store.__name__}-{number}"
    stage, identities = Stage(records / name), [f"{name}:a", f"{name}:b"]
    workers = [WorkerProcess(stage.directory, seed, identities, store) for _ in range(3)]
    for worker in workers:
        worker.start()
    workers[0].skew_clock(180)
    stage.await_operations(CALLS_IN_THE_FIRST_ROUND * number)
    for worker in workers:
        worker.kill()
    stage.read_final_state(identities)
    return violations(stage.calls)
