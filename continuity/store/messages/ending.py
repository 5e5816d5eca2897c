"""Ends a set of turns in one transaction, each by its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass

from continuity.db.instants import MILLISECOND
from continuity.db.transactions import Transaction
from continuity.models import Fence, InboxMessage
from continuity.protocol.access import Access, Level
from continuity.protocol.backoff import backoff
from continuity.protocol.turns import LOCKED, Done, EndTurn, Errored, HandedBack, Postponed
from continuity.store.leases import fences, leases
from continuity.store.messages import (
    attempts,
    markers,
    outbox,
    outbox_locks,
    parts,
    pauses,
    replies,
    rows,
    steps,
    stops,
    taking,
    turns,
)
from continuity.store.messages.rows import BEGUN, ENDED
from continuity.store.messages.streams import appending
from continuity.store.messages.turns import FoundTurn
from continuity.store.monitoring import events
from continuity.store.sessions import snapshots
from continuity.store.storage import encryption
from continuity.store.storage.replacing import NewVersion
from continuity.store.waiting import notifications
from continuity.types import CANCELLED, DONE, FAILED, RUNNING, WAITING

FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS = 1000, 300_000


@dataclass(frozen=True, eq=False)
class Ending:
    asked: EndTurn
    save: NewVersion | None
    """Its save, as far as that can be prepared before the lock."""


@dataclass(frozen=True)
class _Running:
    ending: Ending
    fence: Fence
    row: InboxMessage


def end_one(transaction: Transaction, ending: Ending, access: Access) -> str | None:
    """Waits for locks, and may join the caller's transaction."""
    return _end(transaction, {ending: turns.lock(transaction, ending.asked)}, access)[ending]


def end_group(
    transaction: Transaction, endings: Sequence[Ending], access: Access
) -> list[str | None]:
    """Leaves out the turns that would have to wait for a lock."""
    # An identity that is named twice gets its second answer in a later call.
    firsts = {each.asked.identity: each for each in reversed(endings)}
    locked = fences.try_lock(transaction, firsts, firsts)
    query = rows.where(transaction, identity__in=list(locked), lane=BEGUN)
    begun = rows.fetch(transaction, query.select_for_update(skip_locked=True))
    messages, found = {row.identity: row for row in begun}, {}
    for identity, fence in locked.items():
        asked, row = firsts[identity].asked, messages.get(identity)
        turn = FoundTurn(fence, row, asked.fencing_token)
        if not (row and row.message_id == asked.message_id and turn.is_claimed):
            transaction.locked_fences.mark_unused([identity])
            if (turn := turns.find(transaction, fence, asked)).is_claimed:
                continue
        found[firsts[identity]] = turn
    claimed = {each: turn.claimed() for each, turn in found.items() if turn.is_claimed}
    outboxes = {
        each.asked.identity: each.asked.outcome.outbox
        for each in claimed
        if isinstance(each.asked.outcome, Done)
    }
    busy = replies.try_lock(transaction, list(claimed.values()))
    for identity in busy | outbox_locks.try_lock(transaction, outboxes):
        transaction.locked_fences.mark_unused([identity])
        del found[firsts[identity]]
    answers = _end(transaction, found, access)
    return [answers.get(each, LOCKED) for each in endings]


def give_up(transaction: Transaction, fence: Fence, row: InboxMessage, error: str) -> None:
    """Marks a running message as failed. The caller invalidates its token."""
    ending = {"ended_at": transaction.now, "lane": ENDED}
    for each in (failed := rows.update_with_followers(transaction, row, state=FAILED, **ending)):
        parts.replace(transaction, each, parts.ERROR, error.encode())
        details = {"message_id": each.message_id, "attempts": each.attempts}
        events.record(transaction, fence, events.Kind.MESSAGE_FAILED, row.fencing_token, **details)
    replies.send(transaction, failed)
    notifications.state_changed(transaction, fence)


def _end(
    transaction: Transaction, found: dict[Ending, FoundTurn], access: Access
) -> dict[Ending, str | None]:
    answers: dict[Ending, str | None] = {}
    done: list[_Running] = []
    uncommitted: list[_Running] = []
    stopped: list[_Running] = []
    for ending, turn in found.items():
        is_commit = isinstance(ending.asked.outcome, Done)
        if not (turn.is_claimed or (is_commit and turn.state != DONE)):
            answers[ending] = None if turn.state == RUNNING else turn.state
            if turn.state in (None, CANCELLED):
                stops.forget_turn(transaction, turn.fence.identity, turn.token)
            continue
        running = _Running(ending, turn.fence, row := turn.claimed())
        if stops.is_overdue(transaction, row):
            stopped.append(running)
            continue
        _add_last_piece(transaction, running)
        if is_commit:
            done.append(running)
        elif row.interrupted_at:
            stopped.append(running)
        else:
            uncommitted.append(running)
    answers |= _requeue_or_fail(transaction, uncommitted, access)
    for each in stopped:
        stops.cancel_attempt(transaction, each.fence, each.row)
        leases.invalidate_locked(transaction, [each.fence])
    _commit(transaction, done, access)
    stops.forget(transaction, [each.row for each in (*done, *stopped)])
    # In a caller's transaction, the messages might be read as of an older moment than the markers.
    if transaction.is_read_committed:
        markers.settle(
            transaction, [each.fence.identity for each in (*done, *uncommitted, *stopped)]
        )
    if uncommitted or any(each.ending.asked.handler.has_limits for each in done):
        notifications.work_arrived(transaction)
    answers |= {each.ending: CANCELLED for each in stopped}
    return answers | {each.ending: DONE for each in done}


