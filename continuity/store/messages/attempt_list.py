"""Lists a message's attempts, without a lock."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import InboxMessage
from continuity.protocol.access import Access, Level
from continuity.protocol.attempts import ListAttempts
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import fences
from continuity.store.messages import attempt_parts, attempts, lost_turns, parts, rows, turns
from continuity.store.messages.attempt_parts import AttemptEnd, Content, StepEnd, StepStart
from continuity.store.storage import versions
from continuity.types import CANCELLED, DONE, HANDED_BACK, LOST, RUNNING, Attempt, AttemptStep


class NumberedAttempt(NamedTuple):
    number: int
    attempt: Attempt
    full_names: list[str]
    """Of its steps. Unlike their names, these tell apart steps with other arguments."""


@perform.register
def _list_attempts(asked: ListAttempts, context: Context) -> list[Attempt]:
    return context.database.read(lambda transaction: _list(transaction, asked, context.access))


def _list(transaction: Transaction, asked: ListAttempts, access: Access) -> list[Attempt]:
    row = rows.find(transaction, asked.identity, asked.message_id)
    if row is None or row.has_expired(transaction.now):
        return []
    access.require_for_message(Level.READ, row.identity, row.sender)
    # A message that take_more() took has the attempts of the turn that took it.
    leaders = rows.by_id(transaction, [row.leader]) if row.leader else [row]
    return [each.attempt for leader in leaders for each in attempts_of(transaction, leader)]


def attempts_of(transaction: Transaction, row: InboxMessage) -> list[NumberedAttempt]:
    seems_lost = row.state == RUNNING and not turns.has_live_lease(transaction, row)
    stored = _read_kept(transaction, row)
    # Read again, so that a commit or a removal meanwhile is not taken for a lost attempt or record.
    if not (again := rows.by_id(transaction, [row.id])):
        return []
    is_lost = seems_lost and rows.columns_of(again[0]) == rows.columns_of(row)
    (steps, names), found = _steps_by_attempt(stored), {}
    if row.started_at:
        cause = _cause_of_loss(transaction, row) if is_lost else None
        found[row.attempt_number] = _latest(row, cause, steps[row.attempt_number])
    for slot, end in stored.items():
        if isinstance(end, AttemptEnd):
            number = attempt_parts.number_in(slot)
            ended_at = None if end.ended_at is None else from_epoch_ms(end.ended_at)
            times = from_epoch_ms(end.started_at), ended_at
            found[number] = Attempt(end.holder, *times, end.outcome, end.error, None, steps[number])
    return [NumberedAttempt(number, found[number], names[number]) for number in sorted(found)]


def _read_kept(transaction: Transaction, row: InboxMessage) -> dict[str, Content]:
    kept = {}
    for slot, content in parts.read_all_with(transaction, row, attempt_parts.PREFIX).items():
        if attempts.is_kept(attempt_parts.number_in(slot), row):
            with versions.reading(parts.name_of(row, slot)):
                kept[slot] = attempt_parts.parse(slot, content)
    return kept


def _cause_of_loss(transaction: Transaction, row: InboxMessage) -> str:
    fence = fences.peek(transaction, [row.identity])
    return lost_turns.causes(transaction, [row], fence)[row.identity]


def _latest(row: InboxMessage, cause_of_loss: str | None, steps: list[AttemptStep]) -> Attempt:
    """The attempt that the row describes, in case it has no record."""
    if row.state == DONE:
        return Attempt(row.holder, row.started_at, row.ended_at, DONE, None, row.entry, steps)
    # Only a process without the store's key ends an attempt without a record.
    ended = CANCELLED if row.state == CANCELLED and row.interrupted_at else HANDED_BACK
    outcome = LOST if cause_of_loss else RUNNING if row.state == RUNNING else ended
    return Attempt(row.holder, row.started_at, None, outcome, cause_of_loss, None, steps)


def _steps_by_attempt(
    stored: Mapping[str, Content],
) -> tuple[defaultdict[int, list[AttemptStep]], defaultdict[int, list[str]]]:
    """The steps, and their full names."""
    starts = {
        (attempt_parts.number_in(slot), attempt_parts.position_in(slot)): each
        for slot, each in stored.items()
        if isinstance(each, StepStart)
    }
    steps, names = defaultdict(list), defaultdict(list)
    for (number, position), start in sorted(starts.items()):
        started_at = from_epoch_ms(start.started_at)
        ended_at = started_at if start.reused else None
        if isinstance(end := stored.get(attempt_parts.end_slot(number, position)), StepEnd):
            ended_at = max(started_at, from_epoch_ms(end.ended_at))
        name = start.step.partition("\n")[0]
        steps[number].append(AttemptStep(name, started_at, ended_at, start.reused))
        names[number].append(start.step)
    return steps, names
