"""One attempt at a call, from connecting to commit, which no exception can leave half done.

An exception from a signal handler can strike anywhere, also inside atomic()'s own exit. So an
attempt notes how it found the connection, ends its transaction itself, and puts everything back
in end(), which can be called from any state and any number of times.
"""

import math
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from django import db
from django.db.transaction import TransactionManagementError, atomic

from continuity.conf import config
from continuity.db import fork_guard
from continuity.db.connections import CallConnection
from continuity.db.dialects import dialect_of, for_its_node
from continuity.db.dialects.base import Dialect, Failure, Scope
from continuity.db.dropped import DroppedConnection
from continuity.db.libraries import drivers
from continuity.db.libraries.django_pool import pool_of
from continuity.db.outages import failure_of, has_ended_transaction
from continuity.errors import ContinuityError, Unavailable

T = TypeVar("T")

EXPLANATIONS = {
    Failure.COLLISION: "The call collided with another transaction.",
    Failure.LOCK_TIMEOUT: "A lock could not be taken in time.",
    Failure.UNAVAILABLE: "The database is not available.",
}


def attempts_on(connection: Any) -> list["CallAttempt"]:
    """The connection's attempts that have not ended, outermost first."""
    attempts: list[CallAttempt] = vars(connection).setdefault("_continuity_attempts", [])
    return attempts


def in_transaction(connection: Any) -> bool:
    """Ends what interrupts have left of earlier attempts, so that none is taken for a caller's."""
    attempts = attempts_on(connection)
    while attempts and attempts[-1].is_left_over:
        attempts[-1].end()
    if connection.connection is None and not connection.in_atomic_block:
        return not connection.settings_dict["AUTOCOMMIT"]
    return bool(connection.in_atomic_block or not connection.autocommit)


