"""What a caller may do, and to which identities."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from continuity.errors import Forbidden


class Level(Enum):
    """A level has the bits of the levels that it includes."""

    MONITOR = 0b00001
    SEND = 0b00010
    READ = 0b00100 | MONITOR
    WRITE = 0b01000 | READ | SEND
    OPERATE = 0b10000 | WRITE

    def __str__(self) -> str:
        return self.name.lower()

    def includes(self, other: "Level") -> bool:
        return self.value & other.value == other.value


@dataclass(frozen=True)
class Access:
    grants: tuple[tuple[str, Level], ...]
    """Each grant gives a level on the identities that start with a prefix."""
    user: str = ""
    """A digest of who calls, which marks the messages that they send. Empty in process."""

    def prefixes(self, level: Level) -> tuple[str, ...]:
        return tuple(prefix for prefix, granted in self.grants if granted.includes(level))

    def has(self, level: Level, identity: str) -> bool:
        return identity.startswith(self.prefixes(level))

    def covers_message(self, level: Level, identity: str, sender: str) -> bool:
        """Whether the caller has that level, or may send there and has sent this message."""
        is_own = bool(sender) and sender == self.user
        return self.has(level, identity) or (is_own and self.has(Level.SEND, identity))

    def require_for_message(self, level: Level, identity: str, sender: str) -> None:
        if not self.covers_message(level, identity, sender):
            raise Forbidden(
                f"You have no {level} access to {identity!r}, "
                "and this concerns a message that you did not send."
            )

    def narrow(self, level: Level, prefix: str) -> list[str]:
        """Prefixes for the identities under `prefix` on which the caller has that level."""
        granted = self.prefixes(level)
        if prefix.startswith(granted):
            return [prefix]
        return [each for each in granted if each.startswith(prefix)]

    def require(self, level: Level, identities: Iterable[str], *, name_all: bool = False) -> None:
        if outside := self._outside(level, identities):
            detail = f"You have no {level} access to {outside[0]!r}."
            raise Forbidden(detail, identities=outside if name_all else None)

    def require_for_some_identity(self, level: Level) -> None:
        if not self.prefixes(level):
            raise Forbidden(f"You have no {level} access.")

    def require_for_owner(self, level: Level, owner: str) -> None:
        """Like require(), without telling the caller whose session it is."""
        if self._outside(level, [owner]):
            raise Forbidden(f"You have no {level} access to that session.")

    def require_for_every_identity(self, level: Level) -> None:
        if "" not in self.prefixes(level):
            raise Forbidden(f"This needs {level} access with an empty prefix.")

    def _outside(self, level: Level, identities: Iterable[str]) -> list[str]:
        prefixes = self.prefixes(level)
        return [identity for identity in identities if not identity.startswith(prefixes)]


FULL_ACCESS = Access((("", Level.OPERATE),))
