"""Cancelling a message that is not running, by its id or its name. No fence is locked."""

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import InboxMessage, Mailbox
from continuity.models.messages import digest
from continuity.protocol import request_ids
from continuity.protocol.access import FULL_ACCESS, Access, Level
from continuity.store.messages import mailboxes, markers, replies, rows, stale_markers
from continuity.store.messages.rows import BEGUN, ENDED
from continuity.store.sessions import late_copies
from continuity.store.waiting import notifications
from continuity.types import CANCELLED, FAILED, WAITING


def cancel(
    transaction: Transaction,
    identity: str,
    message_id: str,
    access: Access = FULL_ACCESS,
    request_id: str = "",
) -> bool:
    # Read without a lock first, because a running message is locked while its turn commits.
    for lock in (False, True):
        if (row := rows.find(transaction, identity, message_id, lock=lock)) is None:
            return False
        access.require_for_message(Level.WRITE, identity, row.sender)
        if row.state not in (WAITING, FAILED) or row.leader:
            return row.state == CANCELLED
    assert row
    check_cancel(transaction, row, access, request_id)
    stale_markers.make_ready(transaction, row)
    end(transaction, row)
    return True


def cancel_named(transaction: Transaction, identity: str, name: str, access: Access) -> bool:
    # Locking would create a mailbox, and so store the name of an identity that was never used.
    if not transaction.latest(Mailbox).filter(pk=identity).exists():
        return False
    # While a send replaces the message, neither the old nor the new one could be found.
    mailboxes.lock(transaction, identity)
    for row in (named := lock_named(transaction, identity, name, access)):
        stale_markers.make_ready(transaction, row)
        end(transaction, row)
    return bool(named)


def lock_named(
    transaction: Transaction, identity: str, name: str, access: Access
) -> list[InboxMessage]:
    """The messages to cancel or replace. Needs the mailbox's lock.

    There are two only if a turn has put one back while the other was being sent.
    """
    # Locked by key, because MySQL would lock the index before the row, unlike a claim.
    found = [row.id for row in rows.named(transaction, [digest(identity, name)])]
    locked = [row for row in rows.by_id(transaction, found, lock=True) if row.pending_name]
    for row in locked:
        access.require_for_message(Level.WRITE, identity, row.sender)
    return locked


def end(transaction: Transaction, row: InboxMessage) -> None:
    """Cancels a locked message and its followers. The caller sees to the marker of its timer."""
    ended = {"ended_at": transaction.now, "retry_at": None, "interrupted_at": row.interrupted_at}
    cancelled = rows.update_with_followers(transaction, row, state=CANCELLED, lane=ENDED, **ended)
    if row.lane == BEGUN:
        # The later messages need no longer wait for this message.
        markers.add(transaction, row.identity)
    replies.send(transaction, cancelled)
    notifications.tell_watchers(transaction, row.identity)


def check_cancel(
    transaction: Transaction, row: InboxMessage, access: Access, request_id: str
) -> None:
    """Raises if the caller may not cancel the locked message."""
    access.require_for_message(Level.WRITE, identity := row.identity, row.sender)
    # A cancel that is older than the message was meant for an earlier message with that id.
    late_copies.check(identity, request_id, request_ids.new(to_epoch_ms(row.sent_at) - 1))
    if not access.has(Level.WRITE, identity):
        # The followers are cancelled with their leader.
        for taken in rows.followers(transaction, row):
            access.require_for_message(Level.WRITE, identity, taken.sender)
