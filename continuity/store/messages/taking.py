"""take_more(): adds messages to a running turn, and puts back those that a retry did not take."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage, MessagePart
from continuity.models.messages import digest
from continuity.protocol import validation
from continuity.store.messages import cancelling, parts, reading, rows
from continuity.store.messages.rows import FOLLOWING, IMMEDIATE, TIMER
from continuity.types import RUNNING, WAITING, Message


def take(transaction: Transaction, leader: InboxMessage, call: int, limit: int) -> list[Message]:
    if (recorded := parts.read(transaction, leader, slot := parts.more_slot(call))) is not None:
        # Some messages may have been replaced, or put back when the leader failed for good.
        taken = [
            row for row in rows.by_id(transaction, json.loads(recorded)) if row.leader == leader.id
        ]
        payloads = parts.fetch_several(transaction, taken, reading.FOR_HANDLER)
        return [reading.with_data(transaction, row, payloads) for row in taken]
    further = {} if leader.interrupted_at else _next_due(transaction, leader, limit)
    joining = {"lane": FOLLOWING, "leader": leader.id, "attempts": leader.attempts}
    taken = [rows.update(transaction, row, state=RUNNING, **joining) for row in further]
    if taken:
        rows.update(transaction, leader, has_followers=True)
    parts.add(transaction, leader, slot, json.dumps([row.id for row in taken]).encode())
    return [replace(each, state=RUNNING, attempts=leader.attempts) for each in further.values()]


def put_back_unhanded(
    transaction: Transaction, leader: InboxMessage, handed: Sequence[int]
) -> None:
    """`handed` lists the calls of take_more() whose messages the ending attempt received."""
    if not leader.has_followers:
        return
    records = parts.read_several(transaction, leader, list(map(parts.more_slot, handed)))
    seen = {each for record in records.values() for each in json.loads(record)}
    # The latest first, so that it is the one of its name that stays.
    for row in reversed(rows.followers(transaction, leader)):
        if row.id not in seen:
            _put_back(transaction, row)


def _put_back(transaction: Transaction, row: InboxMessage) -> None:
    """The unchanged due time and number put the message ahead of later messages."""
    name = digest(row.identity, row.name) if row.name else None
    is_replaced = name and rows.named(transaction, [name])
    fresh = {"lane": IMMEDIATE, "leader": "", "attempts": 0, "retry_at": None, "pending_name": name}
    state = {} if row.state == WAITING else {"state": WAITING}
    row = rows.update(transaction, row, **state, **fresh)
    transaction.delete(MessagePart, message=row.id, slot=parts.ERROR)
    if is_replaced:
        cancelling.end(transaction, row)


def _next_due(
    transaction: Transaction, leader: InboxMessage, limit: int
) -> dict[InboxMessage, Message]:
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
    payloads = parts.fetch_several(transaction, locked, reading.FOR_HANDLER)
    further = {}
    for row in (each for each in locked if each.state == WAITING):
        # A message that is being retried has steps and followers of its own.
        if row.fencing_token:
            break
        try:
            further[row] = reading.with_data(transaction, row, payloads)
        except (Corruption, EncryptionKeyMissing):
            break
    count = _number_that_fit([len(each.data or b"") for each in further.values()])
    return dict(list(further.items())[:count])


def _number_that_fit(sizes: Sequence[int]) -> int:
    return max(1, sum(total <= validation.MAX_TAKEN_BYTES for total in accumulate(sizes)))
