"""Claims turns: takes each identity's lease, and counts an attempt at its next message."""

import time
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from continuity.conf import config
from continuity.db import statements
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import Fence, InboxMessage
from continuity.protocol import tracing, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.messages import Claim, Claimed, ClaimedTurn, HandlerOptions, longest_match
from continuity.store.leases import fences, leases
from continuity.store.messages import markers, parts, removal, rows, turns, work
from continuity.store.messages.rows import BEGUN
from continuity.store.messages.work import Candidate
from continuity.store.sessions import records
from continuity.store.storage import encryption
from continuity.store.waiting import queue
from continuity.types import RUNNING, LeaseGrant

# Candidates beyond the claim's limit, in case other workers take some of them first.
SPARE_CANDIDATES = 32
CRASHES_TO_RUN_ALONE = 2
CRASH_ERROR = "Its worker died or froze, or the turn was taken over."
# In seconds.
MARKER_POLL_EVERY = 0.1

_next_marker_poll: dict[str, float] = {}


def claim(database: Database, asked: Claim, access: Access) -> Claimed:
    def find(transaction: Transaction) -> list[Candidate]:
        found = work.candidates(transaction, _spans(asked, access), asked.after)
        return list(islice(found, asked.limit + SPARE_CANDIDATES))

    database.refuse_to_join()
    if asked.may_be_a_repeat and database.poll(lambda txn: _running(txn, asked, access)):
        return Claimed(database.write(lambda txn: _repeat_claim(txn, asked, access)), asked.after)
    removal.sweep_now_and_then(database)
    found = database.poll(find)
    is_due = _has_due_marker(database, is_busy=bool(found))
    if promoted := is_due and database.write(markers.mark_due_as_ready):
        found = database.poll(find)
    claimed = Claimed(after=asked.after)
    if found:
        claimed = database.write(lambda transaction: _Claiming(transaction, asked).take(found))
    return replace(
        claimed,
        retry_now=claimed.retry_now or bool(promoted),
        skipped_locked=claimed.skipped_locked or (is_due and not promoted),
    )


def _has_due_marker(database: Database, is_busy: bool) -> bool:
    """A busy process checks only once in MARKER_POLL_EVERY, to save a query."""
    if is_busy and time.monotonic() < _next_marker_poll.get(database.alias, 0):
        return False
    is_due = database.poll(work.next_marker_ms) == 0
    _next_marker_poll[database.alias] = 0 if is_due else time.monotonic() + MARKER_POLL_EVERY
    return is_due


def _spans(asked: Claim, access: Access) -> list[work.Span]:
    prefixes = [each.prefix for each in asked.handlers]
    if asked.identity is not None:
        return [work.span_of(asked.identity)] if asked.identity.startswith((*prefixes,)) else []
    return work.spans_of(each for prefix in prefixes for each in access.narrow(Level.WRITE, prefix))


