"""Treats Django's connections around a handler as a request does, without importing Django."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async


def close_old() -> None:
    """Before and after a sync handler."""
    if db := _django_db():
        db.reset_queries()
        for each in db.connections.all(initialized_only=True):
            if each.in_atomic_block:
                # A handler left atomic() open. Later turns would join that block, and be lost.
                each.close()
                del db.connections[each.alias]
        db.close_old_connections()


@asynccontextmanager
async def around_async_handler() -> AsyncIterator[None]:
    """As under ASGI: gives the handler a thread for sync code, and then closes its connections."""
    async with ThreadSensitiveContext() as context:
        try:
            yield
        finally:
            if context in SyncToAsync.context_to_thread_executor and (db := _django_db()):
                await sync_to_async(db.connections.close_all)()


def _django_db() -> Any:
    db = sys.modules.get("django.db")
    return db if db and sys.modules["django.conf"].settings.configured else None
