"""DRF's token authentication, without building its query again for each request."""

from functools import cache
from typing import Any

from django.contrib.auth import get_user_model
from rest_framework import authentication


@cache
def _user_of_token() -> str:
    sql, _ = get_user_model().objects.filter(auth_token__key="").query.sql_with_params()
    return sql


class TokenAuthentication(authentication.TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[Any, Any]:
        for user in get_user_model().objects.raw(_user_of_token(), [key]):
            if user.is_active:
                return user, key
        # Let DRF refuse it, so that the message is DRF's own.
        return super().authenticate_credentials(key)
