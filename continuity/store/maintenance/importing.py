"""Writing a bundle into the store, if that overwrites nothing and revives no old token."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from django.db.models import Model

from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import SessionConflict, TooLarge
from continuity.models import (
    AuditEvent,
    AwaitedReply,
    ContinuityRecord,
    CronSchedule,
    Fence,
    InboxMessage,
    Lease,
    SessionOwner,
    SessionSnapshot,
)
from continuity.models.liveness import stands
from continuity.store.leases import fences
from continuity.store.maintenance import bundles
from continuity.store.maintenance.bundles import Bundle
from continuity.store.messages import (
    mailboxes,
    markers,
    parts,
    reply_upkeep,
    schedule_upkeep,
    upkeep,
)
from continuity.store.monitoring import events
from continuity.store.sessions import ownership
from continuity.store.storage import adapter_tables, cipher, hidden, payloads, retention
from continuity.store.storage.versions import Version

# If an import is never finished, the messages and schedules that it wrote start after this long.
MESSAGES_WAIT_MS = 24 * 60 * 60 * 1000
# Importing another identity may raise `askers`. Export files lack the other two columns.
NOT_COMPARED = dict.fromkeys(["askers", "pending_name", "last_interrupt"])


class Conflict(Exception):
    pass


def is_needed(transaction: Transaction, new: Bundle, fence: int) -> bool:
    """False if the store already has the whole bundle. Raises if the store has other data.

    `fence` is the file's fence plus the margin.
    """
    row = transaction.latest(Fence).filter(pk=new.identity).first()
    stored = bundles.read(transaction, new.identity)
    same_data = _same_data(stored, new)
    if row and same_data and _is_fenced_as_needed(row, new, fence):
        return False
    if not same_data and _has_data(stored):
        raise Conflict(f"{new.identity!r}: The store has other data for it.")
    if row and stands(row.expires_at):
        raise Conflict(f"{new.identity!r}: {row.holder!r} has a lease on it.")
    own = 0 if row is None else _own_fence(transaction, row)
    if own and not same_data and own >= new.fence:
        raise Conflict(
            f"{new.identity!r}: Its fence in the store is {own}, and only {new.fence} in "
            "the file, so it has been written or deleted in this store since."
        )
    for chunk in transaction.chunks(_claimed(new)):
        owned = transaction.latest(SessionOwner).filter(pk__in=chunk)
        for other in owned.exclude(identity=new.identity)[:1]:
            raise Conflict(f"{new.identity!r}: Session {other.pk!r} belongs to {other.identity!r}.")
    _check_ids_are_free(transaction, new)
    return True


def check_fits(transaction: Transaction, new: Bundle) -> None:
    """Raises if one of the bundle's payloads exceeds the database's largest statement."""
    largest = transaction.dialect.largest_payload
    if largest is None or largest >= adapter_tables.LARGEST_PAYLOAD + cipher.OVERHEAD:
        return
    try:
        for version in chain.from_iterable(map(new.versions, new.session_ids)):
            for part in payloads.seal(version.info, version.parts()):
                payloads.check_fits(transaction, part)
        for row in new.adapter_rows():
            row.table.sealed(transaction, row.identity, row.key, row.salvage())
        for message in new.messages():
            for slot, part in message.salvaged_parts():
                parts.sealed(transaction, message.row, slot, part)
        for schedule in new.schedules():
            parts.sealed(transaction, schedule.row, parts.DATA, schedule.salvaged_part())
    except TooLarge as error:
        raise Conflict(f"{new.identity!r}: {error} Set it to 5M or more.") from None


def write(transaction: Transaction, new: Bundle, fence: int, source: str) -> bool:
    """Returns whether there was anything to write."""
    was_there = transaction.latest(Fence).filter(pk=new.identity).exists()
    row = fences.lock(transaction, new.identity)
    if new.has_inbox():
        # So that nothing is sent between the check and the copy.
        mailboxes.lock(transaction, new.identity)
    if not is_needed(transaction, new, fence) and was_there:
        return False
    if not _has_data(bundles.read(transaction, new.identity)):
        hidden.remove(transaction, [row])
        _write_data(transaction, new)
    # A file that is marked as damaged may have tokens above its fence.
    saved = transaction.latest(SessionSnapshot).filter(identity=new.identity)
    highest = max([new.fence, *saved.values_list("fencing_token", flat=True)])
    margin = fence - new.fence
    fence = max(row.fence, highest + margin)
    # Otherwise the next import would take the margin for an outside provider's token.
    ever_leased = row.ever_leased or new.ever_leased or (margin > 0 and fence > row.fence)
    before_floor = max(row.before_floor, highest)
    unchanged = transaction.rows(Fence).filter(pk=new.identity, fence=row.fence)
    expect_rows(unchanged.update(fence=fence, ever_leased=ever_leased, before_floor=before_floor))
    fences.note_write(transaction, row)
    _write_events(transaction, new)
    details = {"format": source, "snapshots": len(new.session_ids)}
    imported = events.new(
        transaction, new.identity, events.Kind.IDENTITY_IMPORTED, fence, "", details
    )
    events.add(transaction, [imported])
    return True


def check_floor(transaction: Transaction, floor: int) -> None:
    for lease in transaction.latest(Lease).filter(fence__lt=floor)[:1]:
        raise Conflict(f"{lease.identity!r}: The file's floor would end the lease on it.")


def is_empty(transaction: Transaction) -> bool:
    return not transaction.rows(Fence).exists()


def attach_asks(transaction: Transaction, new: Bundle) -> None:
    """Once every identity is written. Replies to the messages that have ended or are missing."""
    fences.lock(transaction, new.identity)
    if sum(reply_upkeep.attach(transaction, ask) for ask in new.asks()):
        _hold_messages(transaction, new.identity)


def start_messages(transaction: Transaction, identities: Iterable[str]) -> None:
    """All in one transaction, because an import cannot be run again once a turn has committed."""
    remaining = iter(identities)
    while some := list(islice(remaining, markers.AT_ONCE)):
        markers.mark_ready(transaction, some)
        schedule_upkeep.start(transaction, some)


def _check_ids_are_free(transaction: Transaction, new: Bundle) -> None:
    """Messages, replies to come and schedules keep their parts in one table, by these ids."""
    tables: list[type[Model]] = [InboxMessage, CronSchedule, AwaitedReply]
    own = [each.row.id for each in new.messages()] + [each.row.id for each in new.schedules()]
    for ids in transaction.chunks(own + [each.id for each in new.asks()]):
        for model in tables:
            taken = transaction.rows(model).filter(pk__in=ids).exclude(identity=new.identity)
            for other in taken.values_list("identity", flat=True)[:1]:
                raise Conflict(f"{new.identity!r}: One of its messages is {other!r}'s.")


def _is_fenced_as_needed(row: Fence, new: Bundle, fence: int) -> bool:
    if row.fence < new.fence or row.ever_leased < new.ever_leased:
        return False
    # The store that the file came from needs no margin. Nor does an identity in use again.
    return row.fence >= fence or row.fence == new.fence or stands(row.expires_at)


def _own_fence(transaction: Transaction, row: Fence) -> int:
    return row.fence if row.fence > fences.floor(transaction) else row.before_floor


def _has_data(bundle: Bundle) -> bool:
    has_rows = any(bundle.adapter_rows()) or bundle.has_inbox()
    return bool(bundle.record or bundle.session_ids or has_rows)


def _claimed(bundle: Bundle) -> list[str]:
    return sorted({*bundle.session_ids, *([bundle.record.session_id] if bundle.record else [])})


def _same_data(stored: Bundle, new: Bundle) -> bool:
    # An awaited reply and that reply count as the same, because the import itself may send it.
    awaited = {each.id: each.number for each in new.asks()}
    in_store = {each.id: each.number for each in stored.asks()}
    if awaited:
        in_store |= {m.row.id: m.row.number for m in stored.messages() if m.row.id in awaited}

    def infos(bundle: Bundle) -> Iterator[dict[str, object]]:
        for session_id in bundle.session_ids:
            # A MobKit file has no times to compare.
            yield from (
                vars(each.info) | {"saved_at": None} for each in bundle.versions(session_id)
            )

    def rows(bundle: Bundle) -> Iterator[object]:
        return ((row.table, row.key, row.salvage()) for row in bundle.adapter_rows())

    def messages(bundle: Bundle) -> Iterator[object]:
        for each in bundle.messages():
            if each.row.id not in awaited:
                yield upkeep.at_rest(each.row) | NOT_COMPARED
                yield from each.salvaged_parts()

    def schedules(bundle: Bundle) -> Iterator[object]:
        return ((each.row.as_schedule(), each.salvaged_part()) for each in bundle.schedules())

    if (stored.record, stored.session_ids, in_store) != (new.record, new.session_ids, awaited):
        return False
    readers = infos, rows, messages, schedules
    pairs = chain(*(zip_longest(read(stored), read(new)) for read in readers))
    return all(left == right for left, right in pairs)


def _write_data(transaction: Transaction, new: Bundle) -> None:
    try:
        for session_id in _claimed(new):
            ownership.claim(transaction, new.identity, session_id)
    except SessionConflict as conflict:
        raise Conflict(f"{new.identity!r}: {conflict}") from None
    if new.record:
        transaction.rows(ContinuityRecord).create(**vars(new.record))
    for session_id in new.session_ids:
        _write_session(transaction, iter(new.versions(session_id)))
    adapter_tables.insert(transaction, new.adapter_rows())
    if new.has_inbox():
        # At least 1, because the admin takes a mailbox at 0 for one that was never used.
        reserved = max((each.number for each in new.asks()), default=1)
        upkeep.insert(transaction, new.identity, new.messages(), reserved)
        reply_upkeep.insert(transaction, new.asks())
        until = _hold_messages(transaction, new.identity)
        schedule_upkeep.insert(transaction, new.schedules(), from_epoch_ms(until))


def _hold_messages(transaction: Transaction, identity: str) -> int:
    """A turn could send to an identity that is not imported yet, which would then conflict.

    Returns when the hold ends, unless start_messages() ends it sooner.
    """
    until = transaction.dialect.now_ms() + MESSAGES_WAIT_MS
    if ready := markers.lock_ready(transaction, identity):
        markers.reschedule(transaction, identity, ready, until)
    return until


def _write_session(transaction: Transaction, newest_first: Iterator[Version]) -> None:
    current = next(newest_first)
    info = current.info
    payload = payloads.store(transaction, info, payloads.seal(info, current.parts()))
    oldest, whole = info.entry, 0
    for version in newest_first:
        retention.insert(transaction, version.info, version.is_delta, version.parts())
        oldest = version.info.entry
        if not whole and not version.is_delta:
            whole = oldest
    transaction.rows(SessionSnapshot).create(
        **vars(info), oldest_entry=oldest, whole_entry=whole, payload=payload
    )


def _write_events(transaction: Transaction, new: Bundle) -> None:
    stored = transaction.rows(AuditEvent).filter(identity=new.identity)
    known = set(stored.values_list("kind", "at", "fencing_token"))
    missing = (
        each for each in new.events() if (each.kind, each.at, each.fencing_token) not in known
    )
    while some := list(islice(missing, events.ROWS_AT_ONCE)):
        transaction.rows(AuditEvent).bulk_create(some)
