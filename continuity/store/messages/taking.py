"""take_more(): adds messages to a running turn, and puts back those that a retry did not take."""

import json
from collections.abc import Sequence
from itertools import accumulate

from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage, MessagePart
from continuity.protocol import validation
from continuity.store.messages import parts, rows
from continuity.store.messages.rows import FOLLOWING, IMMEDIATE, TIMER
from continuity.types import RUNNING, WAITING, Message


def take(transaction: Transaction, leader: InboxMessage, call: int, limit: int) -> list[Message]:
    if (recorded := parts.read(transaction, leader, slot := parts.more_slot(call))) is not None:
        # Some messages may have been replaced, or put back when the leader failed for good.
        taken = [
            row for row in rows.by_id(transaction, json.loads(recorded)) if row.leader == leader.id
        ]
        data = parts.fetch(transaction, taken, parts.DATA)
        return [
            row.as_message(parts.content_of(transaction, row, parts.DATA, data.get(row.id)))
            for row in taken
        ]
    further = {} if leader.interrupted_at else _further(transaction, leader, limit)
    joining = {"lane": FOLLOWING, "leader": leader.id, "attempts": leader.attempts}
    taken = [rows.update(transaction, row, state=RUNNING, **joining) for row in further]
    if taken:
        rows.update(transaction, leader, has_followers=True)
    parts.add(transaction, leader, slot, json.dumps([row.id for row in taken]).encode())
    return [row.as_message(data) for row, data in zip(taken, further.values(), strict=True)]


def put_back_unhanded(
    transaction: Transaction, leader: InboxMessage, handed: Sequence[int]
) -> None:
    """`handed` lists the calls of take_more() whose messages the ending attempt received."""
    if not leader.has_followers:
        return
    records = parts.read_several(transaction, leader, list(map(parts.more_slot, handed)))
    seen = {each for record in records.values() for each in json.loads(record)}
    for row in rows.followers(transaction, leader):
        if row.id not in seen:
            # The unchanged due time and number put the message ahead of later messages.
            fresh = {"lane": IMMEDIATE, "leader": "", "attempts": 0, "retry_at": None}
            state = {} if row.state == WAITING else {"state": WAITING}
            rows.update(transaction, row, **state, **fresh)
            transaction.delete(MessagePart, message=row.id, slot=parts.ERROR)


def _further(
    transaction: Transaction, leader: InboxMessage, limit: int
) -> dict[InboxMessage, bytes]:
    """The next due messages with their data, up to the first that needs a turn of its own."""
    now, due = transaction.now, []
    for lane in (IMMEDIATE, TIMER):
        in_lane = rows.where(transaction, identity=leader.identity, lane=lane)
        first = rows.fetch(transaction, in_lane.order_by(*rows.RUN_ORDER)[:limit])
        due += [row for row in first if lane == IMMEDIATE or row.due_at <= now]
    due = sorted(due, key=lambda row: row.run_order)[:limit]
    # Check the stored sizes first, so that no more data is read than can be handed over.
    sizes = parts.least_sizes(transaction, due, parts.DATA) if len(due) > 1 else {}
    due = due[: _number_that_fit([sizes.get(row.id, 0) for row in due])]
    locked = rows.by_id(transaction, [row.id for row in due], lock=True)
    payloads = parts.fetch(transaction, locked, parts.DATA)
    further = {}
    for row in (each for each in locked if each.state == WAITING):
        # A message that is being retried has steps and followers of its own.
        if row.fencing_token:
            break
        try:
            further[row] = parts.content_of(
                transaction, row, parts.DATA, payloads.pop(row.id, None)
            )
        except (Corruption, EncryptionKeyMissing):
            break
    return dict(list(further.items())[: _number_that_fit(list(map(len, further.values())))])


def _number_that_fit(sizes: Sequence[int]) -> int:
    return max(1, sum(total <= validation.MAX_TAKEN_BYTES for total in accumulate(sizes)))
