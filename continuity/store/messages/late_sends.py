"""Keeps a delayed copy of a send from bringing back a message that was removed.

A mailbox notes the highest request id that was sent to it, and a removal remembers that id for an
hour. It does so in a table of its own, because a removal must not wait for a sender's lock.
"""

from collections.abc import Collection

from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.models import Mailbox, RemovedSend
from continuity.protocol import request_ids
from continuity.store.messages import rows
from continuity.store.messages.rows import MessageRow

MEMORY_MS = 3_600_000
# A little longer, because the clocks of a cluster's nodes differ.
KEPT_MS = MEMORY_MS + 300_000
FORGOTTEN_AT_ONCE = 2000
# One statement, so that it sees either a message or what its removal has remembered.
FIND = f"""
    SELECT r.last_stale, {rows.COLUMNS}
    FROM (SELECT MAX(request_id) AS last_stale FROM continuity_removedsend WHERE identity = %s) r
    LEFT JOIN {rows.TABLE} m ON {rows.BY_MESSAGE_ID}
"""


def find(
    transaction: Transaction, identity: str, message_id: str
) -> tuple[MessageRow | None, str | None]:
    """The message, and the highest request id that the identity's removals have remembered."""
    found = statements.fetch(transaction, FIND, [identity, identity, message_id])
    last_stale, *columns = found[0]
    row = None if columns[0] is None else rows.from_columns(columns)
    return row, last_stale


def may_be_forgotten(transaction: Transaction, request_id: str) -> bool:
    return request_id < request_ids.lowest_at(rows.now_ms(transaction) - MEMORY_MS)


def is_recent(transaction: Transaction, row: MessageRow) -> bool:
    """Whether its removal has to be remembered. A copy of an older send is refused for its age."""
    # By its end, because its send may have been repeated until then, and its followers sent.
    return (row.ended_at or row.sent_at) >= rows.now_ms(transaction) - KEPT_MS


def remember(transaction: Transaction, identities: Collection[str]) -> None:
    """Call this after finding the messages to remove, so that their mailboxes have their ids."""
    for some in transaction.chunks(list(identities)):
        noted = transaction.rows(Mailbox).filter(pk__in=some).exclude(last_request="")
        if found := list(noted.values_list("identity", "last_request")):
            statements.insert(transaction, RemovedSend, ["identity", "request_id"], found)
            forget_old(transaction)


def forget_old(transaction: Transaction) -> None:
    oldest = request_ids.lowest_at(rows.now_ms(transaction) - KEPT_MS)
    old = transaction.rows(RemovedSend).filter(request_id__lt=oldest).values_list("pk", flat=True)
    # Locked by key, so that MySQL locks no gap, and skipped if another removal is at them.
    for keys in transaction.chunks(list(old[:FORGOTTEN_AT_ONCE])):
        among = f"id IN {statements.placeholders(keys)}"
        locking = statements.locking(transaction, skip_locked=True)
        sql = f"SELECT id FROM continuity_removedsend WHERE {among} {locking}"
        free = [key for (key,) in statements.fetch(transaction, sql, keys)]
        transaction.delete_by_key(RemovedSend, free)
