"""Makes a transaction's fence locks count on every node of a Galera cluster.

A row lock excludes nobody on another node, because only written rows conflict. So a transaction
that changes anything also writes each fence that it has locked. A transaction that changes nothing
leaves them alone, because writing a fence would abort its holder's transaction on another node.
"""

from collections.abc import Iterable

from continuity.db.dialects.base import Dialect


class LockedFences:
    """The fences that a transaction has locked and not written. Empty with a single primary."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._locks: dict[str, int] = {}

    def add(self, identities: Iterable[str]) -> None:
        if self._dialect.has_several_primaries:
            for identity in identities:
                self._locks[identity] = self._locks.get(identity, 0) + 1

    def mark_written(self, identities: Iterable[str]) -> None:
        """Saves the rewrite. Call it only after an update that certainly changed a value."""
        for identity in self._among_locked(identities):
            del self._locks[identity]

    def mark_unused(self, identities: Iterable[str]) -> None:
        """No write depends on the last lock of these fences. Earlier locks still count."""
        for identity in self._among_locked(identities):
            self._locks[identity] -= 1

    def unwritten(self) -> list[str]:
        return sorted(identity for identity, locks in self._locks.items() if locks > 0)

    def _among_locked(self, identities: Iterable[str]) -> set[str]:
        return self._locks.keys() & identities if self._locks else set()
