"""Treats Django's connections around a handler as a request does, without importing Django."""

import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from asgiref.sync import SyncToAsync, ThreadSensitiveContext, sync_to_async

from continuity.concurrency.keeper import ConnectionKeeper


class TurnConnections(ConnectionKeeper):
    """The connections of the threads that run sync turns."""

    def __init__(self, stores_keeper: ConnectionKeeper) -> None:
        self._stores_keeper = stores_keeper
        self._thread = threading.local()

    def may_stay_idle(self, idle_since: float) -> bool:
        return self._stores_keeper.may_stay_idle(idle_since)

    def before_turn(self) -> None:
        if (left_open := vars(self._thread).get("left_open")) is None:
            self._stores_keeper.watch_use()
        # These may have passed their CONN_MAX_AGE since the last turn.
        for each in left_open or ():
            each.close_if_unusable_or_obsolete()

    def after_turn(self) -> None:
        left_open = self._thread.left_open = []
        if not (db := _django_db()):
            return
        for each in db.connections.all(initialized_only=True):
            each.queries_log.clear()
            if each.in_atomic_block:
                # A handler left atomic() open. Later turns would join that block, and be lost.
                each.close()
                del db.connections[each.alias]
                self._stores_keeper.watch_use()
            elif each.connection is not None and not self._stores_keeper.keep_for_next_turn(each):
                each.close_if_unusable_or_obsolete()
                left_open.append(each)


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
