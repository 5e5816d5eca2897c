"""The queries that views send without the store: for users, grants and lists."""

from collections.abc import Callable
from typing import TypeVar

from django.db import connections

from continuity.db.dialects import family_of, is_supported
from continuity.db.transactions import Database

T = TypeVar("T")


def within_call_timeout(alias: str, query: Callable[[], T]) -> T:
    """Otherwise a connection that has gone silent would cost the server a thread for good."""
    if not is_supported(connection := connections[alias]) or family_of(connection).is_embedded:
        return query()
    return Database(alias).read(lambda transaction: query())
