"""An authentication class that a project may list in place of DRF's TokenAuthentication."""

from typing import Any

from django.contrib.auth import get_user_model
from django.db import OperationalError, ProgrammingError, connections, router
from rest_framework.authentication import TokenAuthentication

from continuity.db.outages import is_outage
from continuity.db.routing import grants_alias
from continuity.db.rows import rows_of

__all__ = ["TokenWithGrants"]

GRANT_COLUMNS = [f"user__continuity_grants__{name}" for name in ("prefix", "level", "store")]


class TokenWithGrants(TokenAuthentication):
    """Judges a token as DRF does, but one compiled query also reads the user's grants."""

    grants: list[list[str]] | None = None
    """The prefix, level and store of each grant. DRF makes a new instance for every request."""

    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        tokens, users, alias = self.get_model(), get_user_model(), grants_alias()
        # A subclass may use another model, or return a user whose grants these are not.
        if type(self) is not TokenWithGrants or router.db_for_read(tokens) != alias:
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
            # Let DRF refuse the token, so that the message is DRF's own.
            return super().authenticate_credentials(key)
        token: Any = tokens.from_db(
            alias, ["key", "user_id", "created"], [rows[0][0], user.pk, rows[0][1]]
        )
        token.user = user
        self.grants = [row[2:5] for row in rows]
        return user, token
