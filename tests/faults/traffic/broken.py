"""Stores that are broken on purpose. The checker has to catch each under ordinary traffic."""

import random
import signal
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from unittest import mock
from uuid import uuid4

from django.db import transaction

from continuity.db.dialects.base import Dialect
from continuity.db.dialects.galera import Galera
from continuity.errors import ContinuityError
from continuity.inbox import recorded
from continuity.inbox.effects import Effects
from continuity.inbox.journal import Journal
from continuity.models import Fence, InboxMessage
from continuity.store import ContinuityStore
from continuity.store.leases import fences
from continuity.store.messages import ending, parts, replies, rows, stops, taking
from continuity.types import DONE, FAILED, RUNNING
from tests.faults.judging.rules import violations
from tests.faults.stage import Stage
from tests.faults.traffic import interrupts
from tests.faults.traffic.attempts import Program
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.calls import RawCalls
from tests.faults.traffic.messages import Drainer, InboxWorker, Sender
from tests.faults.traffic.workers import WorkerProcess
from tests.support.concurrency import in_background

# Rounds grow, because on a fast machine a short one is over before a lease has run out.
CALLS_IN_THE_FIRST_ROUND = 200
MOST_ROUNDS = 12


class Store(ContinuityStore):
    """The correct store, and the traffic of one round."""

    roles = [RawCalls] * 3
    is_interrupted = False
    names = ("a", "b")


class InboxStore(Store):
    roles = [Sender, Drainer, Drainer]
    is_interrupted = True


class GroupingStore(Store):
    roles = [Sender, InboxWorker]
    names = (*"abcd", *(f"async:{each}" for each in "abcd"))


class NoFenceCheck(Store):
    caught_by = {"fence"}

    def __init__(self):
        super().__init__()
        mock.patch.object(fences, "check").start()


class FenceCheckedOutsideTheTransaction(Store):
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


class FenceThatResets(Store):
    caught_by = {"tokens"}

    def release_leases(self, grants):
        super().release_leases(grants)
        Fence.objects.filter(pk=grants[0]["identity"], expires_at=None).update(fence=0)


class AcknowledgementBeforeCommit(Store):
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


class StaleRead(Store):
    caught_by = {"reads"}

    def __init__(self):
        super().__init__()
        self.load_session_snapshot = cache(self.load_session_snapshot)


class ExpiryByTheWorkersClock(Store):
    caught_by = {"leases"}

    def __init__(self):
        super().__init__()
        Dialect.now_ms = lambda dialect: round(time.time() * 1000)


class PlainAtomic(Store):
    """As release 0.1.0. An interrupt at its exit leaves the block open, and later saves join it."""

    caught_by = {"reads"}
    roles = [RawCalls]

    def save_session_snapshot(self, *args, **kwargs):
        with transaction.atomic():
            saved = super().save_session_snapshot(*args, **kwargs)
            # About one random interrupt in a hundred would arrive there.
            if random.random() < 0.03:
                _interrupt_next_call()
            return saved


def _interrupt_next_call():
    def trace(frame, *_):
        sys.settrace(None)
        signal.raise_signal(interrupts.SIGNAL)

    sys.settrace(trace)


class LateCopyAfterADelete(Store):
    """As release 0.2.0, when a proxy delivers a copy of the last save just after a delete."""

    caught_by = {"reads"}

    def __init__(self):
        super().__init__()
        self._copies = {}

    def save_session_snapshot(self, identity, *args, **kwargs):
        self._copies[identity] = partial(super().save_session_snapshot, identity, *args, **kwargs)
        return self._copies[identity]()

    def delete_continuity_record(self, identity, **kwargs):
        super().delete_continuity_record(identity, **kwargs)
        if identity in self._copies:
            with suppress(ContinuityError):
                self._copies.pop(identity)()


class SaveApartFromItsMessage(InboxStore):
    caught_by = {"once"}

    def __init__(self):
        def save_at_once(effects, data):
            effects.agent.save(data)
            time.sleep(0.01)

        super().__init__()
        Effects.save = save_at_once


class TakenMessagesNeverGoBack(InboxStore):
    """As release 0.2.0. What a failed attempt took ends with the turn, seen or not."""

    caught_by = {"handed"}

    def __init__(self):
        super().__init__()
        mock.patch.object(taking, "put_back_unhanded").start()


class StepThatIgnoresItsArguments(InboxStore):
    caught_by = {"arguments"}

    def __init__(self):
        super().__init__()
        mock.patch.object(recorded, "_digest_of", return_value="0" * 64).start()


class NewKeyInEachAttempt(InboxStore):
    caught_by = {"keys"}

    def __init__(self):
        def step_key(row, step):
            return sound(row, f"{step} {row.fencing_token}")

        super().__init__()
        # At the usual rate, few attempts would repeat a step's call.
        Program.raise_weight = 15
        sound, parts.step_key = parts.step_key, step_key


class StepThatIsSilentWhenReused(InboxStore):
    """A finished stream then lacks what an earlier attempt's steps emitted."""

    caught_by = {"streams"}

    def __init__(self):
        def replay(journal, dumped, **options):
            sound(journal, dumped, has_run=True)

        super().__init__()
        # At the usual rate, few attempts would reuse a step.
        Program.raise_weight = 15
        sound, Journal.replay = Journal.replay, replay


class StopThatLeavesTheFence(InboxStore):
    """It cancels the message, and relies on the worker to hear of that."""

    caught_by = {"stopped"}

    def __init__(self):
        super().__init__()
        Program.stop_weight = 5
        mock.patch.object(stops, "fences", mock.Mock(wraps=fences, advance=mock.Mock())).start()


