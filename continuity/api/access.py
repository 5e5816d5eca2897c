"""Finds what a request's user has been granted."""

import hashlib
import json
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db import connections
from rest_framework.request import Request

from continuity.api.tokens import TokenWithGrants
from continuity.db.routing import grants_alias, is_home_of_grants, store_alias
from continuity.db.rows import rows_of
from continuity.db.transactions import Actor
from continuity.errors import Forbidden, NotAuthenticated
from continuity.models import AccessGrant
from continuity.models.messages import ID_LENGTH
from continuity.protocol.access import FULL_ACCESS, Access, Level

LEVELS = {str(level): level for level in Level}


def access_of(request: Request, store: str | None = None) -> Access:
    """Refuses a user who has no grant at all. By default the routers choose the store."""
    user, authenticator = request.user, request.successful_authenticator
    if not getattr(user, "is_authenticated", False):
        raise NotAuthenticated("Authentication credentials were not provided.")
    found = authenticator.grants if isinstance(authenticator, TokenWithGrants) else None
    if not (grants := _granted_to(user, found, store)):
        raise Forbidden("You have no access grant.")
    return Access(grants, _digest_of(user))


def _granted_to(
    user: Any, found: list[list[str]] | None, alias: str | None
) -> tuple[tuple[str, Level], ...]:
    if not getattr(user, "is_active", True):
        return ()
    if getattr(user, "is_superuser", False):
        return FULL_ACCESS.grants
    if found is None:
        if (key := _key_in_user_table(user)) is None:
            return ()
        grants = rows_of(AccessGrant, connections[grants_alias()]).filter(user=key)
        found = grants.values_list("prefix", "level", "store")
    alias = alias or store_alias()
    stores = (alias, "") if is_home_of_grants(alias) else (alias,)
    known = [(prefix, LEVELS[level], store) for prefix, level, store in found if level in LEVELS]
    here = tuple((prefix, level) for prefix, level, store in known if store in stores)
    if known and not here:
        raise Forbidden(
            "Your access grants are for another store. Where tenants share their users, "
            "a grant has to name its store: see continuity_grant --store."
        )
    return here


def _digest_of(user: Any) -> str:
    """Covers the key and the name, because a new user can get a former user's name or key."""
    known_by = [str(getattr(user, "pk", None)), Actor.of_user(user).name]
    return hashlib.sha256(json.dumps(known_by).encode()).hexdigest()[:ID_LENGTH]


def _key_in_user_table(user: Any) -> object:
    """A user that an authentication class makes up may have no key, or one of another type."""
    try:
        return get_user_model()._meta.pk.to_python(getattr(user, "pk", None))
    except ValidationError:
        return None
