"""Operators' actions on messages, schedules and pauses, each with its event.

Each returns False, and changes nothing, if what the operator saw has changed.
"""

from collections.abc import Callable
from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.models import InboxMessage
from continuity.protocol.access import Level
from continuity.protocol.operations import OnIdentity
from continuity.protocol.pauses import OnPrefix, PausePrefix
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.messages import interrupting, mailboxes, pauses, rows, schedules, sending
from continuity.store.monitoring import events
from continuity.store.monitoring.events import Kind
from continuity.types import CANCELLED, PauseInfo


@dataclass(frozen=True)
class OnMessage(OnIdentity[bool]):
    level = Level.OPERATE

    message_id: str
    seen_number: int
    """Each send and each retry gives the message a new number."""

    def find(self, transaction: Transaction) -> InboxMessage | None:
        row = rows.find(transaction, self.identity, self.message_id)
        return row if row and row.number == self.seen_number and row.state != CANCELLED else None


@dataclass(frozen=True)
class RetryMessage(OnMessage):
    pass


@dataclass(frozen=True)
class CancelMessage(OnMessage):
    pass


@dataclass(frozen=True)
class StopMessage(OnMessage):
    grace_ms: int


@perform.register
def _retry(asked: RetryMessage, context: Context) -> bool:
    return _change_message(asked, context, sending.retry, Kind.MESSAGE_RETRIED)


@perform.register
def _cancel(asked: CancelMessage, context: Context) -> bool:
    return _change_message(asked, context, interrupting.cancel, Kind.MESSAGE_CANCELLED)


@perform.register
def _stop(asked: StopMessage, context: Context) -> bool:
    def write(transaction: Transaction) -> bool:
        row = asked.find(transaction)
        if not (row and interrupting.stop_unless_changed(transaction, row, asked.grace_ms)):
            return False
        _record_for(transaction, row, Kind.MESSAGE_STOPPED, grace_ms=asked.grace_ms)
        return True

    return context.database.write(write)


@dataclass(frozen=True)
class RemoveSchedule(OnIdentity[bool]):
    level = Level.OPERATE

    name: str
    seen_version: int


@perform.register
def _remove_schedule(asked: RemoveSchedule, context: Context) -> bool:
    def write(transaction: Transaction) -> bool:
        # Setting a schedule takes this lock too.
        mailboxes.lock(transaction, asked.identity)
        key = transaction, asked.identity, asked.name
        if schedules.version_of(*key) != asked.seen_version or not schedules.remove(*key):
            return False
        _record(transaction, asked.identity, Kind.SCHEDULE_REMOVED, 0, name=asked.name)
        return True

    return context.database.write(write)


@dataclass(frozen=True)
class ChangePause(OnPrefix[bool]):
    seen: str
    """As kind_of() gives it. Not the pause's end, which handlers may extend at any time."""
    new: PausePrefix | None
    """None resumes the prefix."""


def kind_of(pause: PauseInfo | None) -> str:
    return "none" if pause is None else "timed" if pause.until else "open"


@perform.register
def _change_pause(asked: ChangePause, context: Context) -> bool:
    def write(transaction: Transaction) -> bool:
        if kind_of(found := pauses.lock(transaction, asked.prefix)) != asked.seen:
            pauses.remove_ended(transaction)
            return False
        if asked.new:
            pauses.pause(transaction, asked.new, context.access)
            duration_ms = asked.new.duration_ms
            _record(transaction, asked.prefix, Kind.PREFIX_PAUSED, 0, duration_ms=duration_ms)
        elif pauses.resume(transaction, asked.prefix):
            _record(transaction, asked.prefix, Kind.PREFIX_RESUMED, 0)
        return bool(asked.new or found)

    return context.database.write(write)


def _change_message(
    asked: OnMessage, context: Context, change: Callable[[Transaction, str, str], bool], kind: Kind
) -> bool:
    def write(transaction: Transaction) -> bool:
        # The message's number cannot change under this lock.
        mailboxes.lock(transaction, asked.identity)
        if not ((row := asked.find(transaction)) and change(transaction, *key)):
            return False
        _record_for(transaction, row, kind)
        return True

    key = asked.identity, asked.message_id
    return context.database.write(write)


def _record_for(transaction: Transaction, row: InboxMessage, kind: Kind, **details: object) -> None:
    _record(
        transaction, row.identity, kind, row.fencing_token, message_id=row.message_id, **details
    )


def _record(
    transaction: Transaction, identity: str, kind: Kind, token: int, **details: object
) -> None:
    events.add(transaction, [events.new(transaction, identity, kind, token, "", details)])
    events.trim(transaction, [identity])
