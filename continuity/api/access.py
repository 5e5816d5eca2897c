"""Who may do what to which identities."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import connections
from django.db.models import QuerySet

from continuity.db.routing import grants_alias
from continuity.db.rows import rows_of
from continuity.db.transactions import Actor
from continuity.errors import Forbidden, NotAuthenticated
from continuity.models import AccessGrant
from continuity.store import ContinuityStore

Level = AccessGrant.Level


class Access:
    """One caller's grants. Creating it refuses a caller who has none."""

    def __init__(self, user: Any) -> None:
        if not getattr(user, "is_authenticated", False):
            raise NotAuthenticated("Authentication credentials were not provided.")
        self._grants = _grants_of(user)
        if not self._grants:
            raise Forbidden("You have no access grant.")
        self.actor = Actor.of_user(user)

    def require(self, level: Level, identities: Iterable[str], *, name_all: bool = False) -> None:
        if outside := self._outside(level, identities):
            detail = f"You have no {level.value} access to {outside[0]!r}."
            raise Forbidden(detail, identities=outside if name_all else None)

    def require_for_some_identity(self, level: Level) -> None:
        if not self._prefixes(level):
            raise Forbidden(f"You have no {level.value} access.")

    def require_for_owner(self, level: Level, owner: str) -> None:
        """Like require(), without telling whose session it is."""
        if self._outside(level, [owner]):
            raise Forbidden(f"You have no {level.value} access to that session.")

    def require_for_every_identity(self, level: Level) -> None:
        if "" not in self._prefixes(level):
            raise Forbidden(f"This needs {level.value} access with an empty prefix.")

    def readable(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        prefixes = self._prefixes(Level.READ)
        return rows if "" in prefixes else rows.filter(identity__has_prefix=prefixes)

    def _outside(self, level: Level, identities: Iterable[str]) -> list[str]:
        prefixes = self._prefixes(level)
        return [identity for identity in identities if not identity.startswith(prefixes)]

    def _prefixes(self, level: Level) -> tuple[str, ...]:
        sufficient = Level.values[Level.values.index(level) :]
        return tuple(prefix for prefix, granted in self._grants if granted in sufficient)


def _grants_of(user: Any) -> list[tuple[str, str]]:
    if not getattr(user, "is_active", True):
        return []
    if getattr(user, "is_superuser", False):
        return [("", Level.OPERATE)]
    if (key := _key_in_user_table(user)) is None:
        return []
    grants = rows_of(AccessGrant, connections[grants_alias()]).filter(user=key)
    return [(prefix, level) for prefix, level in grants.values_list("prefix", "level")]


def _key_in_user_table(user: Any) -> object:
    """A user that an authentication class makes up may have no key, or one of another type."""
    try:
        return get_user_model()._meta.pk.to_python(getattr(user, "pk", None))
    except ValidationError:
        return None


class CallersStore(ContinuityStore):
    def __init__(self, access: Access) -> None:
        super().__init__()
        self._actor = access.actor


class OwnerCheckedStore(CallersStore):
    """For calls that name only a session, whose owner may change until the store has read it."""

    def __init__(self, access: Access, level: Level) -> None:
        super().__init__(access)
        access.require_for_some_identity(level)
        self._access = access
        self._level = level

    def _check_owner(self, identity: str) -> None:
        self._access.require_for_owner(self._level, identity)
