"""The records of a message's steps."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import Fence, InboxMessage, MessagePart
from continuity.protocol.attempts import StepNote
from continuity.protocol.turns import ForgetStep, RecordStep, Step, step_slot_digest
from continuity.store.messages import attempt_parts, parts
from continuity.store.messages.attempt_parts import StepEnd, StepStart
from continuity.store.messages.parts import JOURNAL, NAME, STEP
from continuity.store.monitoring import events
from continuity.store.storage import codec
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


def recorded_digests(transaction: Transaction, row: InboxMessage) -> list[str]:
    """Of the steps that have a result, oldest first."""
    stored = transaction.rows(MessagePart).filter(message=row.id, slot__has_prefix=f"{STEP}:")
    return [slot.partition(":")[2] for slot in stored.order_by("pk").values_list("slot", flat=True)]


def report_abandoned(
    transaction: Transaction, fence: Fence, row: InboxMessage, reached: Collection[str]
) -> None:
    """Records an event for each recorded step whose digest is not in `reached`."""
    digests = recorded_digests(transaction, row)
    # Any further events would be trimmed at once.
    left = [f"{NAME}:{digest}" for digest in digests if digest not in reached][-events.KEEP :]
    # A step that 0.2.0 recorded has no stored name.
    names = map(parts.read_several(transaction, row, left).get, left)
    _report(transaction, fence, row, [n.decode(errors="replace") if n else None for n in names])


def report_cut_short(transaction: Transaction, fence: Fence, row: InboxMessage) -> None:
    """Records an event for each step of the attempt that an interrupt has left without a result."""
    prefix, stored = f"{attempt_parts.attempt_slot(row.attempt_number)}:", {}
    # Damage or a missing key must not keep a turn from stopping.
    with suppress(Corruption, EncryptionKeyMissing, codec.Damage):
        found = parts.read_all_with(transaction, row, prefix).items()
        stored = {slot: attempt_parts.parse(slot, content) for slot, content in found}
    unfinished = {}
    for slot in sorted(stored, key=attempt_parts.position_in):
        if isinstance(start := stored[slot], StepStart) and not start.reused:
            end = stored.get(f"{slot}:end")
            if not isinstance(end, StepEnd) or end.ended_at >= to_epoch_ms(row.interrupted_at):
                unfinished[_slot(STEP, start.step)] = start.step
    for some in transaction.chunks(list(unfinished)):
        results = transaction.compiled(MessagePart).filter(message=row.id, slot__in=some)
        for (slot,) in results.values_list("slot"):
            del unfinished[slot]
    _report(transaction, fence, row, list(unfinished.values())[-events.KEEP :])


def _report(
    transaction: Transaction, fence: Fence, row: InboxMessage, steps: Sequence[str | None]
) -> None:
    def describe(step: str | None) -> dict[str, object]:
        key = step and parts.step_key(row, step)
        return {"message_id": row.message_id, "name": step and step.partition("\n")[0], "key": key}

    if steps:
        key = row.identity, events.Kind.STEP_ABANDONED, row.fencing_token, fence.holder
        events.add(transaction, [events.new(transaction, *key, describe(each)) for each in steps])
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
