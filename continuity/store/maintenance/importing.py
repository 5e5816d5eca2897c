"""Writing a bundle into the store, if that overwrites nothing and revives no old token."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import SessionConflict, TooLarge
from continuity.models import (
    AuditEvent,
    ContinuityRecord,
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
from continuity.store.messages import mailboxes, markers, parts, upkeep
from continuity.store.monitoring import events
from continuity.store.sessions import ownership
from continuity.store.storage import adapter_tables, cipher, hidden, payloads, retention
from continuity.store.storage.versions import Version

# If an import is never finished, the messages that it wrote run after this long.
MESSAGES_WAIT_MS = 24 * 60 * 60 * 1000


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
    for ids in transaction.chunks([each.row.id for each in new.messages()]):
        taken = transaction.rows(InboxMessage).filter(pk__in=ids).exclude(identity=new.identity)
        for message in taken[:1]:
            raise Conflict(f"{new.identity!r}: One of its messages is {message.identity!r}'s.")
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
    except TooLarge as error:
        raise Conflict(f"{new.identity!r}: {error} Set it to 5M or more.") from None


def write(transaction: Transaction, new: Bundle, fence: int, source: str) -> bool:
    """Returns whether there was anything to write."""
    was_there = transaction.latest(Fence).filter(pk=new.identity).exists()
    row = fences.lock(transaction, new.identity)
    if any(new.messages()):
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


def start_messages(transaction: Transaction, identities: Iterable[str]) -> None:
    """All in one transaction, because an import cannot be run again once a turn has committed."""
    remaining = iter(identities)
    while some := list(islice(remaining, markers.AT_ONCE)):
        markers.mark_ready(transaction, some)


def _is_fenced_as_needed(row: Fence, new: Bundle, fence: int) -> bool:
    if row.fence < new.fence or row.ever_leased < new.ever_leased:
        return False
    # The store that the file came from needs no margin. Nor does an identity in use again.
    return row.fence >= fence or row.fence == new.fence or stands(row.expires_at)


def _own_fence(transaction: Transaction, row: Fence) -> int:
    return row.fence if row.fence > fences.floor(transaction) else row.before_floor


def _has_data(bundle: Bundle) -> bool:
    has_rows = any(bundle.adapter_rows()) or any(bundle.messages())
    return bool(bundle.record or bundle.session_ids or has_rows)


def _claimed(bundle: Bundle) -> list[str]:
    return sorted({*bundle.session_ids, *([bundle.record.session_id] if bundle.record else [])})


def _same_data(one: Bundle, other: Bundle) -> bool:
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
            yield upkeep.at_rest(each.row)
            yield from each.salvaged_parts()

    if (one.record, one.session_ids) != (other.record, other.session_ids):
        return False
    pairs = chain(*(zip_longest(read(one), read(other)) for read in (infos, rows, messages)))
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
    if any(new.messages()):
        upkeep.insert(transaction, new.identity, new.messages())
        # A turn could send to an identity that is not imported yet, which would then conflict.
        until = transaction.dialect.now_ms() + MESSAGES_WAIT_MS
        ready = markers.lock_ready(transaction, new.identity)
        markers.reschedule(transaction, new.identity, ready, until)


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
