"""An identity's mailbox gives each new message its place, and counts what is waiting."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from continuity.conf import config
from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.errors import InboxFull
from continuity.models import InboxMessage, Mailbox
from continuity.store.messages import rows
from continuity.store.messages.rows import IMMEDIATE, TIMER
from continuity.store.storage import encryption
from continuity.store.waiting import notifications

# Counting the waiting messages is slow, so count this many times per MAX_WAITING_MESSAGES sends.
COUNTS_PER_LIMIT = 100
# In seconds. SKIP LOCKED cannot skip a mailbox that another transaction is creating.
CREATING_WAIT = 0.02


def count_interval(limit: int) -> int:
    return max(limit // COUNTS_PER_LIMIT, 1)


@dataclass
class LockedMailbox:
    """An identity's counters. While they are locked, no other send can take a place."""

    transaction: Transaction
    identity: str
    last_number: int
    last_due_at: int
    last_request: str
    is_below_limit: bool = False
    """Whether a count at this number has found fewer than MAX_WAITING_MESSAGES."""

    @property
    def is_due_for_count(self) -> bool:
        limit = config().max_waiting_messages
        return self.last_number >= limit and not self.last_number % count_interval(limit)

    def check_room(self, headroom: int = 1) -> None:
        """A refused send does not advance the number, so the next send counts again."""
        if not self.is_due_for_count:
            return
        of_identity = self.transaction.rows(InboxMessage).filter(identity=self.identity)
        waiting = of_identity.filter(lane__in=[IMMEDIATE, TIMER]).count()
        limit = config().max_waiting_messages
        self.is_below_limit = waiting < limit
        if waiting >= limit * headroom:
            raise InboxFull(
                f"{self.identity!r} has {limit} messages waiting (MAX_WAITING_MESSAGES).",
                identity=self.identity,
                limit=limit,
            )

    def take_place(self, delay_ms: int = 0, request_id: str = "") -> dict[str, Any]:
        """Returns the columns that put a new message behind all earlier ones. It needs a marker."""
        due_at = to_epoch_ms(self.transaction.now) + delay_ms
        if not delay_ms:
            due_at = max(due_at, self.last_due_at)
        number = self.take_number(
            last_due_at=self.last_due_at if delay_ms else due_at,
            last_request=max(self.last_request, request_id),
        )
        lane = TIMER if delay_ms else IMMEDIATE
        return {"number": number, "due_at": from_epoch_ms(due_at), "lane": lane}

    def take_number(self, **other_columns: object) -> int:
        """This writes the mailbox, so it conflicts with a send through another Galera node."""
        self.update(last_number=self._next_number(), **other_columns)
        self.is_below_limit = False
        return self.last_number

    def update(self, **columns: object) -> None:
        mailboxes = self.transaction.compiled(Mailbox)
        unchanged = mailboxes.filter(pk=self.identity, last_number=self.last_number)
        unchanged.update_exactly(1, **columns)
        vars(self).update(columns)

    def _next_number(self) -> int:
        """Until a count has found room below the limit, each number is due for another count."""
        if self.is_due_for_count and not self.is_below_limit:
            return self.last_number + count_interval(config().max_waiting_messages)
        return self.last_number + 1


def lock(transaction: Transaction, identity: str) -> LockedMailbox:
    row = transaction.compiled(Mailbox).select_for_update().filter(pk=identity)
    # As with fences, MySQL would answer a lock on a missing row by locking a gap.
    if not (found := transaction.dialect.tries_lock_first and _read(transaction, row)):
        transaction.dialect.insert_missing(Mailbox, ["identity"], [[identity]])
        found = _read(transaction, row)
    return found[identity]


def try_lock(transaction: Transaction, identities: Collection[str]) -> dict[str, LockedMailbox]:
    """Leaves out the mailboxes that another transaction has locked, or is creating."""

    def lock_free(some: Sequence[str]) -> dict[str, LockedMailbox]:
        return _read(transaction, table.filter(pk__in=some).select_for_update(skip_locked=True))

    def create_and_lock(some: Sequence[str]) -> dict[str, LockedMailbox]:
        transaction.dialect.insert_missing(Mailbox, ["identity"], [[each] for each in some])
        return lock_free(some)

    def try_to_create(some: Sequence[str]) -> dict[str, LockedMailbox]:
        """Halves the list around a mailbox that is being created, so that only that is left."""
        created = transaction.giving_up_after(CREATING_WAIT, partial(create_and_lock, some))
        if created is None and (half := len(some) // 2):
            return try_to_create(some[:half]) | try_to_create(some[half:])
        return created or {}

    table = transaction.compiled(Mailbox).without_lock()
    locked = lock_free(sorted(identities))
    others = {*identities} - locked.keys()
    existing = {each for (each,) in table.filter(pk__in=sorted(others)).values_list("pk")}
    if missing := sorted(others - existing):
        locked |= try_to_create(missing)
    return locked


def _read(transaction: Transaction, locking: Rows) -> dict[str, LockedMailbox]:
    extras = [rows.NOW, encryption.column_for_lock(transaction)]
    if transaction.dialect.has_notifications:
        extras.append(notifications.IS_WORK_WATCHED)
    columns, found = ("identity", "last_number", "last_due_at", "last_request"), {}
    for values in locking.values_list(*columns, *extras):
        now, column, *is_watched = values[len(columns) :]
        encryption.note_locked(transaction, column)
        notifications.note_whether_work_is_watched(transaction, any(is_watched))
        # This time is from before any wait for the lock, which is exact enough for a send.
        transaction.note_time(now)
        found[values[0]] = LockedMailbox(transaction, *values[: len(columns)])
    return found
