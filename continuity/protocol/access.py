"""What a caller may do, and to which identities."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from continuity.errors import Forbidden


class Level(IntEnum):
    """Each includes those below it."""

    READ = 1
    WRITE = 2
    OPERATE = 3

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Access:
    grants: tuple[tuple[str, Level], ...]
    """Each gives a level on the identities that start with a prefix."""

    def prefixes(self, level: Level) -> tuple[str, ...]:
        return tuple(prefix for prefix, granted in self.grants if granted >= level)

    def narrow(self, level: Level, prefix: str) -> list[str]:
        """The prefixes that cover what starts with this one and may be touched."""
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
