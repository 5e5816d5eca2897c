"""The records of a message's steps."""

from collections.abc import Collection, Sequence

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import Fence, InboxMessage, MessagePart
from continuity.protocol.attempts import StepNote
from continuity.protocol.turns import ForgetStep, RecordStep, Step, step_slot_digest
from continuity.store.messages import attempt_parts, parts
from continuity.store.messages.attempt_parts import StepEnd, StepStart
from continuity.store.messages.parts import JOURNAL, NAME, STEP
from continuity.store.monitoring import events
from continuity.types import revision_of


def begin(transaction: Transaction, row: InboxMessage, step: str, position: int) -> Step:
    slot = attempt_parts.start_slot(row.attempt_number, position)
    stored, is_repeat = _read(transaction, row, step, slot)
    if not is_repeat:
        start = StepStart(step, to_epoch_ms(transaction.now), reused=stored.result is not None)
        parts.add(transaction, row, slot, attempt_parts.dump(start))
    return stored


def record(transaction: Transaction, row: InboxMessage, asked: RecordStep) -> Step:
    slot = attempt_parts.end_slot(row.attempt_number, asked.position)
    stored, has_ended = _read(transaction, row, asked.step, slot)
    new = {} if has_ended else {slot: attempt_parts.dump(StepEnd(to_epoch_ms(transaction.now)))}
    if stored.result is None:
        stored = Step(stored.key, asked.result, asked.journal)
        new |= {_slot(STEP, asked.step): asked.result, _slot(NAME, asked.step): asked.step.encode()}
        if asked.journal:
            parts.add(transaction, row, _slot(JOURNAL, asked.step), asked.journal)
    if new:
        parts.add_encoded(transaction, row, {key: parts.encode(each) for key, each in new.items()})
    return stored


def note(transaction: Transaction, row: InboxMessage, notes: Sequence[StepNote]) -> None:
    """Stores the times of steps that raised or were skipped, unless they are stored already."""
    new = {}
    for each in notes:
        at = max(to_epoch_ms(transaction.now) - each.ago_ms, to_epoch_ms(row.started_at))
        slot_of = attempt_parts.start_slot if each.skipped else attempt_parts.end_slot
        content = StepStart(each.skipped, at, reused=True) if each.skipped else StepEnd(at)
        new[slot_of(row.attempt_number, each.position)] = parts.encode(attempt_parts.dump(content))
    for slot in parts.read_several(transaction, row, list(new)):
        del new[slot]
    parts.add_encoded(transaction, row, new)


def forget(transaction: Transaction, row: InboxMessage, asked: ForgetStep) -> None:
    result = parts.read(transaction, row, _slot(STEP, asked.step))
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

    stored = transaction.rows(MessagePart).filter(message=row.id, slot__has_prefix=f"{STEP}:")
    slots = stored.order_by("pk").values_list("slot", flat=True)
    digests = (slot.partition(":")[2] for slot in slots)
    left = [f"{NAME}:{digest}" for digest in digests if digest not in reached]
    # Any further events would be trimmed at once.
    if left := left[-events.KEEP :]:
        names, kind = parts.read_several(transaction, row, left), events.Kind.STEP_ABANDONED
        details = (describe(names.get(slot)) for slot in left)
        key = row.identity, kind, row.fencing_token, fence.holder
        events.add(transaction, [events.new(transaction, *key, each) for each in details])
        events.trim(transaction, [row.identity])


def _read(
    transaction: Transaction, row: InboxMessage, step: str, other_slot: str
) -> tuple[Step, bool]:
    """The step, and whether the other slot is filled, in one query."""
    slots = [_slot(STEP, step), _slot(JOURNAL, step)]
    found = parts.read_several(transaction, row, [*slots, other_slot])
    return Step(parts.step_key(row, step), *map(found.get, slots)), other_slot in found


def _slot(kind: str, step: str) -> str:
    return f"{kind}:{step_slot_digest(step)}"
