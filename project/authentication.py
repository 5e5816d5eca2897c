"""DRF's token authentication, without building its query again for each request."""

from functools import cache
from typing import Any

from django.contrib.auth import get_user_model
from rest_framework import authentication


@cache
def _user_of_token(alias: str) -> str:
    query = get_user_model().objects.filter(auth_token__key="").query
    return str(query.get_compiler(alias).as_sql()[0])


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        users = get_user_model().objects
        for user in users.raw(_user_of_token(users.db), [key]):
            if user.is_active:
                return user, key
        # Let DRF refuse it, so that the message is DRF's own.
        return super().authenticate_credentials(key)
