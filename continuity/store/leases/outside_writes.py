"""Refuses an adapter's write that its caller's open transaction would block or fail to undo.

Adapters write from other threads, and so outside that transaction.
"""

import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

from django.db import connections

from continuity.db.dialects.base import Failure
from continuity.db.outages import failure_of
from continuity.db.test_cases import is_rolled_back_after_test
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.store.leases import fences

# In seconds. Other workers' writes end sooner, so a longer lock is taken to be the caller's own.
LONGEST_WAIT = 0.5

# The caller's fenced() blocks: each one's alias, and a function that tells whether it is open.
# Unlike a connection, this follows the caller into asyncio.run() and async_to_sync().
_fenced: ContextVar[tuple[tuple[str, Callable[[], bool]], ...]] = ContextVar(
    "continuity_fenced", default=()
)


def note_fenced_block(alias: str) -> None:
    if is_open := Database(alias).open_transaction():
        _fenced.set((*(each for each in _fenced.get() if each[1]()), (alias, is_open)))


def check_for(alias: str, identity: str) -> Callable[[], None] | None:
    """If the caller has a transaction open, returns a check for the writing thread to run first."""
    if is_rolled_back_after_test(alias):
        raise RuntimeError(
            "An adapter writes on connections of its own, so its writes would outlast this test's "
            "transaction. Use django_db(transaction=True) or TransactionTestCase."
        )
    in_fenced = any(each == alias and is_open() for each, is_open in _fenced.get())
    own = connections.all(initialized_only=True)
    if in_fenced or any(each.alias == alias and each.in_atomic_block for each in own):
        return partial(_refuse_if_locked, alias, identity)
    return None


def _refuse_if_locked(alias: str, identity: str) -> None:
    def lock(transaction: Transaction) -> object:
        return fences.try_lock(transaction, [identity], existing=())

    give_up_at = time.monotonic() + LONGEST_WAIT
    while time.monotonic() < give_up_at:
        try:
            if Database(alias).write(lock, lock_wait=LONGEST_WAIT):
                return
        except Unavailable as error:
            if failure_of(error.__cause__, connections[alias]) is not Failure.LOCK_TIMEOUT:
                raise
    raise RuntimeError(
        f"{identity!r} is locked, and you have a transaction open. An adapter writes on "
        "connections of its own, so it would wait for you. Call it outside fenced() and atomic()."
    )
