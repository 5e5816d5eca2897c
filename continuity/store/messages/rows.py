"""Reads and changes the rows of InboxMessage."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from django.db.models import Q, QuerySet

from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.fields import DatabaseNow
from continuity.models import InboxMessage
from continuity.models.messages import EXPIRING_STATES, digest
from continuity.store.messages import states
from continuity.types import ENDED_STATES, PENDING_STATES

BEGUN, IMMEDIATE, TIMER, FOLLOWING, ENDED = map(int, InboxMessage.Lane)
NOW = DatabaseNow()
COLUMNS = [each.attname for each in InboxMessage._meta.fields]
COLUMNS_SQL = ", ".join(f"m.{name}" for name in COLUMNS)
LOADERS = [getattr(each, "from_db_value", each.to_python) for each in InboxMessage._meta.fields]
STATES = *PENDING_STATES, *ENDED_STATES
# Not an equality, for which a database may read all messages in that state instead of the one row.
IS_IN_STATE = {state: ~Q(state__in=[each for each in STATES if each != state]) for state in STATES}
RUN_ORDER = "due_at", "number"
# What followers have in common with their leader.
SHARED_COLUMNS = "state", "retry_at", "ended_at", "attempts", "has_result"


def new(**columns: Any) -> InboxMessage:
    """An unsaved message that has had no attempt."""
    counts = {"attempts": 0, "crashes": 0, "fencing_token": 0, "attempt_number": 0}
    flags = {"has_followers": False, "has_result": False}
    texts = {"sender": "", "holder": "", "last_interrupt": "", "name": ""}
    row = InboxMessage(**{**counts, **flags, **texts, "askers": 0, **columns})
    if row.name and row.lane in (IMMEDIATE, TIMER) and not row.fencing_token:
        row.pending_name = digest(row.identity, row.name)
    return row


def columns_of(row: InboxMessage) -> dict[str, Any]:
    """Compare these, because two model instances are equal whenever their keys are."""
    return {name: getattr(row, name) for name in COLUMNS}


def with_values(row: InboxMessage, **values: Any) -> InboxMessage:
    """A changed copy. It writes nothing."""
    vars(changed := copy(row)).update(values)
    return changed


def where(transaction: Transaction, *conditions: Any, **lookups: object) -> Rows:
    """A query for fetch(). It takes no lock unless asked to."""
    return transaction.compiled(InboxMessage).without_lock().filter(*conditions, **lookups)


def fetch(transaction: Transaction, query: Rows | QuerySet[InboxMessage]) -> list[InboxMessage]:
    """Also reads the database's clock, which saves `transaction.now` a query."""
    found = []
    for *values, now in query.values_list(*COLUMNS, NOW):
        transaction.note_time(now)
        found.append(from_columns(values))
    return found


def from_columns(values: Sequence[Any]) -> InboxMessage:
    """From the values of COLUMNS."""
    return InboxMessage.from_db(None, COLUMNS, values)


def from_plain_sql(values: Sequence[Any]) -> InboxMessage:
    """From the values of COLUMNS_SQL. QuerySet.raw() would add a tenth to a send's CPU time."""
    return from_columns([load(each) for load, each in zip(LOADERS, values, strict=True)])


def find(
    transaction: Transaction, identity: str, message_id: str, *, lock: bool = False
) -> InboxMessage | None:
    query = where(transaction, identity=identity, message_id=message_id)
    return next(iter(fetch(transaction, query.select_for_update() if lock else query)), None)


def by_id(
    transaction: Transaction, ids: Sequence[str], *, lock: bool = False
) -> list[InboxMessage]:
    """In the order of the ids. One statement for each id, so that MySQL locks no other row."""
    query = where(transaction).select_for_update() if lock else where(transaction)
    return [row for each in ids for row in fetch(transaction, query.filter(pk=each))]


def named(transaction: Transaction, digests: Sequence[str]) -> list[InboxMessage]:
    """The messages that have not begun, by digest(identity, name)."""
    # In a caller's transaction this locks, because a plain read might miss a recent send.
    query = transaction.compiled(InboxMessage)
    found = (query.filter(pending_name__in=some) for some in transaction.chunks(digests))
    return [row for each in found for row in fetch(transaction, each)]


def lock_after_leader(transaction: Transaction, row: InboxMessage) -> InboxMessage | None:
    """Every change to a follower locks the leader first. None if the message is gone."""
    locked = by_id(transaction, [key for key in (row.leader, row.id) if key], lock=True)
    if not locked or locked[-1].id != row.id:
        return None
    if locked[-1].leader == row.leader:
        return locked[-1]
    # The leader has changed meanwhile, as when a turn takes the message.
    return lock_after_leader(transaction, locked[-1])


def insert(transaction: Transaction, rows: Sequence[InboxMessage]) -> None:
    transaction.compiled(InboxMessage).create_many([columns_of(row) for row in rows])


def update(transaction: Transaction, row: InboxMessage, **values: Any) -> InboxMessage:
    """Returns a changed copy of the row, which has to be locked."""
    if "state" in values:
        states.check(row.state, values["state"])
    if row.pending_name and values.get("lane", IMMEDIATE) not in (IMMEDIATE, TIMER):
        values["pending_name"] = None
    unchanged = transaction.compiled(InboxMessage).filter(IS_IN_STATE[row.state], pk=row.id)
    unchanged.update_exactly(1, **values)
    return with_values(row, **values)


def followers(transaction: Transaction, leader: InboxMessage) -> list[InboxMessage]:
    """The messages that the leader's turn has taken, until they are done or cancelled."""
    if not leader.has_followers:
        return []
    # In a caller's transaction this locks, because a plain read might miss a recent take_more().
    messages = transaction.compiled(InboxMessage)
    query = messages.filter(identity=leader.identity, lane=FOLLOWING, leader=leader.id)
    return fetch(transaction, query.order_by(*RUN_ORDER))


def update_with_followers(
    transaction: Transaction, leader: InboxMessage, **values: Any
) -> list[InboxMessage]:
    """Returns the rows, leader first. Followers keep their lane until done or cancelled."""
    shared = {
        name: value
        for name, value in values.items()
        if name in SHARED_COLUMNS or (name == "lane" and values["state"] in EXPIRING_STATES)
    }
    others = [update(transaction, each, **shared) for each in followers(transaction, leader)]
    return [update(transaction, leader, **values), *others]
