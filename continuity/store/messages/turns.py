"""What a running turn does behind its fence: steps, taking more, and its end."""

from dataclasses import dataclass

from continuity.db.instants import MILLISECOND
from continuity.db.transactions import Transaction
from continuity.errors import StaleFencingToken
from continuity.models import Fence, InboxMessage
from continuity.models.messages import replaced_id
from continuity.protocol import messages
from continuity.protocol.access import Access
from continuity.protocol.messages import InTurn, Step
from continuity.protocol.operations import Result
from continuity.store.leases import fences, leases
from continuity.store.messages import parts, rows, sending, steps, taking
from continuity.store.messages.rows import ENDED
from continuity.store.monitoring import events
from continuity.store.sessions import snapshots
from continuity.store.storage import encryption
from continuity.store.storage.replacing import NewVersion
from continuity.store.waiting import notifications
from continuity.types import DONE, FAILED, RUNNING, WAITING, Message

FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS = 1000, 300_000


@dataclass(frozen=True)
class _Found:
    fence: Fence
    row: InboxMessage | None
    token: int

    @property
    def state(self) -> str | None:
        """The message's state, or None if another attempt has claimed the message since."""
        return self.row.state if self.row and self.row.fencing_token == self.token else None

    @property
    def is_claimed(self) -> bool:
        return self.state == RUNNING and self.fence.fence == self.token

    def claimed(self) -> InboxMessage:
        if self.row and self.is_claimed:
            return self.row
        identity, current = self.fence.identity, self.fence.fence
        raise StaleFencingToken(
            f"The turn with token {self.token} is over: the fence of {identity!r} is at {current}.",
            identity=identity,
            presented=self.token,
            current=current,
        )


def begin_step(transaction: Transaction, asked: messages.BeginStep) -> Step:
    return steps.read(transaction, _peek(transaction, asked).claimed(), asked.step)


def record_step(transaction: Transaction, asked: messages.RecordStep) -> Step:
    return steps.record(transaction, _lock_to_write(transaction, asked), asked)


def forget_step(transaction: Transaction, asked: messages.ForgetStep) -> None:
    steps.forget(transaction, _lock_to_write(transaction, asked), asked)


def take_more(transaction: Transaction, asked: messages.TakeMore) -> list[Message]:
    return taking.take(transaction, _lock_to_write(transaction, asked), asked.call, asked.limit)


def commit(
    transaction: Transaction, asked: messages.CommitTurn, save: NewVersion | None, access: Access
) -> None:
    if (found := _lock(transaction, asked)).state == DONE:
        return
    row = found.claimed()
    taking.put_back_unhanded(transaction, row, asked.handed)
    ending = {"ended_at": transaction.now, "has_result": asked.result is not None}
    rows.update_with_followers(transaction, row, state=DONE, lane=ENDED, **ending)
    if asked.result is not None:
        parts.add(transaction, row, parts.RESULT, asked.result)
    if asked.reached is not None:
        steps.report_abandoned(transaction, found.fence, row, set(asked.reached))
    if save:
        snapshots.save_admitted(transaction, found.fence, save, asked.fencing_token)
    else:
        notifications.state_changed(transaction, found.fence)
    sending.apply_outbox(transaction, asked.outbox, access)
    leases.release_locked(transaction, found.fence, has_written=True)


def has_committed(transaction: Transaction, asked: InTurn[Result]) -> bool:
    return _peek(transaction, asked).state == DONE


def end_attempt(transaction: Transaction, asked: messages.EndAttempt) -> str | None:
    if not (found := _lock(transaction, asked)).is_claimed:
        return None if found.state == RUNNING else found.state
    row = found.claimed()
    # A process without the store's key cannot store the error, so do not count the attempt.
    if asked.error is None or not encryption.state(transaction).admits_this_process:
        rows.update_with_followers(transaction, row, state=WAITING, attempts=row.attempts - 1)
    elif row.attempts >= asked.attempts:
        if asked.handed is not None:
            taking.put_back_unhanded(transaction, row, asked.handed)
        give_up(transaction, found.fence, row, asked.error)
        return FAILED
    else:
        backoff = min(FIRST_BACKOFF_MS << min(row.attempts - 1, 20), LONGEST_BACKOFF_MS)
        retry_at = transaction.now + backoff * MILLISECOND
        for each in rows.update_with_followers(transaction, row, state=WAITING, retry_at=retry_at):
            parts.replace(transaction, each, parts.ERROR, asked.error.encode())
    fences.advance(transaction, found.fence, asked.fencing_token + 1)
    return WAITING


def give_up(transaction: Transaction, fence: Fence, row: InboxMessage, error: str) -> None:
    """Marks a running message as failed, and invalidates its token."""
    ending = {"ended_at": transaction.now, "lane": ENDED}
    for each in rows.update_with_followers(transaction, row, state=FAILED, **ending):
        parts.replace(transaction, each, parts.ERROR, error.encode())
        details = {"message_id": each.message_id, "attempts": each.attempts}
        events.record(transaction, fence, events.Kind.MESSAGE_FAILED, row.fencing_token, **details)
    fences.advance(transaction, fence, row.fencing_token + 1)
    notifications.state_changed(transaction, fence)


def _lock(transaction: Transaction, asked: InTurn[Result]) -> _Found:
    fence = fences.lock(transaction, asked.identity)
    row = _message_of(transaction, asked, lock=True)
    if not (found := _Found(fence, row, asked.fencing_token)).is_claimed:
        transaction.locked_fences.mark_unused([asked.identity])
    return found


def _lock_to_write(transaction: Transaction, asked: InTurn[Result]) -> InboxMessage:
    row = (found := _lock(transaction, asked)).claimed()
    fences.note_write(transaction, found.fence)
    return row


def _peek(transaction: Transaction, asked: InTurn[Result]) -> _Found:
    row = _message_of(transaction, asked)
    fence = fences.peek(transaction, [asked.identity]).get(asked.identity)
    return _Found(fence or Fence(identity=asked.identity, fence=0), row, asked.fencing_token)


def _message_of(
    transaction: Transaction, asked: InTurn[Result], *, lock: bool = False
) -> InboxMessage | None:
    row = rows.find(transaction, asked.identity, asked.message_id, lock=lock)
    if row is None or row.fencing_token != asked.fencing_token:
        # A repeated commit has to find its message, even if another message has replaced it.
        return rows.find(transaction, asked.identity, replaced_id(asked.fencing_token)) or row
    return row
