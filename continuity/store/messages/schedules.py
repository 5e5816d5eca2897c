"""Sets, lists and removes schedules. ticks.py sends their messages."""

from collections.abc import Sequence
from contextlib import suppress

from continuity.db.instants import from_epoch_ms
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import CronSchedule, Mailbox, MessagePart
from continuity.models.messages import digest
from continuity.protocol import cron
from continuity.protocol.access import Access
from continuity.protocol.operations import ListPage, Page
from continuity.protocol.schedules import SetSchedule
from continuity.store import listing
from continuity.store.messages import mailboxes, parts
from continuity.store.messages.mailboxes import LockedMailbox
from continuity.store.waiting import notifications
from continuity.types import Schedule

FILTERS = ("identity", "prefix")
COLUMNS = [each.attname for each in CronSchedule._meta.fields]


def fetch(query: Rows) -> list[CronSchedule]:
    return [CronSchedule.from_db(None, COLUMNS, each) for each in query.values_list(*COLUMNS)]


def put(mailbox: LockedMailbox, asked: SetSchedule) -> Schedule:
    """The mailbox's lock stands in for the lock on a row that does not exist yet."""
    transaction, key = mailbox.transaction, digest(asked.identity, asked.name)
    table = transaction.compiled(CronSchedule)
    row = next(iter(fetch(table.filter(pk=key).select_for_update())), None)
    has_times = row is not None and (row.cron, row.tz) == (asked.cron, asked.tz)
    if row and has_times and _data_of(transaction, row) == asked.data:
        return row.as_schedule()
    mailbox.take_number()
    if row is None or not has_times:
        # Not transaction.now: a tick that was sent while this waited for a lock would be repeated.
        now = from_epoch_ms(transaction.dialect.now_ms())
        next_at = cron.next_tick(asked.cron, asked.tz, now)
        # A tick that is due, and that no worker has sent yet, must not be lost.
        next_at = row.next_at if row and row.next_at <= now else next_at
        times = {"cron": asked.cron, "tz": asked.tz, "next_at": next_at, "fire_at": next_at}
        names = {"id": key, "identity": asked.identity, "name": asked.name}
        if row:
            table.filter(pk=key).update_exactly(1, **times, advanced_ms=0)
        else:
            table.create(**names, **times)
        row = CronSchedule(**names, **times)
        # The tick may come sooner than the idle workers expect any work.
        notifications.work_arrived(transaction)
    parts.replace(transaction, row, parts.DATA, asked.data)
    return row.as_schedule()


def unschedule(transaction: Transaction, identity: str, name: str) -> bool:
    # The mailbox comes first, as in put(), or a caller that goes on to set one could deadlock.
    # Locking a missing mailbox would store the name of an identity that was never used.
    if transaction.rows(Mailbox).filter(pk=identity).exists():
        mailboxes.lock(transaction, identity)
    return remove(transaction, identity, name)


def version_of(transaction: Transaction, identity: str, name: str) -> int:
    """0 if there is no such schedule. Each change stores the data anew, under a higher key."""
    data = transaction.rows(MessagePart).filter(message=digest(identity, name), slot=parts.DATA)
    return data.values_list("pk", flat=True).first() or 0


def remove(transaction: Transaction, identity: str, name: str) -> bool:
    row = transaction.compiled(CronSchedule).filter(pk=digest(identity, name))
    return _delete(transaction, [key for (key,) in row.select_for_update().values_list("pk")])


def erase(transaction: Transaction, identity: str) -> None:
    """Waits for the ticks that are being sent, so that the erasure then finds their messages."""
    own = transaction.compiled(CronSchedule).filter(identity=identity).select_for_update()
    _delete(transaction, [key for (key,) in own.values_list("pk")])


def page(database: Database, asked: ListPage[Schedule], access: Access) -> Page[Schedule]:
    def read(transaction: Transaction) -> list[CronSchedule]:
        wanted = listing.filtered(transaction.rows(CronSchedule), asked.filters, access)
        if asked.after is not None:
            identity, _, name = str(asked.after).partition("/")
            wanted = wanted.filter(identity__gte=identity)
            wanted = wanted.exclude(identity=identity, name__lte=name)
        return list(wanted.order_by("identity", "name")[: size + 1])

    size = asked.size or listing.PAGE_SIZE
    found = database.read(read)
    last = found[size - 1] if len(found) > size else None
    items = [row.as_schedule() for row in found[:size]]
    return Page(items, f"{last.identity}/{last.name}" if last else None)


def _data_of(transaction: Transaction, row: CronSchedule) -> bytes | None:
    """None if it cannot be read, so that setting the schedule again repairs it."""
    # In a caller's transaction this locks, because a plain read might miss a recent change.
    stored = transaction.compiled(MessagePart).filter(message=row.id, slot=parts.DATA)
    for (payload,) in stored.values_list("payload"):
        with suppress(Corruption, EncryptionKeyMissing):
            return parts.content_of(transaction, row, parts.DATA, payload)
    return None


def _delete(transaction: Transaction, keys: Sequence[str]) -> bool:
    for some in transaction.chunks(keys):
        transaction.delete(MessagePart, message__in=some)
    transaction.discard(CronSchedule, keys)
    return bool(keys)