class CallAttempt:
    dialect: Dialect

    def __init__(self, connection: Any, timeout: float) -> None:
        self.joined = in_transaction(connection)
        self._has_connected = False
        self.stays_open: Callable[[], bool] = lambda: False
        """Whether the caller's own code is running inside the transaction, as in fenced()."""
        self._connection = connection
        self._use = CallConnection(connection)
        self._is_timed = timeout < math.inf and (not self.joined or _began_by_us(connection))
        self._timeout = timeout if timeout < math.inf else config().longest_attempt
        self._running = threading.Lock()
        self._older_error = sys.exception()
        self._was_in_atomic_block = connection.in_atomic_block
        self._needed_rollback = connection.needs_rollback
        self._outer_blocks = len(connection.atomic_blocks)
        self._outer_savepoints = len(connection.savepoint_ids)
        self._block = atomic(connection.alias)
        self._is_in_block = False
        self._probe_savepoint: str | None = None
        self._is_changing_state = False
        """True while the attempt begins or ends its transaction, and not during the operation."""
        self._is_as_found = True
        self._must_drop = False
        self._forbade_cancel = False
        self._needs_primary = True
        self._leaves_server = False
        self._may_have_committed = False
        self._has_committed = False
        self._has_failed = False
        self._has_ended = False

    @property
    def is_left_over(self) -> bool:
        return not self._running.locked() and not self.stays_open()

    @property
    def has_timed_out(self) -> bool:
        return self._use.has_timed_out

    @property
    def is_on_one_of_several_primaries(self) -> bool:
        return self._has_connected and self.dialect.has_several_primaries

    @property
    def may_be_repeated(self) -> bool:
        return self._has_connected and not (
            self.joined or self._has_committed or self.has_timed_out
        )

    def run(self, step: Callable[["CallAttempt"], T]) -> T:
        """Rolls back if the step raises. The attempt then ends, unless it is to stay open."""
        with self._running:
            try:
                try:
                    return step(self)
                except BaseException as error:
                    self.stays_open = lambda: False
                    self.fail(error)
                    raise
                finally:
                    self._end_unless_open()
            finally:
                # Once more, in case an interrupt struck the first time.
                self._end_unless_open()

    def begin_reading(self, at_one_moment: bool) -> None:
        self._connect()
        self._confirm_primary()
        self.dialect.confirm_primary_if_needed()
        self.dialect.begin_reading(at_one_moment and not self.joined, self._enter_block)
        self._is_changing_state = False

    def begin_polling(self) -> None:
        """A poll commits nothing, so it has to notice a replaced primary in another way."""
        self._connect()
        self._needs_primary = False
        if not self.joined and self.dialect.expects_standby and self._use.is_due_for_check():
            self._leaves_server = self.dialect.has_lost_standby()
        self.dialect.begin_reading(False, self._enter_block)
        self._is_changing_state = False

    def begin_autocommitting(self) -> None:
        self._connect()
        self._confirm_primary()
        self.dialect.confirm_primary_if_needed()
        # Each statement is a commit.
        self._forbade_cancel = True
        drivers.forbid_cancel(self._connection.connection)
        self._is_changing_state = False

    def begin_writing(self, scope: Scope, lock_wait: float = math.inf) -> None:
        self._connect()
        lock_wait = min(lock_wait, config().lock_timeout)
        self.dialect.begin(Scope.JOINED if self.joined else scope, self._enter_block, lock_wait)
        if scope is Scope.SHARED:
            self._probe_savepoint = self._connection.savepoint()
        self._is_changing_state = False

    def stop_clock(self) -> None:
        """While the caller's code runs, which may take as long as it likes."""
        self._use.stop_watching()

    def start_clock(self) -> None:
        if self._is_timed and not self.has_timed_out:
            self._use.watch_for(self._timeout)

    def commit(self, *, wrote: bool = True) -> None:
        self._is_changing_state = True
        hooks = []
        if self._is_in_block:
            self._may_have_committed = wrote and not self.joined
            if self._probe_savepoint:
                self._confirm_in_sync()  # The host has run its own queries in this transaction.
            self._confirm_not_aborted()
            self.dialect.before_commit()
            if self.joined:
                self._leave_inner_block(None)
            else:
                hooks = self._commit_own_transaction()
                self._note_primary()
        self._has_committed = True
        self._restore()
        drivers.note_in_sync(self._connection.connection)
        if hooks:
            # The on_commit hooks run last, so that they find the connection as it is between calls.
            self._end_transaction()
            self._connection.run_on_commit = hooks
            self._connection.run_and_clear_commit_hooks()

    def fail(self, error: BaseException) -> None:
        """Rolls back, and raises Unavailable if that is what the error means."""
        if self._has_failed:
            return
        self._has_failed = True
        failure = failure_of(error, self._connection)
        self._must_drop |= (
            self.has_timed_out
            or (self._is_changing_state and not isinstance(error, db.Error))
            or (not self.joined and (failure is Failure.UNAVAILABLE or not self._has_connected))
            or self._has_lost_callers_transaction(error)
            or drivers.interrupt_inside_driver(error, self._older_error)
        )
        # After the commit, an error comes from one of the host's on_commit hooks.
        if self._has_committed:
            return
        if not self._must_drop:
            self._roll_back(error)
        if interrupt := drivers.interrupt_hidden_by(error):
            raise interrupt from None
        if failure is None:
            if isinstance(error, ContinuityError) and not isinstance(error, Unavailable):
                self._confirm_refusal()
            return
        if (
            self._may_have_committed
            and failure is Failure.COLLISION
            and not self._is_still_member()
        ):
            failure = Failure.UNAVAILABLE
        unknown = self._may_have_committed and failure is Failure.UNAVAILABLE
        raise Unavailable(self._explain(failure), outcome_unknown=unknown) from error

    def end(self) -> None:
        if not self._has_ended:
            self._end_transaction()
            self._use.give_back()
            self._has_ended = True
        with suppress(ValueError):
            attempts_on(self._connection).remove(self)

    def _end_unless_open(self) -> None:
        if not self.stays_open():
            self.end()

    def _connect(self) -> None:
        attempts_on(self._connection).append(self)
        fork_guard.begin_call(self, self._connection)
        self._is_as_found, self._is_changing_state = False, True
        if not self.joined and isinstance(self._connection.connection, DroppedConnection):
            self._connection.connection.restore()
        if not self.joined:
            self._use.leave_replaced_primary()
        was_open = self._connection.connection is not None
        if self._is_timed or not was_open:
            self._use.open(self._timeout)
        if not self._is_timed:
            self.stop_clock()
        self.dialect = dialect_of(self._connection)
        self._has_connected = True
        if was_open:
            self._confirm_in_sync()
        self.dialect = for_its_node(self.dialect)
        self.dialect.catch_up()

    def _confirm_in_sync(self) -> None:
        if drivers.is_out_of_sync(self._connection.connection):
            self._must_drop = True
            raise db.InterfaceError("The connection is closed, or has an unread reply.")

    def _has_lost_callers_transaction(self, error: BaseException) -> bool:
        """The connection must then go, or the caller could commit the rest of its writes alone."""
        return self.joined and has_ended_transaction(error, self._connection)

    def _is_still_member(self) -> bool:
        # Until it has answered, so that no interrupt leaves the connection a reply behind.
        had_to_drop, self._must_drop = self._must_drop, True
        with suppress(db.Error):
            if self.dialect.is_still_member():
                self._must_drop = had_to_drop
                return True
        return False

    def _confirm_primary(self) -> None:
        if self.dialect.may_be_replaced:
            self.dialect.confirm_primary()
            self._note_primary()

    def _note_primary(self) -> None:
        # In the caller's transaction, only the caller's commit will tell.
        if self.dialect.may_be_replaced and not self.joined:
            self._needs_primary = False
            self._use.note_primary()

    def _confirm_refusal(self) -> None:
        """A refused write has no commit to show that it was judged by the latest rows."""
        if self._has_connected and not self.joined and self._needs_primary:
            was_as_found, self._is_as_found = self._is_as_found, False
            try:
                self._confirm_primary()
            except db.Error as error:
                raise Unavailable(self._explain(Failure.UNAVAILABLE)) from error
            self._is_as_found = was_as_found

    def _enter_block(self) -> None:
        self._block.__enter__()
        self._is_in_block = True

    def _confirm_not_aborted(self) -> None:
        """Otherwise Django would roll back silently, or MySQL commit writes without the fence."""
        connection, cause = self._connection, None
        try:
            if self._probe_savepoint:
                connection.savepoint_commit(self._probe_savepoint)
            if not connection.needs_rollback and connection.atomic_blocks[-1:] == [self._block]:
                return
        except db.Error as error:
            if failure_of(error, connection) is not None:
                raise
            cause = error
        raise TransactionManagementError(
            "An error that was caught inside fenced() aborted its transaction, so nothing was "
            "written. To go on after an error, wrap its statement in atomic()."
        ) from cause

    def _commit_own_transaction(self) -> list[Any]:
        """Returns the on_commit hooks."""
        connection, driver = self._connection, self._connection.connection
        hooks, connection.run_on_commit = connection.run_on_commit, []
        self._forget_blocks()
        try:
            drivers.forbid_cancel(driver)
            connection.commit()
        finally:
            drivers.allow_cancel(driver)
        return list(hooks)

    def _leave_inner_block(self, error: BaseException | None) -> None:
        # An interrupt may have left blocks of the operation's own open inside it.
        del self._connection.atomic_blocks[self._outer_blocks + 1 :]
        del self._connection.savepoint_ids[self._outer_savepoints + 1 :]
        self._is_in_block = False
        self._block.__exit__(type(error) if error else None, error, None)

    def _forget_blocks(self) -> None:
        del self._connection.atomic_blocks[self._outer_blocks :]
        del self._connection.savepoint_ids[self._outer_savepoints :]
        self._connection.in_atomic_block = self._was_in_atomic_block

    def _restore(self) -> None:
        """After the commit or the rollback, whose outcome a failure here must not change."""
        try:
            if self._is_in_block:
                self._connection.set_autocommit(True)
                self._is_in_block = False
            if self._has_connected:
                self.dialect.restore_settings()
        except db.Error as error:
            self._must_drop = not self.joined or self._has_lost_callers_transaction(error)
        self._is_as_found, self._is_changing_state = True, False

    def _explain(self, failure: Failure) -> str:
        if not self._has_connected and pool_of(self._connection):
            return "Django's pool gave no connection. It is too small, or the database is away."
        if self.has_timed_out:
            return f"The database gave no answer in {self._timeout:g} s (CALL_TIMEOUT)."
        if failure is Failure.COLLISION and self.joined and self._must_drop:
            return f"{EXPLANATIONS[failure]} All of yours was rolled back, so run that again."
        return EXPLANATIONS[failure]

    def _roll_back(self, error: BaseException) -> None:
        connection = self._connection
        self._is_changing_state = True
        if self._has_connected:
            self.dialect.remove_wrappers()
            self.dialect.close_cursors()
        if connection.closed_in_transaction or connection.connection is None:
            self._must_drop = not self.joined
        if self._is_in_block and self.joined:
            try:
                self._leave_inner_block(error)
                # Django would go on to roll the caller's transaction back without an error.
                self._must_drop = connection.needs_rollback and not isinstance(error, db.Error)
            except db.Error:
                self._must_drop = True
        elif self._is_in_block and not self._must_drop:
            self._forget_blocks()
            try:
                connection.rollback()
            except db.Error:
                self._must_drop = True
        if not self._must_drop:
            self._restore()

    def _end_transaction(self) -> None:
        connection = self._connection
        self._use.stop_watching()
        if self._forbade_cancel:
            drivers.allow_cancel(connection.connection)
        if self._has_connected:
            self.dialect.remove_wrappers()
        if self._leaves_server:
            self._use.try_other_hosts_first()
            self._must_drop, self._leaves_server = True, False
        if self._must_drop or self.has_timed_out or not self._is_as_found:
            if self._has_connected:
                self.dialect.close_cursors()
            self._forget_blocks()
            self._use.drop(inside_transaction=self.joined)
            connection.needs_rollback = self._needed_rollback
            connection.run_on_commit = []
            connection.run_commit_hooks_on_set_autocommit_on = False
            if not self.joined:
                connection.closed_in_transaction = False
            self._is_as_found, self._must_drop = True, False
        fork_guard.end_call(self)


def _began_by_us(connection: Any) -> bool:
    return any(each._is_in_block and not each.joined for each in attempts_on(connection))
