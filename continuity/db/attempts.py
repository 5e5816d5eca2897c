"""One attempt at a call, from connecting to commit, which no exception can leave half done.

A signal handler can raise anywhere, also inside atomic()'s own exit. So an attempt ends its
transaction itself, and drops the connection unless it has certainly restored it. end() can be
called from any state, and any number of times.
"""

import math
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any, TypeVar

from django import db
from django.db.transaction import TransactionManagementError

from continuity.conf import config
from continuity.db import fork_guard
from continuity.db.call_connection import CallConnection
from continuity.db.dialects import dialect_of, for_its_node
from continuity.db.dialects.base import Dialect, Failure, Scope
from continuity.db.libraries import drivers
from continuity.db.libraries.django_pool import pool_of
from continuity.db.libraries.django_state import AtomicBlock, has_transaction
from continuity.db.outages import failure_of, has_ended_transaction
from continuity.errors import ContinuityError, Unavailable

T = TypeVar("T")

EXPLANATIONS = {
    Failure.COLLISION: "The call collided with another transaction.",
    Failure.LOCK_TIMEOUT: "A lock could not be taken in time.",
    Failure.UNAVAILABLE: "The database is not available.",
}


class Phase(Enum):
    """How far an attempt has got. A failed attempt stays in the phase in which it failed."""

    CONNECTING = auto()
    BEGINNING = auto()
    WORKING = auto()  # The operation runs, or the caller's code in fenced().
    FINISHING = auto()  # It ends a read or a savepoint, or has no transaction to end.
    COMMITTING = auto()  # It ends its own write. If the connection fails, the outcome is unknown.
    DONE = auto()


class Condition(Enum):
    """The condition of the attempt's connection. end() keeps only a clean connection."""

    CLEAN = auto()  # As the attempt found it.
    IN_USE = auto()
    BROKEN = auto()  # Also during a cleanup, so that an interrupt there has the connection dropped.


def attempts_on(connection: Any) -> list["CallAttempt"]:
    """The connection's attempts that have not ended, outermost first."""
    attempts: list[CallAttempt] = vars(connection).setdefault("_continuity_attempts", [])
    return attempts


def in_transaction(connection: Any) -> bool:
    """First ends interrupted attempts, whose transactions would be taken for the caller's."""
    attempts = attempts_on(connection)
    while attempts and attempts[-1].is_left_over:
        attempts[-1].end()
    return has_transaction(connection)


