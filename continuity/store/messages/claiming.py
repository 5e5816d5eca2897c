"""Claims turns: takes each identity's lease, and counts an attempt at its next message."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from continuity.conf import config
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.models import Fence, InboxMessage
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.claims import (
    FULL_SUSPICION,
    Claim,
    Claimed,
    HandlerOptions,
    HandlerQueue,
    queues_of,
)
from continuity.store.leases import fences, leases
from continuity.store.messages import (
    attempts,
    capacity,
    claimed_turns,
    ending,
    heads,
    lost_turns,
    markers,
    replies,
    rows,
    spans,
    stops,
    suspects,
)
from continuity.store.messages.rotation import Choice, Scheduler
from continuity.store.messages.rows import BEGUN
from continuity.store.storage import encryption
from continuity.store.waiting import queue
from continuity.store.waiting.selects import fetch_together
from continuity.types import LOST, RUNNING, LeaseGrant

# How often a claim chooses again, if none of its choices could begin.
TRIES = 16


def claim(database: Database, asked: Claim, access: Access) -> Claimed:
    database.refuse_to_join()
    if asked.may_be_a_repeat and (turns := claimed_turns.of_earlier_copy(database, asked, access)):
        return Claimed(turns, asked.rotation, retry_now=True)
    scheduler = Scheduler(database, _spans(asked, access), asked.rotation, asked.limit)
    tries = [Claimed((), asked.rotation)]
    while len(tries) <= TRIES and not tries[-1].turns and (some := scheduler.choose(asked.limit)):
        tries.append(database.write(lambda txn: _Claiming(txn, asked).take(some)))
    skipped_locked = any(each.skipped_locked for each in tries)
    has_more = scheduler.has_more and bool(tries[-1].turns or not skipped_locked)
    retry_now = has_more or any(each.retry_now for each in tries)
    turns, rotation = list(tries[-1].turns), scheduler.rotation
    return Claimed(turns, rotation, retry_now, skipped_locked, scheduler.has_due_timers)


def _spans(asked: Claim, access: Access) -> dict[HandlerQueue, list[spans.Span]]:
    def spans_of(each: HandlerQueue) -> list[spans.Span]:
        if asked.identity is not None:
            return [spans.only(asked.identity)] if each.owns(asked.identity) else []
        granted = spans.merged(map(spans.under, access.narrow(Level.WRITE, each.prefix)))
        return spans.without(granted, each.nested)

    return {each: own for each in queues_of(asked.handlers) if (own := spans_of(each))}


class _Claiming:
    """One transaction. It waits for no lock, and its reads do not grow with its turns."""

    def __init__(self, transaction: Transaction, asked: Claim) -> None:
        self._transaction = transaction
        self._asked = asked
        self._handlers = {each.prefix: each for each in asked.handlers}
        self._suspicion = asked.suspicion
        self._fences: dict[str, Fence] = {}
        self._begun: list[tuple[InboxMessage, HandlerOptions]] = []
        self._to_settle: list[str] = []
        self._not_before: dict[str, int] = {}
        self._result = Claimed((), asked.rotation)

    def take(self, chosen: Sequence[Choice]) -> Claimed:
        transaction = self._transaction
        if not (chosen := self._lock(chosen)):
            return self._result
        # Without the store's key, each turn would fail, and use up an attempt.
        encryption.check_keys(transaction)
        identities = [each.identity for _, each in chosen]
        limits = capacity.selects(transaction, {handler for handler, _ in chosen})
        results = fetch_together(transaction, [*limits, *heads.selects(transaction, identities)])
        room = capacity.Capacity(transaction, results[: len(limits)])
        next_messages = heads.read(transaction, results[len(limits) :])
        free = self._without_leases_or_waiters(chosen)
        due = [h for _, each in free if (h := next_messages.get(each.identity)) and h.is_due]
        locked = self._lock_messages(due)
        for handler, each in free:
            if not (head := next_messages.get(each.identity)) or not head.is_due:
                self._to_settle.append(each.identity)
            elif head.id not in locked or room.closed_span(handler, each.identity):
                transaction.locked_fences.mark_unused([each.identity])
            elif self._admit(locked[head.id], self._handlers[handler.prefix]):
                room.take(handler, each.identity)
        markers.settle(transaction, self._to_settle, self._not_before)
        return replace(self._result, turns=self._begin(), retry_now=bool(self._to_settle))

    def _lock(self, chosen: Sequence[Choice]) -> list[Choice]:
        transaction = self._transaction
        taken = fences.not_worth_locking(transaction, [each.identity for _, each in chosen])
        wanted = [(handler, each) for handler, each in chosen if each.identity not in taken]
        limited = {handler.prefix for handler, _ in wanted if handler.has_limits}
        busy = limited - capacity.try_lock(transaction, limited)
        candidates = [each for handler, each in wanted if handler.prefix not in busy]
        existing = {each.identity for each in candidates if each.has_fence}
        self._fences = fences.try_lock(transaction, [c.identity for c in candidates], existing)
        self._note_skipped(len(self._fences) < len(wanted))
        return [(handler, each) for handler, each in wanted if each.identity in self._fences]

    def _without_leases_or_waiters(self, chosen: Sequence[Choice]) -> list[Choice]:
        transaction = self._transaction
        busy = set(fences.live_leases(transaction, self._fences.values()))
        for _, each in chosen:
            has_queue = each.has_expired_waiters and each.identity not in busy
            if has_queue and not queue.skip_expired(transaction, each.identity):
                busy.add(each.identity)
        transaction.locked_fences.mark_unused(busy)
        return [(handler, each) for handler, each in chosen if each.identity not in busy]

    def _lock_messages(self, due: Sequence[heads.Head]) -> dict[str, InboxMessage]:
        """Skips a message that is locked or has changed, as when somebody is cancelling it."""
        lanes = {head.id: head.lane for head in due}
        query = rows.where(self._transaction, pk__in=list(lanes))
        found = rows.fetch(self._transaction, query.select_for_update(skip_locked=True))
        # The claim may fail or cancel these messages, and then has to send their replies.
        lost = [row for row in found if row.state == RUNNING or row.interrupted_at]
        busy = replies.try_lock(self._transaction, lost)
        locked = {r.id: r for r in found if r.lane == lanes[r.id] and r.identity not in busy}
        self._note_skipped(len(locked) < len(due))
        return locked

    def _note_skipped(self, has_skipped: bool) -> None:
        if has_skipped:
            self._result = replace(self._result, skipped_locked=True)

    def _admit(self, row: InboxMessage, handler: HandlerOptions) -> bool:
        """Whether the message will begin. If not, it is cancelled, failed or rescheduled."""
        transaction = self._transaction
        if row.interrupted_at:
            stops.finish(transaction, self._fences[row.identity], row)
            self._to_settle.append(row.identity)
            return False
        if row.state == RUNNING and row.attempts >= handler.attempts:
            cause = self._record_lost([row])[row.identity]
            ending.give_up(transaction, self._fences[row.identity], row, cause)
            fences.advance(transaction, self._fences[row.identity], row.fencing_token + 1)
            self._to_settle.append(row.identity)
            return False
        suspicion = suspects.suspicion_of(_crashes(row), row.attempts + 1 >= handler.attempts)
        if suspicion and self._suspicion + suspicion > FULL_SUSPICION:
            self._to_settle.append(row.identity)
            self._not_before[row.identity] = to_epoch_ms(transaction.now) + suspects.RESCHEDULE_MS
            return False
        self._suspicion += suspicion
        self._begun.append((row, handler))
        return True

    def _record_lost(self, lost: Sequence[InboxMessage]) -> dict[str, str]:
        """Returns why each identity's attempt was lost."""
        causes = lost_turns.causes(self._transaction, lost, self._fences)
        ended = [attempts.EndedAttempt(row, LOST, causes[row.identity]) for row in lost]
        attempts.record(self._transaction, ended)
        return causes

    def _begin(self) -> list[claimed_turns.ClaimedTurn]:
        transaction, holder = self._transaction, self._asked.holder
        self._record_lost([row for row, _ in self._begun if row.state == RUNNING])
        capacity.note_claim(transaction, {h.prefix for _, h in self._begun if h.has_limits})
        by_ttl, begun = defaultdict(list), []
        for row, handler in self._begun:
            by_ttl[handler.ttl_ms or validation.ttl_ms(config().lease_ttl)].append(row.identity)
            leader, *_ = rows.update_with_followers(
                transaction,
                row,
                state=RUNNING,
                lane=BEGUN,
                retry_at=None,
                attempts=row.attempts + 1,
                crashes=_crashes(row),
                fencing_token=self._fences[row.identity].fence + 1,
                attempt_number=row.attempt_number + 1,
                holder=holder,
                started_at=transaction.now,
            )
            begun.append(leader)
        grants = {
            identity: grant
            for ttl_ms, some in by_ttl.items()
            for identity, grant in leases.grant(
                transaction, self._fences, some, holder, ttl_ms
            ).items()
            if isinstance(grant, LeaseGrant)
        }
        new = {row.id for row, _ in self._begun if not row.fencing_token}
        return claimed_turns.read(transaction, self._asked, begun, grants, new)


def _crashes(row: InboxMessage) -> int:
    """A message that is still running when it is claimed has crashed once more."""
    crashes: int = row.crashes + (row.state == RUNNING)
    return crashes
