"""Takes the locks that turns' outboxes need, without waiting for any."""

from collections.abc import Mapping, Sequence

from django.db.models import Model

from continuity.db.transactions import Transaction
from continuity.models import CronSchedule, InboxMessage
from continuity.models.messages import digest
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.outbox import Outgoing
from continuity.protocol.schedules import SetSchedule, Unschedule
from continuity.store.messages import mailboxes, outbox, replies, rows
from continuity.types import FAILED, WAITING


def try_lock(transaction: Transaction, outboxes: Mapping[str, Sequence[Outgoing]]) -> set[str]:
    """Returns the senders whose outboxes need a row that another transaction has locked."""
    if not transaction.dialect.connection.features.has_select_for_update_skip_locked:
        return set()
    needed = {sender: outbox.mailboxes_needed(sender, box) for sender, box in outboxes.items()}
    locked = mailboxes.try_lock(transaction, set[str]().union(*needed.values())).keys()
    return {
        sender
        for sender, box in outboxes.items()
        if not (needed[sender] <= locked and all(_try_rows(transaction, each) for each in box))
    }


def _try_rows(transaction: Transaction, change: Outgoing) -> bool:
    if isinstance(change, SetSchedule | Unschedule):
        return _try_row(transaction, CronSchedule, digest(change.identity, change.name))
    changed = _messages_to_change(transaction, change)
    keys = [key for row in changed for key in (row.leader, row.id) if key]
    are_free = all(_try_row(transaction, InboxMessage, key) for key in keys)
    return are_free and not replies.try_lock(transaction, changed)


def _messages_to_change(
    transaction: Transaction, change: Send | Cancel | CancelNamed
) -> list[InboxMessage]:
    if isinstance(change, Cancel):
        row = rows.find(transaction, change.identity, change.message_id)
        return [row] if row and row.state in (WAITING, FAILED) else []
    found = rows.named(transaction, [digest(change.identity, change.name)] if change.name else [])
    if isinstance(change, Send) and change.reply and not change.has_new_id:
        repeated = rows.find(transaction, change.identity, change.message_id)
        found += [repeated] if repeated else []
    return found


def _try_row(transaction: Transaction, model: type[Model], key: str) -> bool:
    """True if the row is locked now, or does not exist."""
    row = transaction.compiled(model).without_lock().filter(pk=key)
    return bool(
        row.select_for_update(skip_locked=True).values_list("pk") or not row.values_list("pk")
    )
