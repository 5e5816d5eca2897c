"""Erasing the identities that nobody has held or written for a long time."""

from datetime import datetime
from functools import partial

from django.db.models import Q, QuerySet

from continuity.db.transactions import Transaction
from continuity.models import Fence, SessionSnapshot
from continuity.models.activity import HAS_STATE, has_messages, has_own
from continuity.models.liveness import STANDING
from continuity.store.leases import fences
from continuity.store.maintenance import erasure
from continuity.store.messages import mailboxes


def idle(identities: Q, since: datetime, now: datetime) -> QuerySet[Fence]:
    used = Q(expires_at__gt=since) | Q(freed_at__gt=since) | Q(written_at__gt=since)
    used |= has_own(SessionSnapshot, Q(saved_at__gt=since))
    rows: QuerySet[Fence] = QuerySet(Fence).filter(identities, HAS_STATE | STANDING)
    return rows.filter(~used, ~has_messages(now))


def erase_if_idle(transaction: Transaction, identity: str, since: datetime) -> bool:
    """Skips the identity if its fence or mailbox is locked, because it is then in use."""
    locked = fences.try_lock(transaction, [identity], existing=[identity])
    # On Galera, a node with a fast clock could otherwise take a live lease for an idle one.
    if not locked or fences.live_leases(transaction, locked.values()):
        return False
    lock_mailbox = partial(mailboxes.lock, transaction, identity)
    if (mailbox := transaction.giving_up_after(fences.BRIEF_WAIT, lock_mailbox)) is None:
        return False
    still = idle(Q(pk=identity), since, transaction.now)
    if not still.using(transaction.dialect.connection.alias).exists():
        return False
    # Change the mailbox, so that a send through another Galera node conflicts with this.
    mailbox.update(last_number=mailbox.last_number + 1)
    return erasure.erase(transaction, identity)
