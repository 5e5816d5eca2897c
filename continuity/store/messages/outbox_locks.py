"""Takes the locks that turns' sends and cancels need, without waiting for any."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeVar

from continuity.db.transactions import Transaction
from continuity.models import Mailbox
from continuity.protocol.messages import Cancel, Send
from continuity.store.messages import rows
from continuity.types import FAILED, WAITING

K = TypeVar("K")

# In seconds. SKIP LOCKED cannot skip a mailbox that another transaction is creating.
CREATING_WAIT = 0.02


def try_lock(transaction: Transaction, outboxes: Mapping[K, Sequence[Send | Cancel]]) -> list[K]:
    """Returns the keys of the outboxes that need a row which another transaction has locked."""
    if not transaction.dialect.connection.features.has_select_for_update_skip_locked:
        return []
    sent_to = {each.identity for box in outboxes.values() for each in box if isinstance(each, Send)}
    busy = _busy_mailboxes(transaction, sorted(sent_to))

    def is_busy(each: Send | Cancel) -> bool:
        return each.identity in busy if isinstance(each, Send) else _is_locked(transaction, each)

    return [key for key, outbox in outboxes.items() if any(map(is_busy, outbox))]


def _busy_mailboxes(transaction: Transaction, identities: list[str]) -> set[str]:
    def lock(some: list[str]) -> set[str]:
        free = mailboxes.filter(pk__in=some).select_for_update(skip_locked=True)
        return {each for (each,) in free.values_list("pk")}

    def create_and_lock(some: list[str]) -> set[str]:
        transaction.dialect.insert_missing(Mailbox, ["identity"], [[each] for each in some])
        return lock(some)

    def try_to_create(some: list[str]) -> set[str]:
        """Halves the list around a mailbox that is being created, so that only that is left."""
        locked = transaction.giving_up_after(CREATING_WAIT, partial(create_and_lock, some))
        if locked is None and (half := len(some) // 2):
            return try_to_create(some[:half]) | try_to_create(some[half:])
        return locked or set()

    mailboxes = transaction.compiled(Mailbox)
    busy = {*identities} - lock(identities)
    existing = {each for (each,) in mailboxes.filter(pk__in=sorted(busy)).values_list("pk")}
    return busy - try_to_create(missing) if (missing := sorted(busy - existing)) else busy


def _is_locked(transaction: Transaction, cancel: Cancel) -> bool:
    row = rows.find(transaction, cancel.identity, cancel.message_id)
    if row is None or row.state not in (WAITING, FAILED):
        return False
    free = rows.where(transaction, pk=row.id).select_for_update(skip_locked=True)
    return not free.values_list("pk")
