"""DRF's token authentication, with one compiled query that also finds the user's grants."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db import OperationalError, ProgrammingError, connections, router
from rest_framework.authentication import TokenAuthentication

from continuity.db.outages import is_outage
from continuity.db.routing import grants_alias
from continuity.db.rows import rows_of

GRANT_COLUMNS = [f"user__continuity_grants__{name}" for name in ("prefix", "level", "store")]


class TokenWithGrants(TokenAuthentication):
    grants: list[list[str]] | None = None
    """The prefix, level and store of each, once it has found the user."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        tokens, users, alias = self.get_model(), get_user_model(), grants_alias()
        if router.db_for_read(tokens) != alias:
            return super().authenticate_credentials(key)
        names = [each.attname for each in users._meta.concrete_fields]
        columns = "key", "created", *GRANT_COLUMNS, *(f"user__{name}" for name in names)
        try:
            rows = rows_of(tokens, connections[alias]).filter(key=key).values_list(*columns)
        except (OperationalError, ProgrammingError) as error:
            if is_outage(error):
                raise
            # Only a caller who has been authenticated is told which table is missing.
            return super().authenticate_credentials(key)
        if not rows or not (user := users.from_db(alias, names, rows[0][5:])).is_active:
            # Let DRF refuse it, so that the message is DRF's own.
            return super().authenticate_credentials(key)
        token: Any = tokens.from_db(
            alias, ["key", "user_id", "created"], [rows[0][0], user.pk, rows[0][1]]
        )
        token.user = user
        self.grants = [row[2:5] for row in rows]
        return user, token


def quicker(given: Any) -> Any:
    """Only DRF's own class is replaced, because a subclass may judge tokens differently."""
    if type(given) is TokenAuthentication and given.model is None:
        return TokenWithGrants()
    return given
