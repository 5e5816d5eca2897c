"""The bytes that a client last loaded or saved, so that its next save can send only a delta.

The bytes are a guess at what is stored. The server checks, so a wrong guess only costs a request.
"""

from collections.abc import Iterable

from continuity.protocol import deltas

MIN_BYTES = 16 * 1024
MAX_TOTAL_BYTES = 64 * 1024 * 1024


class SnapshotMemory:
    """Has no lock and no running total, either of which an interrupt could leave wrong."""

    def __init__(self) -> None:
        self._oldest_first: dict[str, bytes] = {}

    def delta_to(self, identity: str, data: bytes) -> bytes | None:
        last = self._oldest_first.get(identity)
        return deltas.between(last, data) if last and len(data) >= MIN_BYTES else None

    def remember(self, identity: str, data: bytes) -> None:
        self.forget([identity])
        if not MIN_BYTES <= len(data) <= MAX_TOTAL_BYTES:
            return
        others = self._oldest_first.copy()
        excess = len(data) + sum(map(len, others.values())) - MAX_TOTAL_BYTES
        for other, theirs in others.items():
            if excess <= 0:
                break
            self.forget([other])
            excess -= len(theirs)
        self._oldest_first[identity] = data

    def forget(self, identities: Iterable[str]) -> None:
        for identity in identities:
            self._oldest_first.pop(identity, None)