class CallAttempt:
    dialect: Dialect

    def __init__(self, connection: Any, timeout: float) -> None:
        self.joined = in_transaction(connection)
        self.stays_open: Callable[[], bool] = lambda: False
        """Whether the caller's own code is running inside the transaction, as in fenced()."""
        self._phase = Phase.CONNECTING
        self._condition = Condition.CLEAN
        self._connection = connection
        self._use = CallConnection(connection)
        self._block = AtomicBlock(connection)
        self._is_timed = timeout < math.inf and (not self.joined or _began_by_us(connection))
        self._timeout = timeout if timeout < math.inf else config().longest_attempt
        self._running = threading.Lock()
        self._older_error = sys.exception()
        self._probe_savepoint: str | None = None
        """Set if the host runs queries in the transaction. An abort destroys the savepoint."""
        self._must_confirm_primary = True

    @property
    def is_left_over(self) -> bool:
        return not self._running.locked() and not self.stays_open()

    @property
    def is_on_one_of_several_primaries(self) -> bool:
        return self._has_connected and self.dialect.has_several_primaries

    @property
    def may_be_repeated(self) -> bool:
        return self._phase not in (Phase.CONNECTING, Phase.DONE) and not (
            self.joined or self._use.has_timed_out
        )

    @property
    def _has_connected(self) -> bool:
        return self._phase is not Phase.CONNECTING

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
                # Once more, in case the first call was interrupted.
                self._end_unless_open()

    def begin_reading(self, at_one_moment: bool) -> None:
        self._connect()
        self._confirm_primary()
        self.dialect.confirm_primary_if_needed()
        self.dialect.begin_reading(at_one_moment and not self.joined, self._block.enter)
        self._phase = Phase.WORKING

    def begin_polling(self) -> None:
        """A poll commits nothing, so it notices a replaced primary by the loss of its standby."""
        self._connect()
        self._must_confirm_primary = False
        is_due = not self.joined and self.dialect.expects_standby and self._use.is_due_for_check()
        if is_due and self.dialect.has_lost_standby():
            self._use.leave_server_afterwards()
        self.dialect.begin_reading(False, self._block.enter)
        self._phase = Phase.WORKING

    def begin_autocommitting(self) -> None:
        self._connect()
        self._confirm_primary()
        self.dialect.confirm_primary_if_needed()
        # Each statement is a commit.
        drivers.forbid_cancel(self._connection.connection)
        self._phase = Phase.WORKING

    def begin_writing(self, scope: Scope, lock_wait: float = math.inf) -> None:
        self._connect()
        lock_wait = min(lock_wait, config().lock_timeout)
        self.dialect.begin(Scope.JOINED if self.joined else scope, self._block.enter, lock_wait)
        if scope is Scope.SHARED:
            self._probe_savepoint = self._connection.savepoint()
        self._phase = Phase.WORKING

    def stop_clock(self) -> None:
        """Suspends CALL_TIMEOUT while the caller's code runs, which may take any time."""
        self._use.stop_watching()

    def start_clock(self) -> None:
        if self._is_timed and not self._use.has_timed_out:
            self._use.watch_for(self._timeout)

    def commit(self, *, wrote: bool = True) -> None:
        is_own_write = wrote and self._block.is_open and not self.joined
        if is_own_write:
            self.dialect.confirm_begun()
        self._phase = Phase.COMMITTING if is_own_write else Phase.FINISHING
        hooks = []
        if self._block.is_open:
            self._confirm_not_aborted()
            self.dialect.before_commit()
            if self.joined:
                self._block.leave_savepoint(None)
            else:
                drivers.forbid_cancel(self._connection.connection)
                self.dialect.commit_with_deferred()
                hooks = self._block.commit()
                self._note_primary()
        self._phase = Phase.DONE
        self._restore()
        drivers.note_in_sync(self._connection.connection)
        if hooks:
            # The on_commit hooks run last, so that they find the connection as it is between calls.
            self._clean_up()
            self._block.run_hooks(hooks)

    def fail(self, error: BaseException) -> None:
        """Rolls back, and raises Unavailable if the error is an outage. It may be called again."""
        failure = failure_of(error, self._connection)
        if self._has_broken_connection(error, failure):
            self._condition = Condition.BROKEN
        # After the commit, an error comes from one of the host's on_commit hooks.
        if self._phase is Phase.DONE:
            return
        if self._condition is Condition.IN_USE:
            self._roll_back(error)
        if interrupt := drivers.interrupt_hidden_by(error):
            raise interrupt from None
        if failure is None:
            if isinstance(error, ContinuityError) and not isinstance(error, Unavailable):
                self._confirm_refusal()
            return
        may_have_committed = self._phase is Phase.COMMITTING and not self.dialect.missed_commit
        if may_have_committed and failure is Failure.COLLISION and not self._is_still_member():
            failure = Failure.UNAVAILABLE
        unknown = may_have_committed and failure is Failure.UNAVAILABLE
        raise Unavailable(self._explain(failure), outcome_unknown=unknown) from error

    def end(self) -> None:
        if self in (attempts := attempts_on(self._connection)):
            self._clean_up()
            self._use.give_back()
            with suppress(ValueError):  # A finaliser or a signal handler has ended it meanwhile.
                attempts.remove(self)

    def _end_unless_open(self) -> None:
        if not self.stays_open():
            self.end()

    def _connect(self) -> None:
        attempts_on(self._connection).append(self)
        fork_guard.begin_call(self, self._connection)
        self._condition = Condition.IN_USE
        if not self.joined:
            self._use.discard_if_unusable()
        was_open = self._connection.connection is not None
        if self._is_timed or not was_open:
            self._use.open(self._timeout)
        if not self._is_timed:
            self.stop_clock()
        self.dialect = dialect_of(self._connection)
        self._phase = Phase.BEGINNING
        if was_open:
            self._confirm_in_sync()
        self.dialect = for_its_node(self.dialect)
        self.dialect.catch_up()
        for outer in attempts_on(self._connection)[:-1]:
            if outer._has_connected:
                outer.dialect.flush()

    def _confirm_in_sync(self) -> None:
        if drivers.is_out_of_sync(self._connection.connection):
            self._condition = Condition.BROKEN
            raise db.InterfaceError("The connection is closed, or has an unread reply.")

    def _confirm_primary(self) -> None:
        if self.dialect.may_be_replaced:
            self.dialect.confirm_primary()
            self._note_primary()

    def _note_primary(self) -> None:
        # In the caller's transaction, only the caller's commit confirms the primary.
        if self.dialect.may_be_replaced and not self.joined:
            self._must_confirm_primary = False
            self._use.note_primary()

    def _confirm_not_aborted(self) -> None:
        """Otherwise Django would roll back silently, or MySQL commit writes without the fence."""
        cause = None
        try:
            if self._probe_savepoint:
                self._confirm_in_sync()
                self._connection.savepoint_commit(self._probe_savepoint)
            if self._block.is_innermost and not self._block.needs_rollback:
                return
        except db.Error as error:
            if failure_of(error, self._connection) is not None:
                raise
            cause = error
        raise TransactionManagementError(
            "An error that was caught inside fenced() aborted its transaction, so nothing was "
            "written. To go on after an error, wrap its statement in atomic()."
        ) from cause

    def _has_broken_connection(self, error: BaseException, failure: Failure | None) -> bool:
        is_midway = self._condition is Condition.IN_USE and self._phase is not Phase.WORKING
        return (
            self._use.has_timed_out
            or (is_midway and not isinstance(error, db.Error))
            or (not self.joined and (failure is Failure.UNAVAILABLE or not self._has_connected))
            or self._has_lost_callers_transaction(error)
            or drivers.interrupt_inside_driver(error, self._older_error)
        )

    def _has_lost_callers_transaction(self, error: BaseException) -> bool:
        """If so, drop the connection, or the caller could commit the rest of its writes alone."""
        return self.joined and has_ended_transaction(error, self._connection)

    def _roll_back(self, error: BaseException) -> None:
        self._condition = Condition.BROKEN
        if self._has_connected:
            self.dialect.remove_wrappers()
            self.dialect.close_cursors()
        if self._block.has_lost_connection and not self.joined:
            return
        try:
            if self._block.is_open and self.joined:
                self._block.leave_savepoint(error)
                # Django would go on to roll the caller's transaction back without an error.
                if self._block.needs_rollback and not isinstance(error, db.Error):
                    return
            elif self._block.is_open:
                self._block.roll_back()
        except db.Error:
            return
        self._restore()

    def _restore(self) -> None:
        """After the commit or the rollback, whose outcome a failure here must not change."""
        try:
            self._block.restore_autocommit()
            if self._has_connected:
                self.dialect.restore_settings()
        except db.Error as error:
            if not self.joined or self._has_lost_callers_transaction(error):
                self._condition = Condition.BROKEN
                return
        self._condition = Condition.CLEAN

    def _confirm_refusal(self) -> None:
        """A refused write has no commit to show that it was judged by the latest rows."""
        if self._has_connected and not self.joined and self._must_confirm_primary:
            before, self._condition = self._condition, Condition.BROKEN
            try:
                self._confirm_primary()
            except db.Error as error:
                raise Unavailable(self._explain(Failure.UNAVAILABLE)) from error
            self._condition = before

    def _is_still_member(self) -> bool:
        before, self._condition = self._condition, Condition.BROKEN
        with suppress(db.Error):
            if self.dialect.is_still_member():
                self._condition = before
                return True
        return False

    def _explain(self, failure: Failure) -> str:
        if not self._has_connected and pool_of(self._connection):
            return (
                "Django's pool gave no connection. It is too small, or the database is unreachable."
            )
        if self._use.has_timed_out:
            return f"The database gave no answer in {self._timeout:g} s (CALL_TIMEOUT)."
        if failure is Failure.COLLISION and self.joined and self._condition is Condition.BROKEN:
            return f"{EXPLANATIONS[failure]} All of yours was rolled back, so run that again."
        return EXPLANATIONS[failure]

    def _clean_up(self) -> None:
        self._use.stop_watching()
        drivers.allow_cancel(self._connection.connection)
        if self._has_connected:
            self.dialect.remove_wrappers()
        if self._condition is not Condition.CLEAN or self._use.must_leave_server:
            self._condition = Condition.BROKEN
            if self._has_connected:
                self.dialect.close_cursors()
            self._block.forget()
            self._use.drop(inside_transaction=self.joined)
            self._block.reset_after_drop(inside_transaction=self.joined)
            self._condition = Condition.CLEAN
        fork_guard.end_call(self)


def _began_by_us(connection: Any) -> bool:
    return any(each._block.is_open and not each.joined for each in attempts_on(connection))
