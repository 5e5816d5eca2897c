"""The part that says what a reply is about. docs/storage.md has the format."""

import msgspec

from continuity.db.transactions import Transaction
from continuity.models import InboxMessage
from continuity.store.messages import parts
from continuity.store.storage import codec, versions
from continuity.types import InReplyTo


def dump(about: InReplyTo) -> bytes:
    return msgspec.json.encode(about)


def parse(content: bytes) -> InReplyTo:
    try:
        return msgspec.json.decode(content, type=InReplyTo)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise codec.Damage("is not in the format of its slot") from None


def read(transaction: Transaction, row: InboxMessage, payload: bytes | None) -> InReplyTo | None:
    """None if the message has no such part, and so is not a reply."""
    if payload is None:
        return None
    content = parts.content_of(transaction, row, parts.REPLY, payload)
    with versions.reading(parts.name_of(row, parts.REPLY)):
        return parse(content)
