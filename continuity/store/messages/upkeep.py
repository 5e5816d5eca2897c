"""An identity's messages as a whole, for verifying, exporting and importing."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage, Mailbox
from continuity.store.messages import attempt_parts, mailboxes, markers, parts, reply_parts, rows
from continuity.store.messages.rows import BEGUN, ENDED, FOLLOWING, IMMEDIATE, TIMER
from continuity.store.messages.streams import slots as stream_slots
from continuity.store.storage import codec, versions
from continuity.types import CANCELLED, DONE, ENDED_STATES, FAILED, LOST, RUNNING, WAITING

PAGE_SIZE = 500
LANES = {
    WAITING: (BEGUN, IMMEDIATE, TIMER, FOLLOWING),
    RUNNING: (BEGUN, FOLLOWING),
    FAILED: (ENDED, FOLLOWING),
    DONE: (ENDED,),
    CANCELLED: (ENDED,),
}

Part = tuple[str, Callable[[], bytes]]
"""A slot, and a function that reads and decrypts its payload."""


@dataclass(frozen=True)
class KeptMessage:
    row: InboxMessage
    parts: Callable[[], Iterable[Part]]
    """Yields the parts in the order of their slots."""

    def salvaged_parts(self) -> Iterator[tuple[str, bytes]]:
        """All but the streams. A part that cannot be decrypted is empty, which verify reports."""
        return heapq.merge(self._stored_parts(), self._running_attempt())

    def _running_attempt(self) -> Iterator[tuple[str, bytes]]:
        """In a copy the attempt is lost. No claim records that, because the copy is waiting."""
        if (row := self.row).state == RUNNING and row.started_at:
            lost = attempt_parts.attempt_end(row, None, LOST)
            yield attempt_parts.attempt_slot(row.attempt_number), parts.encode(lost)

    def _stored_parts(self) -> Iterator[tuple[str, bytes]]:
        for slot, read in self.parts():
            if slot.startswith(parts.STREAM):
                continue
            with versions.reading(parts.name_of(self.row, slot)):
                try:
                    part = read()
                except codec.Damage:
                    part = b""
            yield slot, part


def all_of(transaction: Transaction, identity: str) -> Iterator[KeptMessage]:
    """The identity's messages, in the order of sending."""

    def parts_of(row: InboxMessage) -> Iterator[Part]:
        for slot, payload in parts.all_of(transaction, row):
            yield slot, parts.opener(transaction, row, slot, payload)

    after, in_order = 0, rows.where(transaction, identity=identity).order_by("number")
    while page := rows.fetch(transaction, in_order.filter(number__gt=after)[:PAGE_SIZE]):
        yield from (KeptMessage(row, partial(parts_of, row)) for row in page)
        after = page[-1].number


def problems(messages: Iterable[KeptMessage]) -> Iterator[str]:
    begun, leaders, followers = [], {}, []
    with_result, sharing_result = set(), []
    for message in messages:
        row, slots = message.row, set[str]()
        yield from _unreadable(message, slots)
        if parts.DATA not in slots:
            yield f"{parts.name_of(row, parts.DATA)} is missing."
        if _has_record_of_later_attempt(row, slots):
            yield f"Message {row.message_id!r} has the record of an attempt that it has not made."
        if parts.RESULT in slots:
            with_result.add(row.id)
        elif row.has_result:
            sharing_result.append(row)
        if row.lane not in LANES.get(row.state, ()):
            yield f"The state of message {row.message_id!r} does not fit its place in the order."
        if (row.name or row.pending_name) and row.pending_name != _pending_name(row):
            yield f"The name of message {row.message_id!r} is not indexed as its state requires."
        if row.lane == BEGUN:
            begun.append(row)
        if row.lane == FOLLOWING:
            followers.append(row)
        elif row.has_followers:
            leaders[row.id] = row.state
    for row in sharing_result:
        if row.leader not in with_result:
            yield f"{parts.name_of(row, parts.RESULT)} is missing."
    for row in begun[1:]:
        yield f"Both message {begun[0].message_id!r} and message {row.message_id!r} have begun."
    for row in followers:
        if leaders.get(row.leader) != row.state:
            yield (
                f"The turn that took message {row.message_id!r} has no message in the same state."
            )


def at_rest(row: InboxMessage) -> dict[str, Any]:
    """The columns to export. A running message becomes waiting, for a claim to run or cancel."""
    return rows.columns_of(row) | {"state": WAITING if row.state == RUNNING else row.state}


def insert(
    transaction: Transaction, identity: str, messages: Iterable[KeptMessage], reserved: int
) -> None:
    """Also makes the mailbox. Later messages get numbers above `reserved`."""
    mailbox = mailboxes.lock(transaction, identity)
    # A send through another Galera node must conflict with this, even if no counter changes.
    transaction.dialect.rewrite(Mailbox, "last_number", [identity])
    number, due_at = max(mailbox.last_number, reserved), mailbox.last_due_at
    for message in messages:
        rows.insert(transaction, [row := message.row])
        for slot, part in message.salvaged_parts():
            parts.add_encoded(transaction, row, {slot: part})
        number = max(number, row.number)
        due_at = max(due_at, to_epoch_ms(row.due_at)) if row.lane == IMMEDIATE else due_at
    mailbox.update(last_number=number, last_due_at=due_at)
    # One ready marker is enough: the claim that finds it reschedules it for the next timer.
    markers.add(transaction, identity)


def _pending_name(row: InboxMessage) -> str | None:
    return rows.new(**rows.columns_of(row) | {"pending_name": None}).pending_name


def _has_record_of_later_attempt(row: InboxMessage, slots: set[str]) -> bool:
    """Such a record would take the slot that the later attempt needs."""
    recorded = (slot for slot in slots if slot.startswith(attempt_parts.PREFIX))
    return max(recorded, default="") >= attempt_parts.attempt_slot(row.attempt_number + 1)


def _unreadable(message: KeptMessage, slots: set[str]) -> Iterator[str]:
    """Describes each unreadable part. Also adds the message's slots to `slots`."""
    stream_ends: dict[int, int] = {}
    for slot, read in message.parts():
        slots.add(slot)
        if is_stream := slot.startswith(parts.STREAM):
            token, end = stream_slots.parse(slot)
            added, stream_ends[token] = end - stream_ends.get(token, 0), end
        try:
            with versions.reading(parts.name_of(message.row, slot)):
                content = parts.decode(read())
                if is_stream and len(content) < added:
                    raise codec.Damage("is missing some of its bytes")
                if slot.startswith(attempt_parts.PREFIX):
                    attempt_parts.parse(slot, content)
                if slot == parts.REPLY and reply_parts.parse(content).state not in ENDED_STATES:
                    raise codec.Damage("has a state that is not an end")
        except (Corruption, EncryptionKeyMissing) as error:
            yield error.detail