class ReplyOnlyWhenDone(InboxStore):
    """As a handler that sends its own answer."""

    caught_by = {"unanswered"}

    def __init__(self):
        def send(transaction, ended, *arguments):
            sound(transaction, [row for row in ended if row.state == DONE], *arguments)

        super().__init__()
        # At the usual rate, few messages that are asked about would be cancelled.
        Program.stop_weight = Program.share_weight = 3
        sound, replies.send = replies.send, send


class ReplyAtTheFirstError(InboxStore):
    """It tells of an attempt that has not committed, although another will follow."""

    caught_by = {"replies"}

    def __init__(self):
        def retry_after_backoff(transaction, row, error):
            sound(transaction, row, error)
            replies.send(transaction, [rows.with_values(row, state=FAILED)])

        super().__init__()
        Program.raise_weight, Program.share_weight = 8, 3
        sound, ending._retry_after_backoff = ending._retry_after_backoff, retry_after_backoff


class ReplyToEachRepeatedAsk(InboxStore):
    caught_by = {"answered twice"}

    def __init__(self):
        super().__init__()
        Program.share_weight = 3
        replies.digest = lambda *_: uuid4().hex


class GroupThatChecksOnlyItsFirstFence(GroupingStore):
    caught_by = {"fence"}

    def __init__(self):
        def end_group(transaction, endings, access):
            for each in endings[1:]:
                # Making the tokens equal is as good as not comparing them.
                identity, token = each.asked.identity, each.asked.fencing_token
                Fence.objects.filter(pk=identity).update(fence=token)
                InboxMessage.objects.filter(identity=identity, state=RUNNING).update(
                    fencing_token=token
                )
            return sound(transaction, endings, access)

        super().__init__()
        # At the usual rate, it would take several rounds for a superseded turn to be in a group.
        Program.revoke_weight = 10
        sound, ending.end_group = ending.end_group, end_group


class GroupThatAcknowledgesASkippedTurn(GroupingStore):
    """SQLite locks no rows, so this store skips the last turn of each group."""

    caught_by = {"lost"}

    def __init__(self):
        def end_group(transaction, endings, access):
            answers = sound(transaction, endings[:-1] or endings, access)
            return answers + [DONE] * (len(endings) - len(answers))

        super().__init__()
        sound, ending.end_group = ending.end_group, end_group


class GaleraWithoutItsFix(Store):
    caught_by = {"fence", "tokens", "reads", "versions"}

    def __init__(self):
        super().__init__()
        Galera.is_in_use = lambda dialect: False


BROKEN_STORES = [
    NoFenceCheck,
    FenceCheckedOutsideTheTransaction,
    FenceThatResets,
    AcknowledgementBeforeCommit,
    StaleRead,
    ExpiryByTheWorkersClock,
    PlainAtomic,
    LateCopyAfterADelete,
    SaveApartFromItsMessage,
    TakenMessagesNeverGoBack,
    StepThatIgnoresItsArguments,
    NewKeyInEachAttempt,
    StepThatIsSilentWhenReused,
    StopThatLeavesTheFence,
    ReplyOnlyWhenDone,
    ReplyAtTheFirstError,
    ReplyToEachRepeatedAsk,
    GroupThatChecksOnlyItsFirstFence,
    GroupThatAcknowledgesASkippedTurn,
]


def catch_broken_stores(database, records, seed):
    """Returns what went wrong. The correct store runs first, to show that it passes."""
    play = partial(_round, database, records, seed, nullcontext)
    problems = play(Store, 2) + play(InboxStore, 1) + play(GroupingStore, 1)
    return problems + [problem for store in BROKEN_STORES for problem in _catch(store, play)]


def catch_galera_without_its_fix(database, records, seed):
    play = partial(_round, database, records, seed, database.nodes[1].lagging)
    return play(Store, 1) + _catch(GaleraWithoutItsFix, play)


def _catch(store, play):
    for number in range(1, MOST_ROUNDS + 1):
        if rules := {violation.rule for violation in play(store, number)} & store.caught_by:
            print(f"  {store.__name__}: caught in round {number} ({', '.join(sorted(rules))})")
            return []
    return [f"{store.__name__} was not caught."]


def _round(database, records, seed, fault, store, number):
    name, calls = f"{store.__name__}-{number}", CALLS_IN_THE_FIRST_ROUND * number
    stage, identities = Stage(records / name), [f"{name}:{each}" for each in store.names]
    workers = [
        WorkerProcess(
            stage.directory, seed, role, store, identities, 0.01, **database.worker_settings(n)
        )
        for n, role in enumerate(store.roles)
    ]
    for worker in workers:
        worker.start()
    workers[0].skew_clock(180)
    stage.await_calls(calls // 2)
    with fault(), _interrupting(workers if store.is_interrupted else []):
        stage.await_calls(calls // 2)
    if Sender in store.roles:
        workers.pop(0).kill()
        stage.await_empty_inboxes(f"{name}:")
    for worker in workers:
        worker.kill()
    if Sender in store.roles:
        stage.read_inboxes(identities)
    else:
        stage.read_final_state(identities)
    return violations(stage.calls)


@contextmanager
def _interrupting(workers):
    def interrupt():
        while workers and not is_over.wait(random.uniform(0, 0.05)):
            random.choice(workers).interrupt()

    is_over = threading.Event()
    with in_background(interrupt):
        try:
            yield
        finally:
            is_over.set()
