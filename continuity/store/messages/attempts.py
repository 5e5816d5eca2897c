"""Records the attempts that end without a commit, and deletes the records that are too old."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from django.db.models import Q

from continuity.db.transactions import Transaction
from continuity.models import InboxMessage, MessagePart
from continuity.store.messages import attempt_parts, parts
from continuity.store.messages.attempt_parts import attempt_slot
from continuity.store.storage import encryption
from continuity.types import LOST

# A message keeps its first attempt, and this many of its last attempts.
KEEP = 50
# Keeps a statement within SQLite's limits on its parameters and its depth.
TRIMS_AT_ONCE = 250


@dataclass(frozen=True)
class EndedAttempt:
    row: InboxMessage
    """The turn's own message, locked, as it was while the attempt ran."""
    outcome: str
    error: str | None = None


def record(transaction: Transaction, ended: Sequence[EndedAttempt]) -> None:
    """Records attempts that did not commit. One that commits is described by its message's row."""

    def as_part(each: EndedAttempt) -> tuple[InboxMessage, str, bytes]:
        content = attempt_parts.attempt_end(each.row, transaction.now, each.outcome, each.error)
        return each.row, attempt_slot(each.row.attempt_number), parts.encode(content)

    # Nothing is known of an attempt that an earlier release began.
    known = [each for each in ended if each.row.started_at]
    # A process without the store's key can store no record, but must be able to hand back.
    if known and encryption.state(transaction).admits_this_process:
        _trim(transaction, [each.row for each in known])
        parts.add_many(transaction, map(as_part, known))


def may_be_lost(transaction: Transaction, row: InboxMessage, token: int) -> bool:
    """Whether the attempt with that token, which is over, may have lost its lease.

    The records have no tokens, so for an earlier attempt this considers all of the earlier ones.
    """
    last = row.attempt_number
    numbers = [last] if row.fencing_token == token else range(max(last - KEEP, 1), last)
    records = parts.read_several(transaction, row, list(map(attempt_slot, numbers)))
    ends = (attempt_parts.parse(slot, content) for slot, content in records.items())
    return any(isinstance(end, attempt_parts.AttemptEnd) and end.outcome == LOST for end in ends)


def is_kept(number: int, row: InboxMessage) -> bool:
    return number == 1 or row.attempt_number - KEEP < number <= row.attempt_number


def _trim(transaction: Transaction, owners: Sequence[InboxMessage]) -> None:
    """Deletes the attempts that are no longer kept, with the times of their steps."""
    owners = [row for row in owners if row.attempt_number > KEEP + 1]
    after_first = transaction.rows(MessagePart).filter(slot__gte=attempt_slot(2))
    keys: list[int] = []
    for start in range(0, len(owners), TRIMS_AT_ONCE):
        by_oldest_kept = defaultdict(list)
        for row in owners[start : start + TRIMS_AT_ONCE]:
            by_oldest_kept[attempt_slot(row.attempt_number - KEEP + 1)].append(row.id)
        too_old = (Q(message__in=ids, slot__lt=slot) for slot, ids in by_oldest_kept.items())
        keys += after_first.filter(reduce(or_, too_old)).values_list("pk", flat=True)
    transaction.discard(MessagePart, keys)
