"""Removing all that an identity has, for erase(), pruning and the admin's Delete."""

from contextlib import suppress

from django.db.models import Model

from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import (
    AuditEvent,
    AwaitedReply,
    ContinuityRecord,
    CronSchedule,
    Fence,
    InboxMessage,
    SessionOwner,
)
from continuity.models.liveness import stands
from continuity.protocol import mobkit_ids
from continuity.store.leases import fences
from continuity.store.messages import removal
from continuity.store.monitoring.events import Kind
from continuity.store.sessions import loading, records

# Messages are last, because an end may turn an awaited reply into a message meanwhile.
CONTENTS = SessionOwner, CronSchedule, AwaitedReply, InboxMessage


def erase(transaction: Transaction, identity: str) -> bool:
    # Locking would create a fence, and so store the name of an identity that was never used.
    traces = Fence, InboxMessage, CronSchedule, AuditEvent
    if not any(_has(transaction, model, identity) for model in traces):
        return False
    fence = fences.lock(transaction, identity)
    events = transaction.latest(AuditEvent).filter(identity=identity).order_by("pk")
    kinds = dict(events.values_list("pk", "kind"))
    had_anything = (
        stands(fence.expires_at)
        or any(_has(transaction, model, identity) for model in CONTENTS)
        or not set(kinds.values()) <= {Kind.RECORD_DELETED, Kind.WRITE_REFUSED}
    )
    fences.advance(transaction, fence, fence.fence + 1)
    # If there was nothing to erase, keep the last erasure's event instead of adding another.
    deletions = [key for key, kind in kinds.items() if kind == Kind.RECORD_DELETED]
    kept = [] if had_anything else deletions[-1:]
    transaction.delete_by_key(AuditEvent, [key for key in kinds if key not in kept])
    if had_anything:
        remove_contents(transaction, fences.lock(transaction, identity))
    return had_anything


def remove_contents(transaction: Transaction, fence: Fence) -> None:
    """Removes the record, snapshots, adapters' rows and messages. Lock and raise `fence` first."""
    if not records.delete(transaction, fence.identity, fence.fence):
        records.note_deletion(transaction, fence, fence.fence, None, 0)
    removal.erase(transaction, fence.identity)


def erase_notes(transaction: Transaction, identity: str) -> bool:
    """Erases the MobKit notes that hold the identity's long ids. Returns whether there were any."""
    named = transaction.rows(ContinuityRecord).filter(
        identity__has_prefix=mobkit_ids.notes_prefix(identity)
    )
    erased = False
    for name, session_id in list(named.order_by("pk").values_list("pk", "session_id")):
        # An unreadable note may be another identity's, and must not stop the erasure.
        with suppress(Corruption, EncryptionKeyMissing):
            note = loading.read(transaction, session_id, None, lambda owner: None)
            if note and mobkit_ids.is_note_of(identity, note.data):
                erased |= erase(transaction, name)
    return erased


def _has(transaction: Transaction, model: type[Model], identity: str) -> bool:
    return transaction.latest(model).filter(identity=identity).exists()
