"""Keys for MobKit's ids, which have no prefix. The provider and the importer share these.

An id that is a valid key is its own key. Any other id gets a hashed id: the id's start and a
digest. The id cannot be recovered from a hashed id, so such a record also needs a note: a second
identity, whose snapshot has the record's original ids.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from continuity.errors import Corruption, InvalidRequest
from continuity.protocol import validation
from continuity.types import Record

# Stored keys depend on these for ever. A hashed id is short enough to fit in its note's identity.
HASHED, NOTE = "%%id:", "%%ids:"
HASHED_START, NOTE_START = 180, 217
DIGEST_LENGTH = 32
FIELDS = ("identity", "agent_runtime_id", "session_id")

_RESERVED = re.compile(rf"({HASHED}|{NOTE})[0-9a-f]{{{DIGEST_LENGTH}}}\Z")
_PLAIN_START = re.compile(
    r"[^\x00-\x20\x7f-\xa0/\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
)


def key_for(given_id: Any) -> Any:
    """No two ids share a key. Anything but UTF-8 text is returned as is, to fail validation."""
    if not isinstance(given_id, str):
        return given_id
    with suppress(InvalidRequest):
        if not _RESERVED.search(validation.key(given_id, "id")):
            return given_id
    with suppress(UnicodeEncodeError):
        return _start_of(given_id, HASHED_START) + HASHED + _digest(given_id)
    return given_id


def with_keys(record: Record) -> Record:
    keys = {name: key_for(getattr(record, name)) for name in FIELDS}
    return validation.record(replace(record, **keys))


def note_identity(stored: Record) -> str | None:
    """None if the record needs no note. It starts like the record's identity, to share grants."""
    keys = [getattr(stored, name) for name in FIELDS]
    if not any(map(_RESERVED.search, keys)):
        return None
    return notes_prefix(stored.identity) + _digest("/".join(keys))


def notes_prefix(identity: str) -> str:
    """Long identities that begin alike have the same prefix."""
    return _start_of(identity, NOTE_START) + NOTE


def is_note_of(identity: str, note: bytes) -> bool:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return bool(key_for(json.loads(note)["identity"]) == identity)
    return False


@dataclass(frozen=True)
class Note:
    """A record's original ids. A note never changes, because its identity is derived from them."""

    identity: str
    data: bytes

    @classmethod
    def needed_by(cls, given: Record) -> Self | None:
        if (identity := note_identity(with_keys(given))) is None:
            return None
        return cls(identity, json.dumps({name: getattr(given, name) for name in FIELDS}).encode())


def with_ids(stored: Record, note: bytes | None) -> Record:
    with suppress(ValueError, TypeError, RecursionError, InvalidRequest):
        if with_keys(given := replace(stored, **json.loads(note or b""))) == stored:
            return given
    raise Corruption(
        f"The ids of {stored.identity!r} are kept in {note_identity(stored)!r}, "
        "which has been deleted or changed."
    )


def _start_of(text: str, size: int) -> str:
    plain = _PLAIN_START.match(text)
    return plain[0].encode()[:size].decode(errors="ignore") if plain else ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
