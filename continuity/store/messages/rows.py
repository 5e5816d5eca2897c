"""Reads and changes messages' rows. Plain SQL, because every turn runs several of these."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from continuity.conf import config
from continuity.db import statements
from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.db.transactions import Transaction, expect_rows
from continuity.models import InboxMessage
from continuity.models.messages import EXPIRING_STATES
from continuity.types import Message

Lane = InboxMessage.Lane
BEGUN, IMMEDIATE, TIMER, FOLLOWING, ENDED = map(int, Lane)
# Keeps a statement below SQLite's limit on parameters.
ROWS_AT_ONCE = 50


@dataclass(frozen=True)
class MessageRow:
    """The columns of InboxMessage, with times in milliseconds since 1970."""

    id: str
    identity: str
    message_id: str
    number: int
    state: str
    lane: int
    sent_at: int
    due_at: int
    retry_at: int | None = None
    ended_at: int | None = None
    attempts: int = 0
    crashes: int = 0
    fencing_token: int = 0
    leader: str = ""
    sender: str = ""
    has_followers: bool = False
    has_result: bool = False

    def __str__(self) -> str:
        return f"message {self.message_id!r}"

    @property
    def order(self) -> tuple[int, int]:
        return self.due_at, self.number

    @property
    def runs_at(self) -> int:
        """When it may run once it is first. 0 without a delay or retry, whatever the clock says."""
        return self.due_at if self.lane == TIMER else self.retry_at or 0

    def has_expired(self, now: int) -> bool:
        return self.state in EXPIRING_STATES and (self.ended_at or 0) < expired_before(now)

    def shown(
        self, data: bytes | None = None, result: bytes | None = None, error: str | None = None
    ) -> Message:
        sent_at, due_at = map(from_epoch_ms, (self.sent_at, self.retry_at or self.due_at))
        key = self.identity, self.message_id
        return Message(*key, data, self.state, sent_at, due_at, self.attempts, result, error)


NAMES = [each.name for each in fields(MessageRow)]
COLUMNS = ", ".join(f"m.{name}" for name in NAMES)
TABLE = InboxMessage._meta.db_table
BY_MESSAGE_ID = "identity = %s AND message_id = %s"
IN_ORDER = "ORDER BY due_at, number"
# The message that has begun or else the first without a delay, and the first timer.
FIRSTS = f"""
    SELECT {{now}}, a.* FROM (
        SELECT {COLUMNS} FROM {TABLE} m WHERE {{of_identity}} AND lane < {TIMER}
        ORDER BY identity, lane, due_at, number LIMIT 1
    ) a UNION ALL SELECT {{now}}, b.* FROM (
        SELECT {COLUMNS} FROM {TABLE} m WHERE identity = %s AND lane = {TIMER} {IN_ORDER} LIMIT 1
    ) b
"""


def now_ms(transaction: Transaction) -> int:
    return to_epoch_ms(transaction.now)


def expired_before(now: int) -> int:
    return now - round(config().message_retention * 1000)


def from_columns(values: Sequence[Any]) -> MessageRow:
    return MessageRow(*values[:-2], *map(bool, values[-2:]))


def select(transaction: Transaction, rest: str, params: Sequence[object]) -> list[MessageRow]:
    sql = f"SELECT {transaction.dialect.now_ms_sql}, {COLUMNS} FROM {TABLE} m {rest}"
    found = statements.fetch(transaction, sql, params)
    rows = [from_columns(each[1:]) for each in found]
    if found:
        transaction.note_time(from_epoch_ms(found[0][0]))
    return rows


def find(
    transaction: Transaction, identity: str, message_id: str, *, lock: bool = False
) -> MessageRow | None:
    locking = statements.locking(transaction) if lock else ""
    for row in select(transaction, f"WHERE {BY_MESSAGE_ID} {locking}", [identity, message_id]):
        return row
    return None


def by_id(transaction: Transaction, ids: Sequence[str], locking: str = "") -> list[MessageRow]:
    """In the order of the ids. One at a time, so that MySQL locks no other row on its way."""
    return [row for each in ids for row in select(transaction, f"WHERE id = %s {locking}", [each])]


def next_of(transaction: Transaction, identity: str) -> MessageRow | None:
    """The message that runs next, even if its time has not come."""
    of_identity = transaction.dialect.equal_before_range_sql.format("identity", "%s")
    sql = FIRSTS.format(now=transaction.dialect.now_ms_sql, of_identity=of_identity)
    if not (found := statements.fetch(transaction, sql, [identity] * sql.count("%s"))):
        return None
    firsts = [from_columns(each[1:]) for each in found]
    transaction.note_time(from_epoch_ms(found[0][0]))
    now = now_ms(transaction)
    return min(firsts, key=lambda row: (row.lane != BEGUN, row.runs_at > now, row.order))


def insert(transaction: Transaction, new: Sequence[MessageRow]) -> None:
    for start in range(0, len(new), ROWS_AT_ONCE):
        values = [list(vars(row).values()) for row in new[start : start + ROWS_AT_ONCE]]
        statements.insert(transaction, InboxMessage, NAMES, values)


def update(transaction: Transaction, row: MessageRow, **values: Any) -> MessageRow:
    """The row has to be locked."""
    sql = f"UPDATE {TABLE} SET {_assignments(values)} WHERE id = %s AND state = %s"
    expect_rows(statements.change(transaction, sql, [*values.values(), row.id, row.state]))
    return replace(row, **values)


def followers(transaction: Transaction, leader: MessageRow) -> list[MessageRow]:
    if not leader.has_followers:
        return []
    where = f"WHERE identity = %s AND lane = {FOLLOWING} AND leader = %s {IN_ORDER}"
    return select(transaction, where, [leader.identity, leader.id])


def update_with_followers(
    transaction: Transaction, leader: MessageRow, **values: Any
) -> list[MessageRow]:
    """Returns the rows, leader first. Followers keep their lane until done or cancelled."""
    shared = {
        name: value
        for name, value in values.items()
        if name in ("state", "retry_at", "ended_at", "attempts", "has_result")
        or (name == "lane" and values["state"] in EXPIRING_STATES)
    }
    others = [update(transaction, each, **shared) for each in followers(transaction, leader)]
    return [update(transaction, leader, **values), *others]


def _assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} = %s" for name in values)
