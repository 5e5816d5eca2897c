"""The bytes that belong to a message, each in a slot. docs/storage.md has the format."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Func, IntegerField

from continuity.db.transactions import Transaction
from continuity.models import CronSchedule, InboxMessage, MessagePart
from continuity.store.storage import cipher, codec, encryption, payloads, versions

# These values are part of the storage format, so they cannot change.
CHECKED = b"\x04"
HEAD_SIZE = 5
DATA, RESULT, ERROR, TRACE, REPLY = "data", "result", "error", "trace", "reply"
STEP, NAME, JOURNAL, STREAM = "step", "name", "journal", "stream"
# The slots that are exported. A slot has at most 40 characters.
SLOT = (
    "data|result|error|trace|reply|(step|name|journal):[0-9a-f]{32}|more:[0-9]{1,16}"
    "|attempt:[0-9]{16}(:[1-9][0-9]{0,9}(:end)?)?"
)
DESCRIPTIONS = {
    STEP: "recorded step",
    NAME: "name of a step",
    JOURNAL: "journal of a step",
    "more": "record of take_more()",
    "attempt": "record of an attempt",
    STREAM: "stream",
    REPLY: "in_reply_to",
}


class Ids(NamedTuple):
    """All that a part needs of its message, where reading the whole row would cost too much."""

    id: str
    identity: str
    message_id: str


Owner = InboxMessage | CronSchedule | Ids


def more_slot(call: int) -> str:
    return f"more:{call}"


def step_key(row: InboxMessage, step: str) -> str:
    return hashlib.sha256(f"{row.id}/{step}".encode()).hexdigest()[:32]


def place(identity: str, message: str, slot: str) -> cipher.Place:
    return "message", identity, message, slot


def encode(content: bytes) -> bytes:
    return CHECKED + codec.checksum(CHECKED, content) + content


def decode(part: bytes | None) -> bytes:
    if not part:
        raise codec.Damage("is missing")
    if part[:HEAD_SIZE] != CHECKED + codec.checksum(CHECKED, content := part[HEAD_SIZE:]):
        raise codec.Damage("does not match its checksum")
    return content


def name_of(row: Owner, slot: str) -> str:
    if isinstance(row, CronSchedule):
        return f"The {slot} of schedule {row.name!r}"
    return f"The {DESCRIPTIONS.get(slot.partition(':')[0], slot)} of message {row.message_id!r}"


def opener(transaction: Transaction, row: Owner, slot: str, payload: bytes) -> Callable[[], bytes]:
    return encryption.opener(transaction, bytes(payload), place(row.identity, row.id, slot))


def content_of(transaction: Transaction, row: Owner, slot: str, payload: bytes | None) -> bytes:
    with versions.reading(name_of(row, slot)):
        return decode(payload and opener(transaction, row, slot, payload)())


def sealed(transaction: Transaction, row: Owner, slot: str, part: bytes) -> bytes:
    payload = cipher.seal(part, place(row.identity, row.id, slot))
    return payloads.check_fits(transaction, payload, "a message")


def add(transaction: Transaction, row: Owner, slot: str, content: bytes) -> None:
    add_encoded(transaction, row, {slot: encode(content)})


def add_encoded(transaction: Transaction, row: Owner, by_slot: Mapping[str, bytes]) -> None:
    """In one statement, so all parts but one have to be small."""
    add_many(transaction, [(row, slot, part) for slot, part in by_slot.items()])


def add_many(transaction: Transaction, encoded: Iterable[tuple[Owner, str, bytes]]) -> None:
    """As add_encoded(), for the slots of several messages."""
    encryption.admit_write(transaction)
    new = [
        {
            "identity": row.identity,
            "message": row.id,
            "slot": slot,
            "payload": sealed(transaction, row, slot, part),
        }
        for row, slot, part in encoded
    ]
    transaction.compiled(MessagePart).create_many(new)


def replace(transaction: Transaction, row: Owner, slot: str, content: bytes) -> None:
    transaction.delete(MessagePart, message=row.id, slot=slot)
    add(transaction, row, slot, content)


def fetch(transaction: Transaction, owners: Sequence[Owner], slot: str) -> dict[str, bytes]:
    """The stored payloads, by the id of their message."""
    return fetch_several(transaction, owners, [slot])[slot]


def fetch_several(
    transaction: Transaction, owners: Sequence[Owner], slots: Sequence[str]
) -> dict[str, dict[str, bytes]]:
    """As fetch(), by slot."""
    found: dict[str, dict[str, bytes]] = {slot: {} for slot in slots}
    in_slots = transaction.compiled(MessagePart).without_lock().filter(slot__in=slots)
    columns = "message", "slot", "payload", encryption.COLUMN
    for ids in transaction.chunks([row.id for row in owners]):
        query = in_slots.filter(message__in=ids)
        for message, slot, payload, column in query.values_list(*columns):
            encryption.note_read(transaction, column)
            found[slot][message] = bytes(payload)
    return found


def fetch_latest(transaction: Transaction, row: Owner, slot: str) -> bytes | None:
    """In a caller's transaction this locks, because a plain read might miss a recent part."""
    part = transaction.compiled(MessagePart).filter(message=row.id, slot=slot)
    return next((bytes(payload) for (payload,) in part.values_list("payload")), None)


def read(transaction: Transaction, row: Owner, slot: str) -> bytes | None:
    """None if the slot is empty."""
    return read_several(transaction, row, [slot]).get(slot)


def read_several(transaction: Transaction, row: Owner, slots: Sequence[str]) -> dict[str, bytes]:
    """The content of each slot that is not empty."""
    return {
        slot: content_of(transaction, row, slot, payloads[row.id])
        for some in transaction.chunks(slots)
        for slot, payloads in fetch_several(transaction, [row], some).items()
        if payloads
    }


def least_sizes(transaction: Transaction, owners: Sequence[Owner], slot: str) -> dict[str, int]:
    """Lower bounds of the contents' sizes, by message id. They are exact for encrypted parts."""
    # Django's Length would count characters on MySQL.
    sizes, length = {}, Func("payload", function="LENGTH", output_field=IntegerField())
    for ids in transaction.chunks([row.id for row in owners]):
        found = transaction.rows(MessagePart).filter(message__in=ids, slot=slot)
        for message, size in found.values_list("message", length):
            sizes[message] = max(size - HEAD_SIZE - cipher.OVERHEAD, 0)
    return sizes


def read_all_with(transaction: Transaction, row: Owner, prefix: str) -> dict[str, bytes]:
    """The content of each slot that starts with the prefix."""
    found = transaction.rows(MessagePart).filter(message=row.id, slot__has_prefix=prefix)
    contents = {}
    for slot, payload, column in found.values_list("slot", "payload", encryption.COLUMN):
        encryption.note_read(transaction, column)
        contents[slot] = content_of(transaction, row, slot, payload)
    return contents


def all_of(transaction: Transaction, row: Owner) -> Iterator[tuple[str, bytes]]:
    """Each slot and its stored payload."""
    found = transaction.rows(MessagePart).filter(message=row.id).order_by("slot")
    return iter(found.values_list("slot", "payload"))