def _add_last_piece(transaction: Transaction, turn: _Running) -> None:
    if not (piece := (asked := turn.ending.asked).last_piece):
        return
    # A process without the store's key must be able to hand back.
    if isinstance(asked.outcome, Done) or encryption.state(transaction).admits_this_process:
        appending.add_last_piece(transaction, turn.row, piece)
        notifications.state_changed(transaction, turn.fence)


def _commit(transaction: Transaction, done: Sequence[_Running], access: Access) -> None:
    saves = [(each.fence, each.ending.save) for each in done if each.ending.save]
    entries = {info.identity: info.entry for info in snapshots.save_all(transaction, saves)}
    commits = []
    for each in done:
        row, outcome = each.row, each.ending.asked.outcome
        assert isinstance(outcome, Done)
        taking.put_back_unhanded(transaction, row, outcome.handed)
        ended = rows.update_with_followers(
            transaction,
            row,
            state=DONE,
            lane=ENDED,
            ended_at=transaction.now,
            has_result=outcome.result is not None,
            entry=entries.get(row.identity),
        )
        if outcome.result is not None:
            parts.add(transaction, row, parts.RESULT, outcome.result)
        if outcome.reached is not None:
            steps.report_abandoned(transaction, each.fence, row, set(outcome.reached))
        if row.interrupted_at:
            steps.report_cut_short(transaction, each.fence, row)
        commits.append((outcome, ended))
    for outcome, ended in commits:
        outbox.apply(transaction, ended, outcome.outbox, access)
        # After the outbox, so that the reply follows the turn's other messages to the asker.
        replies.send(transaction, ended, outcome.result)
    notifications.state_changed(transaction, *(each.fence for each in done if not each.ending.save))
    leases.release_locked(transaction, [each.fence for each in done], has_written=True)


def _requeue_or_fail(
    transaction: Transaction, uncommitted: Sequence[_Running], access: Access
) -> dict[Ending, str | None]:
    answers: dict[Ending, str | None] = {}
    ended = []
    to_pause: dict[str, int] = {}
    for each in uncommitted:
        row, asked = each.row, each.ending.asked
        outcome, answers[each.ending] = asked.outcome, WAITING
        # A process without the store's key cannot store the error, so do not count the attempt.
        if isinstance(outcome, Errored) and not encryption.state(transaction).admits_this_process:
            outcome = HandedBack()
        ended.append(attempts.EndedAttempt(row, outcome.kind, getattr(outcome, "error", None)))
        match outcome:
            case Errored() if outcome.is_final or row.attempts >= asked.handler.attempts:
                if outcome.handed is not None:
                    taking.put_back_unhanded(transaction, row, outcome.handed)
                give_up(transaction, each.fence, row, outcome.error)
                answers[each.ending] = FAILED
            case Errored():
                _retry_after_backoff(transaction, row, outcome.error)
            case Postponed():
                _hand_back(transaction, row, transaction.now + outcome.after_ms * MILLISECOND)
                if outcome.pause:
                    for prefix in access.narrow(Level.WRITE, asked.handler.prefix):
                        to_pause[prefix] = max(outcome.after_ms, to_pause.get(prefix, 0))
            case _:
                _hand_back(transaction, row, None)
    attempts.record(transaction, ended)
    leases.invalidate_locked(transaction, [each.fence for each in uncommitted])
    for prefix, duration_ms in sorted(to_pause.items()):
        pauses.extend(transaction, prefix, duration_ms, access)
    return answers


def _retry_after_backoff(transaction: Transaction, row: InboxMessage, error: str) -> None:
    pause_ms = backoff(row.attempts, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS)
    retry_at = transaction.now + pause_ms * MILLISECOND
    for each in rows.update_with_followers(transaction, row, state=WAITING, retry_at=retry_at):
        parts.replace(transaction, each, parts.ERROR, error.encode())


def _hand_back(transaction: Transaction, row: InboxMessage, retry_at: object) -> None:
    unspent = row.attempts - 1
    rows.update_with_followers(transaction, row, state=WAITING, attempts=unspent, retry_at=retry_at)
