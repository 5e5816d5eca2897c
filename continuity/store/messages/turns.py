"""What a running turn does behind its fence: steps, and taking more."""

from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.errors import StaleFencingToken
from continuity.models import Fence, InboxMessage
from continuity.models.messages import replaced_id
from continuity.protocol.attempts import NoteSteps
from continuity.protocol.operations import Result
from continuity.protocol.turns import BeginStep, ForgetStep, InTurn, RecordStep, Step, TakeMore
from continuity.store.leases import fences
from continuity.store.messages import rows, steps, stops, taking
from continuity.types import DONE, RUNNING, Message


@dataclass(frozen=True)
class FoundTurn:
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
        raise self.refusal(f"the fence of {self.fence.identity!r} is at {self.fence.fence}")

    def refusal(self, why: str) -> StaleFencingToken:
        return StaleFencingToken(
            f"The turn with token {self.token} is over: {why}.",
            identity=self.fence.identity,
            presented=self.token,
            current=self.fence.fence,
        )


def begin_step(transaction: Transaction, asked: BeginStep) -> Step:
    return steps.begin(transaction, _lock_to_write(transaction, asked), asked.step, asked.position)


def record_step(transaction: Transaction, asked: RecordStep) -> Step:
    return steps.record(transaction, _lock_to_write(transaction, asked), asked)


def note_steps(transaction: Transaction, asked: NoteSteps) -> None:
    if (found := lock(transaction, asked)).is_claimed:
        steps.note(transaction, found.claimed(), asked.notes)


def forget_step(transaction: Transaction, asked: ForgetStep) -> None:
    steps.forget(transaction, _lock_to_write(transaction, asked), asked)


def take_more(transaction: Transaction, asked: TakeMore) -> list[Message]:
    return taking.take(transaction, _lock_to_write(transaction, asked), asked.call, asked.limit)


def has_committed(transaction: Transaction, asked: InTurn[Result]) -> bool:
    return peek(transaction, asked).state == DONE


def lock(transaction: Transaction, asked: InTurn[Result]) -> FoundTurn:
    found = find(transaction, fences.lock(transaction, asked.identity), asked, lock=True)
    if not found.is_claimed:
        transaction.locked_fences.mark_unused([asked.identity])
    return found


def find(
    transaction: Transaction, fence: Fence, asked: InTurn[Result], *, lock: bool = False
) -> FoundTurn:
    return FoundTurn(fence, _message_of(transaction, asked, lock=lock), asked.fencing_token)


def peek(transaction: Transaction, asked: InTurn[Result]) -> FoundTurn:
    row = _message_of(transaction, asked)
    fence = fences.peek(transaction, [asked.identity]).get(asked.identity)
    return FoundTurn(fence or Fence(identity=asked.identity, fence=0), row, asked.fencing_token)


def has_live_lease(transaction: Transaction, row: InboxMessage) -> bool:
    """Whether a running message's lease is live. It takes no lock."""
    fence = fences.peek(transaction, [row.identity]).get(row.identity)
    return fence is not None and is_live(transaction, fence, row)


def is_live(transaction: Transaction, fence: Fence, row: InboxMessage) -> bool:
    return fence.fence == row.fencing_token and fences.live_lease(transaction, fence) is not None


def _lock_to_write(transaction: Transaction, asked: InTurn[Result]) -> InboxMessage:
    row = (found := lock(transaction, asked)).claimed()
    if stops.is_overdue(transaction, row):
        raise found.refusal(f"the message of {row.identity!r} was interrupted")
    fences.note_write(transaction, found.fence)
    return row


def _message_of(
    transaction: Transaction, asked: InTurn[Result], *, lock: bool = False
) -> InboxMessage | None:
    row = rows.find(transaction, asked.identity, asked.message_id, lock=lock)
    if row is None or row.fencing_token != asked.fencing_token:
        # A repeated commit has to find its message, even if another message has replaced it.
        return rows.find(transaction, asked.identity, replaced_id(asked.fencing_token)) or row
    return row
