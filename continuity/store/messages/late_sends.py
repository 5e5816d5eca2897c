"""Keeps a delayed copy of a send from bringing back a message that was removed.

A mailbox stores the highest request id that was sent to it, and a removal remembers that id for an
hour. The id goes in RemovedSend, because a removal must not wait for a sender's lock.
"""

from collections.abc import Collection

from django.db.models import F

from continuity.db import statements
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import InboxMessage, Mailbox, RemovedSend
from continuity.protocol import request_ids
from continuity.store.messages import rows

MEMORY_MS = 3_600_000
# A little longer, because the clocks of a cluster's nodes differ.
KEPT_MS = MEMORY_MS + 300_000
FORGOTTEN_AT_ONCE = 2000
# One statement, so that it sees either a message or what its removal has remembered.
# Plain SQL, because the ORM cannot select from an aggregate.
FIND = f"""
    SELECT r.last_stale, {rows.COLUMNS_SQL}
    FROM (SELECT MAX(request_id) AS last_stale FROM continuity_removedsend WHERE identity = %s) r
    LEFT JOIN continuity_inboxmessage m ON identity = %s AND message_id = %s
"""


def find(
    transaction: Transaction, identity: str, message_id: str
) -> tuple[InboxMessage | None, str | None]:
    """The message, and the highest request id that the identity's removals have remembered."""
    [(last_stale, *columns)] = statements.fetch(transaction, FIND, [identity, identity, message_id])
    return rows.from_plain_sql(columns) if any(columns) else None, last_stale


def may_be_forgotten(transaction: Transaction, request_id: str) -> bool:
    return request_id < request_ids.lowest_at(to_epoch_ms(transaction.now) - MEMORY_MS)


def is_recent(transaction: Transaction, row: InboxMessage) -> bool:
    """Whether to remember the message's removal. A copy of an older send is refused by its age."""
    # Counted from the end: until then the send may have been repeated, and followers sent.
    return to_epoch_ms(row.ended_at or row.sent_at) >= to_epoch_ms(transaction.now) - KEPT_MS


def remember(transaction: Transaction, identities: Collection[str]) -> None:
    """Call this after finding the messages to remove, so that the mailboxes cover their sends."""
    for some in transaction.chunks(list(identities)):
        noted = transaction.rows(Mailbox).filter(pk__in=some).exclude(last_request="")
        if found := list(noted.values("identity", request_id=F("last_request"))):
            transaction.compiled(RemovedSend).create_many(found)
            forget_old(transaction)


def forget_old(transaction: Transaction) -> None:
    oldest = request_ids.lowest_at(to_epoch_ms(transaction.now) - KEPT_MS)
    old = transaction.rows(RemovedSend).filter(request_id__lt=oldest).values_list("pk", flat=True)
    # Locked by key, so that MySQL locks no gap, and skipped if another removal has locked them.
    for keys in transaction.chunks(list(old[:FORGOTTEN_AT_ONCE])):
        free = transaction.compiled(RemovedSend).select_for_update(skip_locked=True)
        locked = [key for (key,) in free.filter(pk__in=keys).values_list("pk")]
        transaction.delete_by_key(RemovedSend, locked)
