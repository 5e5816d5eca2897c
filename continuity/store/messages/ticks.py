"""Sends the messages of the schedules that are due. It waits for no lock."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from uuid import uuid4
from zoneinfo import ZoneInfoNotFoundError

from cronsim import CronSimError
from django.db.models import F

from continuity.concurrency.logs import logger
from continuity.db.instants import MILLISECOND, from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing, TooLarge
from continuity.models import CronSchedule, InboxMessage
from continuity.protocol import cron
from continuity.store.messages import (
    cancelling,
    mailboxes,
    markers,
    parts,
    replies,
    rows,
    schedules,
    stale_markers,
)
from continuity.store.messages.rows import TIMER
from continuity.store.storage import encryption
from continuity.types import WAITING

# A worker claims no turn meanwhile, so a larger batch would delay its other handlers.
AT_ONCE = 50
# For a batch's data, unless its first schedule alone has more.
BYTES_AT_ONCE = 4 * 1024**2
# In bytes. A batch's small data shares a statement, which stays below MySQL's max_allowed_packet.
SMALL_DATA = 4096
# For a tick that this process cannot send, as when it lacks the schedule's time zone or key.
RESCHEDULE_BY = timedelta(minutes=1)


def send_due(transaction: Transaction) -> bool:
    """Returns False if all due schedules have to wait for a lock, or for a process with the key."""
    now = from_epoch_ms(transaction.dialect.now_ms())
    query = transaction.compiled(CronSchedule).filter(fire_at__lte=now).order_by("fire_at")
    due = schedules.fetch(query[:AT_ONCE].select_for_update(skip_locked=True))
    locked = mailboxes.try_lock(transaction, {each.identity for each in due})
    if not due or not encryption.state(transaction).admits_this_process:
        return False
    free = [each for each in due if each.identity in locked]
    waiting, busy = _lock_waiting(transaction, [each.id for each in free])
    free = [each for each in free if each.identity not in busy]
    # These go behind the other due schedules, which one long transaction must not hold up.
    _update(transaction, [each for each in due if each not in free], fire_at=now)
    if not free:
        return _has_untried(transaction, now)
    batch = _within_size(transaction, free)
    earlier = [row for each in batch for row in waiting[each.id]]
    payloads = parts.fetch(transaction, [*batch, *earlier], parts.DATA)
    sendable = _with_data(transaction, batch, payloads, now)
    ticks, small = [], []
    for each in _set_next_ticks(transaction, list(sendable), now):
        data = sendable[each]
        if any(
            _can_serve_as_tick(transaction, row, data, payloads, now) for row in waiting[each.id]
        ):
            continue
        for row in waiting[each.id]:
            stale_markers.make_ready(transaction, row)
            cancelling.end(transaction, row)
        ticks.append(tick := _new_tick(each, locked[each.identity].take_number(), now))
        # Without data the tick fails where an operator sees it, and the schedule goes on.
        part = b"" if data is None else parts.encode(data)
        if len(part) <= SMALL_DATA:
            small.append((tick, parts.DATA, part))
        else:
            parts.add_encoded(transaction, tick, {parts.DATA: part})
    if small:
        parts.add_many(transaction, small)
    rows.insert(transaction, ticks)
    markers.add_ready(transaction, {tick.identity for tick in ticks})
    return True


def _has_untried(transaction: Transaction, now: datetime) -> bool:
    """Whether a due schedule has not been skipped yet, so that another batch should follow."""
    untried = transaction.rows(CronSchedule).filter(fire_at__lte=now, next_at=F("fire_at"))
    return bool(untried.order_by("fire_at").select_for_update(skip_locked=True).values("pk")[:1])


def _within_size(transaction: Transaction, due: Sequence[CronSchedule]) -> Sequence[CronSchedule]:
    sizes = parts.least_sizes(transaction, due, parts.DATA) if len(due) > 1 else {}
    totals = accumulate(sizes.get(each.id, 0) for each in due)
    return due[: max(1, sum(total <= BYTES_AT_ONCE for total in totals))]


def _with_data(
    transaction: Transaction, due: Sequence[CronSchedule], payloads: dict[str, bytes], now: datetime
) -> dict[CronSchedule, bytes | None]:
    """None stands for damaged data. Reschedules a tick whose data this process cannot use."""
    found: dict[CronSchedule, bytes | None] = {}
    for each in due:
        try:
            data = parts.content_of(transaction, each, parts.DATA, payloads.get(each.id))
            # If max_allowed_packet has been lowered, storing the tick would fail the whole batch.
            parts.sealed(transaction, each, parts.DATA, parts.encode(data))
        except Corruption:
            found[each] = None
        except (EncryptionKeyMissing, TooLarge) as error:
            _reschedule(transaction, [each], now, error)
        else:
            found[each] = data
    return found


def _lock_waiting(
    transaction: Transaction, names: Sequence[str]
) -> tuple[defaultdict[str, list[InboxMessage]], set[str]]:
    """The messages that have not begun, by name. Also the identities where one is locked."""
    found = rows.named(transaction, names)
    query = rows.where(transaction, pk__in=[row.id for row in found])
    locked = rows.fetch(transaction, query.select_for_update(skip_locked=True))
    waiting = defaultdict(list)
    for row in locked:
        waiting[row.pending_name].append(row)
    skipped = {row.identity for row in found if row not in locked}
    return waiting, skipped | replies.try_lock(transaction, locked)


def _set_next_ticks(
    transaction: Transaction, due: Sequence[CronSchedule], now: datetime
) -> list[CronSchedule]:
    """Returns the schedules that now have their next tick. Missed ticks are skipped."""
    by_calendar, moved = defaultdict(list), []
    for each in due:
        by_calendar[each.cron, each.tz, each.advanced_ms * MILLISECOND].append(each)
    for (expression, tz, ahead), some in by_calendar.items():
        try:
            next_at = cron.next_tick(expression, tz, now + ahead) - ahead
        except (ZoneInfoNotFoundError, CronSimError, ValueError, OSError, StopIteration) as error:
            _reschedule(transaction, some, now, error)
        else:
            _update(transaction, some, next_at=next_at, fire_at=next_at)
            moved += some
    return moved


def _reschedule(
    transaction: Transaction, locked: Sequence[CronSchedule], now: datetime, error: Exception
) -> None:
    logger.error("This process cannot send the tick of %s, and puts it off: %r", locked[0], error)
    _update(transaction, locked, fire_at=now + RESCHEDULE_BY)


def _update(transaction: Transaction, locked: Sequence[CronSchedule], **times: datetime) -> None:
    keys = [each.id for each in locked]
    transaction.compiled(CronSchedule).filter(pk__in=keys).update_exactly(len(keys), **times)


def _data_if_readable(
    transaction: Transaction, owner: parts.Owner, payloads: dict[str, bytes]
) -> bytes | None:
    try:
        return parts.content_of(transaction, owner, parts.DATA, payloads.get(owner.id))
    except (Corruption, EncryptionKeyMissing):
        return None


def _can_serve_as_tick(
    transaction: Transaction,
    row: InboxMessage,
    data: bytes | None,
    payloads: dict[str, bytes],
    now: datetime,
) -> bool:
    """An API user's message cannot stand for a tick, because that user could cancel it."""
    is_due = row.runs_at <= now
    return is_due and not row.sender and _data_if_readable(transaction, row, payloads) == data


def _new_tick(schedule: CronSchedule, number: int, now: datetime) -> InboxMessage:
    """A timer that is due already, so that its `due_at` says which tick it is."""
    return rows.new(
        id=uuid4().hex,
        identity=schedule.identity,
        message_id=str(uuid4()),
        name=schedule.name,
        number=number,
        state=WAITING,
        lane=TIMER,
        sent_at=now,
        due_at=schedule.next_at,
    )
