"""The bytes that a client last loaded or saved, so that its next save can send only a change.

They are a guess at what is stored. The server checks the result, so a wrong guess costs a request.
"""

from collections.abc import Iterable

from continuity.protocol import deltas

SMALLEST = 16 * 1024
MOST_IN_ALL = 64 * 1024 * 1024


class SnapshotMemory:
    """It takes no lock and keeps no total, so that an interrupt can leave neither wrong."""

    def __init__(self) -> None:
        self._oldest_first: dict[str, bytes] = {}

    def delta_to(self, identity: str, data: bytes) -> bytes | None:
        last = self._oldest_first.get(identity)
        return deltas.between(last, data) if last and len(data) >= SMALLEST else None

    def remember(self, identity: str, data: bytes) -> None:
        self.forget([identity])
        if not SMALLEST <= len(data) <= MOST_IN_ALL:
            return
        others = self._oldest_first.copy()
        excess = len(data) + sum(map(len, others.values())) - MOST_IN_ALL
        for other, theirs in others.items():
            if excess <= 0:
                break
            self.forget([other])
            excess -= len(theirs)
        self._oldest_first[identity] = data

    def forget(self, identities: Iterable[str]) -> None:
        for identity in identities:
            self._oldest_first.pop(identity, None)
