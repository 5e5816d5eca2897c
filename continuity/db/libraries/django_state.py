"""The state that Django keeps on a connection, and for which it has no public API.

Only this module changes that state. Others may read `connection` and `in_atomic_block`.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.transaction import atomic

PENDING = "_continuity_after_transaction"


class AtomicBlock:
    """Like atomic(), but it can be left from any state in which an interrupt has stopped it.

    atomic()'s own exit cannot be resumed, so this notes how it found the connection instead.
    """

    def __init__(self, connection: Any) -> None:
        self.is_open = False
        self._connection = connection
        self._atomic = atomic(connection.alias)
        self._was_in_atomic_block = connection.in_atomic_block
        self._needed_rollback = connection.needs_rollback
        self._outer_blocks = len(connection.atomic_blocks)
        self._outer_savepoints = len(connection.savepoint_ids)

    @property
    def needs_rollback(self) -> bool:
        return bool(self._connection.needs_rollback)

    @property
    def is_innermost(self) -> bool:
        return bool(self._connection.atomic_blocks[-1:] == [self._atomic])

    @property
    def has_lost_connection(self) -> bool:
        return self._connection.closed_in_transaction or self._connection.connection is None

    def enter(self) -> None:
        self._atomic.__enter__()
        self.is_open = True

    def leave_savepoint(self, error: BaseException | None) -> None:
        """Ends a block inside the caller's transaction. With an error, it is rolled back."""
        # An interrupt may have left the operation's own blocks open inside this one.
        del self._connection.atomic_blocks[self._outer_blocks + 1 :]
        del self._connection.savepoint_ids[self._outer_savepoints + 1 :]
        self.is_open = False
        self._atomic.__exit__(type(error) if error else None, error, None)

    def commit(self) -> list[Any]:
        """Returns the on_commit hooks, for run_hooks()."""
        hooks, self._connection.run_on_commit = self._connection.run_on_commit, []
        self.forget()
        self._connection.commit()
        return list(hooks)

    def roll_back(self) -> None:
        self.forget()
        self._connection.rollback()

    def restore_autocommit(self) -> None:
        """After commit() or roll_back()."""
        if self.is_open:
            self._connection.set_autocommit(True)
            self.is_open = False

    def run_hooks(self, hooks: list[Any]) -> None:
        self._connection.run_on_commit = hooks
        self._connection.run_and_clear_commit_hooks()

    def forget(self) -> None:
        """Removes this block, and any inside it, from Django's records. It sends nothing."""
        del self._connection.atomic_blocks[self._outer_blocks :]
        del self._connection.savepoint_ids[self._outer_savepoints :]
        self._connection.in_atomic_block = self._was_in_atomic_block

    def reset_after_drop(self, *, inside_transaction: bool) -> None:
        self._connection.needs_rollback = self._needed_rollback
        self._connection.run_on_commit = []
        self._connection.run_commit_hooks_on_set_autocommit_on = False
        if not inside_transaction:
            self._connection.closed_in_transaction = False


class ConnectHook:
    """Wraps get_new_connection() for one connect. Django's signal comes after the first queries."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._projects_override = vars(connection).get("get_new_connection")

    def install(self, wrapper: Callable[[Callable[..., Any], dict[str, Any]], Any]) -> None:
        self._connection.get_new_connection = partial(wrapper, self._connection.get_new_connection)

    def remove(self) -> None:
        vars(self._connection).pop("get_new_connection", None)
        if self._projects_override:
            self._connection.get_new_connection = self._projects_override


def has_transaction(connection: Any) -> bool:
    """Unlike get_autocommit(), this never connects."""
    if connection.connection is None and not connection.in_atomic_block:
        return not connection.settings_dict["AUTOCOMMIT"]
    return bool(connection.in_atomic_block or not connection.autocommit)


def is_ended_by_atomic(connection: Any) -> bool:
    """Whether atomic() began the open transaction, and not set_autocommit(False)."""
    return bool(connection.in_atomic_block and connection.commit_on_exit)


def track_transaction(connection: Any) -> Callable[[], bool] | None:
    """A function that tells whether the transaction is still open. None if it is a TestCase's."""
    if not is_ended_by_atomic(connection):
        return lambda: connection.connection is not None and not connection.autocommit
    blocks = [block for block in connection.atomic_blocks if not _is_test_block(block)]
    return (lambda: blocks[0] in connection.atomic_blocks) if blocks else None


def is_in_test_case(connection: Any) -> bool:
    return any(map(_is_test_block, connection.atomic_blocks))


def is_directly_in_test_case(connection: Any) -> bool:
    """Whether the innermost atomic block is a TestCase's own."""
    return any(map(_is_test_block, connection.atomic_blocks[-1:]))


def _is_test_block(block: object) -> bool:
    return getattr(block, "_from_testcase", False)


def skip_health_check(connection: Any) -> None:
    connection.health_check_done = True


def check_health_before_use(connection: Any) -> None:
    """As CONN_HEALTH_CHECKS would, until the connection is closed."""
    connection.health_check_enabled, connection.health_check_done = True, False


def on_each_use(connection: Any, call: Callable[[], None]) -> None:
    """Django calls ensure_connection() for every cursor and every transaction."""

    def call_and_connect() -> None:
        call()
        ensure_connection()

    ensure_connection, connection.ensure_connection = connection.ensure_connection, call_and_connect


def is_past_max_age(connection: Any) -> bool:
    max_age, close_at = connection.settings_dict["CONN_MAX_AGE"], connection.close_at
    return bool(max_age) and close_at is not None and time.monotonic() >= close_at


def replace_driver(connection: Any, driver: object) -> None:
    """Unlike close(), this leaves the old driver connection untouched."""
    connection.connection = driver


def note_autocommit(connection: Any) -> None:
    connection.autocommit = True


def note_closed(connection: Any) -> None:
    """Does the bookkeeping of close()."""
    connection.connection = None
    if connection.in_atomic_block:
        connection.closed_in_transaction = connection.needs_rollback = True


def after_transaction(connection: Any, call: Callable[[], None]) -> None:
    """Calls the function when the caller's transaction ends. Django has no hook for a rollback.

    It replaces an earlier function, and is skipped if the driver connection has been replaced.
    """
    for name in ("commit", "rollback"):
        end = getattr(connection, name)
        if getattr(end, "func", None) is not _end_then_call:
            setattr(connection, name, partial(_end_then_call, connection, end))
    vars(connection)[PENDING] = connection.connection, call


def _end_then_call(connection: Any, end: Callable[[], None]) -> None:
    end()
    driver, call = vars(connection).pop(PENDING, (None, None))
    if call and driver is connection.connection:
        call()
