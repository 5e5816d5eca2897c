"""The records of a message's steps."""

from collections.abc import Collection

from continuity.db.transactions import Transaction
from continuity.models import Fence, InboxMessage, MessagePart
from continuity.protocol.turns import ForgetStep, RecordStep, Step, step_slot_digest
from continuity.store.messages import parts
from continuity.store.messages.parts import JOURNAL, NAME, STEP
from continuity.store.monitoring import events
from continuity.types import revision_of


def read(transaction: Transaction, row: InboxMessage, step: str) -> Step:
    slots = [_slot(STEP, step), _slot(JOURNAL, step)]
    found = parts.read_several(transaction, row, slots)
    return Step(parts.step_key(row, step), *map(found.get, slots))


def record(transaction: Transaction, row: InboxMessage, asked: RecordStep) -> Step:
    if (stored := read(transaction, row, asked.step)).result is not None:
        return stored
    result, name = parts.encode(asked.result), parts.encode(asked.step.encode())
    parts.add_encoded(
        transaction, row, {_slot(STEP, asked.step): result, _slot(NAME, asked.step): name}
    )
    if asked.journal:
        parts.add(transaction, row, _slot(JOURNAL, asked.step), asked.journal)
    return Step(stored.key, asked.result, asked.journal)


def forget(transaction: Transaction, row: InboxMessage, asked: ForgetStep) -> None:
    result = read(transaction, row, asked.step).result
    if result is not None and revision_of(result) == asked.revision:
        for kind in (STEP, NAME, JOURNAL):
            transaction.delete(MessagePart, message=row.id, slot=_slot(kind, asked.step))


def report_abandoned(
    transaction: Transaction, fence: Fence, row: InboxMessage, reached: Collection[str]
) -> None:
    """Records an event for each recorded step whose digest is not in `reached`."""

    def describe(name: bytes | None) -> dict[str, object]:
        # A step that 0.2.0 recorded has no stored name.
        step = name and name.decode(errors="replace")
        key = step and parts.step_key(row, step)
        return {"message_id": row.message_id, "name": step and step.partition("\n")[0], "key": key}

    stored = transaction.rows(MessagePart).filter(message=row.id).order_by("pk")
    slots = (slot.partition(":") for slot in stored.values_list("slot", flat=True))
    left = [
        f"{NAME}:{digest}" for kind, _, digest in slots if kind == STEP and digest not in reached
    ]
    # Any further events would be trimmed at once.
    if left := left[-events.KEEP :]:
        names, kind = parts.read_several(transaction, row, left), events.Kind.STEP_ABANDONED
        details = (describe(names.get(slot)) for slot in left)
        key = row.identity, kind, row.fencing_token, fence.holder
        events.add(transaction, [events.new(transaction, *key, each) for each in details])
        events.trim(transaction, [row.identity])


def _slot(kind: str, step: str) -> str:
    return f"{kind}:{step_slot_digest(step)}"