class _Claiming:
    def __init__(self, transaction: Transaction, asked: Claim) -> None:
        self._transaction = transaction
        self._asked = asked
        self._handlers = {each.prefix: each for each in asked.handlers}
        self._fences: dict[str, Fence] = {}
        self._begun: list[InboxMessage] = []
        self._never_begun_before: set[str] = set()
        self._retry_now = self._skipped_locked = False

    def take(self, candidates: Sequence[Candidate]) -> Claimed:
        left, after = iter(candidates), self._asked.after
        while some := list(islice(left, self._asked.limit - len(self._begun))):
            self._try_to_begin(some)
            after = some[-1].identity
        claimed = _as_turns(self._transaction, self._begun, self._grant(), self._never_begun_before)
        return Claimed(claimed, after, self._retry_now, self._skipped_locked)

    def _try_to_begin(self, candidates: Sequence[Candidate]) -> None:
        transaction = self._transaction
        taken = fences.not_worth_locking(transaction, [each.identity for each in candidates])
        candidates = [each for each in candidates if each.identity not in taken]
        existing = {each.identity for each in candidates if each.has_fence}
        locked = fences.try_lock(transaction, [c.identity for c in candidates], existing)
        if locked:
            # Without the store's key, each turn would fail, and use up an attempt.
            encryption.check_keys(transaction)
        self._fences |= locked
        self._skipped_locked |= len(locked) < len(candidates)
        for each in (each for each in candidates if each.identity in locked):
            row = rows.next_of(transaction, each.identity)
            if fences.live_lease(transaction, locked[each.identity]) is not None or (
                each.has_expired_waiters and not queue.skip_expired(transaction, each.identity)
            ):
                transaction.locked_fences.mark_unused([each.identity])
                continue
            if row is None or row.runs_at > transaction.now:
                self._reschedule_markers(each.identity)
                continue
            self._begin(row)
            if each.has_spare_markers:
                markers.keep_one(transaction, markers.lock_ready(transaction, each.identity))

    def _reschedule_markers(self, identity: str) -> None:
        transaction = self._transaction
        if not (ready := markers.lock_ready(transaction, identity)):
            self._skipped_locked = True
            return
        self._retry_now = True
        # Read again, because a send may have committed before the markers were locked.
        row = rows.next_of(transaction, identity)
        if row is None or row.runs_at > transaction.now:
            markers.reschedule(
                transaction, identity, ready, to_epoch_ms(row.runs_at) if row else None
            )

    def _begin(self, seen: InboxMessage) -> None:
        transaction, fence = self._transaction, self._fences[seen.identity]
        # Skip the message if it is locked or has changed, as when somebody is cancelling it.
        if not rows.lock_if_unchanged(transaction, seen):
            self._skipped_locked = True
            return
        crashes = seen.crashes + (seen.state == RUNNING)
        if seen.state == RUNNING and seen.attempts >= self._handler(seen.identity).attempts:
            turns.give_up(transaction, fence, seen, CRASH_ERROR)
            self._retry_now = True
        elif crashes < CRASHES_TO_RUN_ALONE or not any(map(_must_run_alone, self._begun)):
            counts = {"attempts": seen.attempts + 1, "crashes": crashes}
            begun = {"lane": BEGUN, "retry_at": None, "fencing_token": fence.fence + 1}
            first, *_ = rows.update_with_followers(
                transaction, seen, state=RUNNING, **counts, **begun
            )
            self._begun.append(first)
            if not seen.fencing_token:
                self._never_begun_before.add(seen.id)

    def _grant(self) -> dict[str, LeaseGrant]:
        by_ttl = defaultdict(list)
        granted: dict[str, object] = {}
        for row in self._begun:
            by_ttl[self._handler(row.identity).ttl_ms].append(row.identity)
        for ttl_ms, identities in by_ttl.items():
            ttl_ms = ttl_ms or validation.ttl_ms(config().lease_ttl)
            holder = self._asked.holder
            granted |= leases.grant(self._transaction, self._fences, identities, holder, ttl_ms)
        return {key: each for key, each in granted.items() if isinstance(each, LeaseGrant)}

    def _handler(self, identity: str) -> HandlerOptions:
        return self._handlers[longest_match(self._handlers, identity) or ""]


def _must_run_alone(row: InboxMessage) -> bool:
    return row.crashes >= CRASHES_TO_RUN_ALONE


def _running(transaction: Transaction, asked: Claim, access: Access) -> list[InboxMessage]:
    """The messages that an earlier copy of this claim has begun."""
    # Plain SQL, because every claim over HTTP runs this, and compiled rows cannot join.
    found = statements.fetch(
        transaction,
        f"SELECT {rows.COLUMNS_SQL} FROM continuity_inboxmessage m "
        "JOIN continuity_fence f ON f.identity = m.identity AND f.fence = m.fencing_token "
        "WHERE m.state = %s AND m.ended_at IS NULL AND f.holder = %s",
        [RUNNING, asked.holder],
    )
    running = map(rows.from_plain_sql, found)
    return [row for row in running if row.identity.startswith(access.prefixes(Level.WRITE))]


def _repeat_claim(transaction: Transaction, asked: Claim, access: Access) -> list[ClaimedTurn]:
    running = _running(transaction, asked, access)
    held = fences.lock_existing(transaction, [row.identity for row in running])
    grants = {
        identity: LeaseGrant(identity, fence.fence, fence.holder, fence.ttl_ms)
        for identity, fence in held.items()
        if fence.holder == asked.holder
    }
    return _as_turns(transaction, [row for row in running if row.identity in grants], grants, ())


def _as_turns(
    transaction: Transaction,
    begun: Sequence[InboxMessage],
    grants: dict[str, LeaseGrant],
    new_ids: Container[str],
) -> list[ClaimedTurn]:
    def as_turn(row: InboxMessage) -> ClaimedTurn:
        record = bound.get(row.identity) or records.start(
            transaction, row.identity, row.fencing_token
        )
        data = unreadable = None
        try:
            data = parts.content_of(transaction, row, parts.DATA, payloads[parts.DATA].get(row.id))
        except (Corruption, EncryptionKeyMissing) as error:
            unreadable = error.detail
        grant = grants[row.identity]
        trace = _trace(transaction, row, payloads[parts.TRACE].get(row.id))
        alone, is_retry = _must_run_alone(row), row.id not in new_ids
        return ClaimedTurn(grant, record, row.as_message(data), alone, unreadable, trace, is_retry)

    bound = records.resolve(transaction, [row.identity for row in begun])
    payloads = parts.fetch_several(transaction, begun, [parts.DATA, parts.TRACE])
    return list(map(as_turn, begun))


def _trace(transaction: Transaction, row: InboxMessage, payload: bytes | None) -> str | None:
    """None for an unreadable trace. The turn still runs, without a link to the sender's span."""
    if payload:
        with suppress(Corruption, EncryptionKeyMissing):
            return tracing.valid(
                parts.content_of(transaction, row, parts.TRACE, payload).decode("latin-1")
            )
    return None
