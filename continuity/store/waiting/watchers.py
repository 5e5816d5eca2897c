"""The rows through which a listening process asks to be notified of writes."""

import time
from collections.abc import Collection
from uuid import uuid4

from continuity.db import statements
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import Watcher

# In seconds. An unused row stays this long, to cover the gap between two waits of one watch.
KEEP_UNUSED = 1
# A row that is not renewed, as after a crash, expires after this long.
LIFETIME = 60


class WatcherRows:
    def __init__(self) -> None:
        self._process = uuid4().hex
        self._needed_at: dict[str, float] = {}
        self._renew_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._needed_at)

    def reuse(self, watched: set[str]) -> bool:
        """Whether these topics have rows already, which then count as needed now."""
        if has_all := watched <= self._needed_at.keys():
            self._needed_at |= dict.fromkeys(watched, time.monotonic())
        return has_all

    def keep_for(self, transaction: Transaction, watched: Collection[str]) -> None:
        now = time.monotonic()
        needed_at = {key: at for key, at in self._needed_at.items() if now < at + KEEP_UNUSED}
        needed_at |= dict.fromkeys(watched, now)
        for chunk in transaction.chunks(list(self._needed_at.keys() - needed_at.keys())):
            among = statements.placeholders(chunk)
            self._delete(transaction, f"process = %s AND identity IN {among}", *chunk)
        new = needed_at.keys() - self._needed_at.keys()
        if is_renewing := bool(needed_at) and now >= self._renew_at:
            self._delete(
                transaction, f"process = %s OR expires_at < {transaction.dialect.now_ms_sql}"
            )
            new = set(needed_at)
        if new:
            expires_at = to_epoch_ms(transaction.now) + LIFETIME * 1000
            rows = [[identity, self._process, expires_at] for identity in new]
            statements.insert_missing(
                transaction, Watcher, ["identity", "process", "expires_at"], rows
            )
        if is_renewing:
            self._renew_at = now + LIFETIME / 2
        self._needed_at = needed_at

    def _delete(self, transaction: Transaction, condition: str, *params: str) -> None:
        delete = f"DELETE FROM continuity_watcher WHERE {condition}"
        statements.change(transaction, delete, [self._process, *params])
