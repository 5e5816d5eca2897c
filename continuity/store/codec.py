"""A payload is one byte that names its format, then the snapshot in that format."""

from dataclasses import dataclass, field

from continuity.errors import Corruption
from continuity.types import Bytes, SnapshotInfo, revision_of

# Stored payloads carry these for ever: add markers, but never change what one means.
PLAIN = b"\x01"


@dataclass(frozen=True)
class Encoded:
    revision: str
    size: int
    payload: bytes = field(repr=False)


def encode(data: bytes) -> Encoded:
    return Encoded(revision_of(data), len(data), PLAIN + data)


def decode(payload: Bytes, info: SnapshotInfo) -> bytes:
    if not isinstance(payload, Bytes) or bytes(payload[:1]) != PLAIN:
        raise Corruption(
            f"The snapshot of session {info.session_id!r} is in no known format. It is damaged, "
            "or a newer release wrote it."
        )
    data = bytes(memoryview(payload)[1:])
    if len(data) != info.size or revision_of(data) != info.revision:
        raise Corruption(
            f"The snapshot of session {info.session_id!r} does not match its revision."
        )
    return data
