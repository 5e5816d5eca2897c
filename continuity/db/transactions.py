"""Runs the store's operations: in one transaction, with bounded waits and safe retries."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Self, TypeVar

from django import db
from django.apps import apps
from django.db import connections
from django.db.models import Model, QuerySet
from django.utils.functional import cached_property

from continuity.conf import config
from continuity.db.attempts import CallAttempt, in_transaction
from continuity.db.connections import close_with_this_thread
from continuity.db.dialects import family_of
from continuity.db.dialects.base import Dialect, Failure, Scope
from continuity.db.instants import from_epoch_ms
from continuity.db.libraries import django_state
from continuity.db.libraries.django_pool import pool_of
from continuity.db.locked_fences import LockedFences
from continuity.db.outages import failure_of
from continuity.db.row_counts import expect_rows as expect_rows
from continuity.db.rows import rows_of
from continuity.db.rows.plain import Rows
from continuity.errors import Unavailable
from continuity.protocol.validation import MAX_TEXT

M = TypeVar("M", bound=Model)
T = TypeVar("T")

# Below the limit of PostgreSQL's server-side binding, which Django 5.2 does not report.
MOST_PARAMETERS = 32_000
OTHER_PARAMETERS = 16
LONGEST_BACKOFF = 0.02


@dataclass(frozen=True)
class Actor:
    """Who events name. Without a name, they name the holder whose token was presented."""

    name: str = ""
    is_operator: bool = False
    confirmation: str = ""
    """The random id of the admin's page on which an operator has confirmed the action."""

    @classmethod
    def of_user(cls, user: Any, *, is_operator: bool = False) -> Self:
        # A user that an authentication class makes up need not be a model.
        name = user.get_username() if hasattr(user, "get_username") else user
        return cls(str(name)[:MAX_TEXT], is_operator)


class Transaction:
    """An operation's access to the database. A read gets one too, without the atomic block."""

    def __init__(self, dialect: Dialect, scope: Scope, actor: Actor) -> None:
        self.dialect = dialect
        self.actor = actor
        self.is_read_committed = scope is Scope.OURS
        """Otherwise the host has chosen the isolation level."""
        self.notes: dict[type, Any] = {}
        """Extra values that earlier statements selected to save a query, keyed by their type."""
        self.locked_fences = LockedFences(dialect)
        self._scope = scope

    def run(self, operation: Callable[["Transaction"], T]) -> T:
        """Runs a write. On Galera, it then rewrites the fences that were only locked."""
        if not self.dialect.has_several_primaries:
            return operation(self)
        has_written = self.dialect.watch_for_writes()
        result = operation(self)
        # In fenced() or a joined transaction, the caller may still write.
        if has_written() or self._scope is not Scope.OURS:
            for chunk in self.chunks(self.locked_fences.unwritten()):
                self.dialect.rewrite(apps.get_model("continuity", "Fence"), "acquisitions", chunk)
        return result

    # Not functools.cached_property: in Python 3.11, a query that hangs would block every thread.
    @cached_property
    def now(self) -> datetime:
        """The database's clock, read on first use. That must come after the fence is locked."""
        return from_epoch_ms(self.dialect.now_ms())

    def note_time(self, now: datetime) -> None:
        """Sets `now` without a query, if a statement after the lock has read the clock anyway."""
        vars(self).setdefault("now", now)

    def forget_time(self) -> None:
        """Call this after using `now` before the lock, so that the clock is read again."""
        vars(self).pop("now", None)

    def rows(self, model: type[M]) -> QuerySet[M]:
        return model._default_manager.db_manager(self.dialect.connection.alias).all()

    def latest(self, model: type[M]) -> QuerySet[M]:
        """Rows that a write depends on. At repeatable read, only a locking read is up to date."""
        rows = self.rows(model)
        return rows if self._scope is Scope.OURS else rows.select_for_update()

    def compiled(self, model: type[Model]) -> Rows:
        """Like latest(), but quicker to build, for the statements of every save and load."""
        dialect = self.dialect
        return rows_of(model, dialect.connection, self._scope is not Scope.OURS, dialect)

    def delete(self, model: type[Model], **lookups: Any) -> int:
        """Finds the rows first, so that it never waits for another identity's locks."""
        keys = list(self.latest(model).filter(**lookups).values_list("pk", flat=True))
        for sql, some in self._deletions(model, keys):
            self.dialect.defer(sql, some, rows=len(some))
        return len(keys)

    def delete_by_key(self, model: type[Model], keys: Sequence[object]) -> int:
        return sum(self.dialect.change(*each) for each in self._deletions(model, keys))

    def discard(self, model: type[Model], keys: Sequence[object]) -> None:
        """As delete_by_key(), for a caller that does not need the count. It may be deferred."""
        for each in self._deletions(model, keys):
            self.dialect.defer(*each)

    def giving_up_after(self, seconds: float, lock: Callable[[], T]) -> T | None:
        """Returns None if `lock` waits that long. The transaction stays usable either way."""
        connection = self.dialect.connection
        savepoint = self.dialect.savepoint()
        try:
            with self.dialect.queueing(seconds):
                result = lock()
                self.dialect.flush()
                return result
        except db.Error as error:
            if failure_of(error, connection) is not Failure.LOCK_TIMEOUT:
                raise
            timeout = error
        connection.set_rollback(False)
        try:
            connection.savepoint_rollback(savepoint)
        except db.Error as error:
            if failure_of(error, connection) is not None:
                raise
            # There is no savepoint, because a deferred statement in front of it timed out.
            raise timeout from timeout.__cause__
        return None

    def chunks(self, keys: Sequence[T]) -> Iterator[Sequence[T]]:
        limit = self.dialect.connection.features.max_query_params or MOST_PARAMETERS
        size = min(limit, MOST_PARAMETERS) - OTHER_PARAMETERS
        return (keys[start : start + size] for start in range(0, len(keys), size))

    def _deletions(
        self, model: type[Model], keys: Sequence[object]
    ) -> Iterator[tuple[str, Sequence[object]]]:
        for chunk in self.chunks(keys):
            yield from self.dialect.deletions(model, list(chunk))


class _Divide(Exception):
    pass


class Database:
    """This thread's connection, for running operations on."""

    def __init__(
        self, alias: str, actor: Actor | None = None, timeout: float | None = None
    ) -> None:
        """`timeout` replaces CALL_TIMEOUT. If it is infinite, only connecting is still timed."""
        self.alias = alias
        self.actor = actor or Actor()
        self._timeout = timeout or config().longest_attempt
        self.has_several_primaries = False
        """As the last operation found. False before the first."""
        self._connection = connections[alias]
        close_with_this_thread(self._connection)

    @property
    def joined(self) -> bool:
        """Whether a write would join a transaction that is open already."""
        return in_transaction(self._connection)

    @property
    def tries_lock_first(self) -> bool:
        return family_of(self._connection).tries_lock_first

    def read(self, operation: Callable[[Transaction], T], *, at_one_moment: bool = False) -> T:
        return self._read(operation, lambda attempt: attempt.begin_reading(at_one_moment))

    def poll(self, operation: Callable[[Transaction], T]) -> T:
        """A read whose answer is only a hint, so it may come from a primary that was replaced."""
        return self._read(operation, CallAttempt.begin_polling)

    def write(self, operation: Callable[[Transaction], T], *, lock_wait: float = math.inf) -> T:
        """`lock_wait` shortens the wait for SQLite's one lock."""
        return self._retrying(partial(self._write, operation, lock_wait))

    def write_divisible(
        self, operation: Callable[[Transaction, Sequence[str]], dict[str, T]], keys: Sequence[str]
    ) -> dict[str, T]:
        """One transaction. After a conflict with another primary, one for each half of the keys.

        With many keys, a retry of the whole batch would conflict again.
        """
        step = partial(self._write, lambda transaction: operation(transaction, keys), math.inf)
        try:
            return self._retrying(step, may_divide=len(keys) > 1)
        except _Divide:
            middle = len(keys) // 2
        first = self.write_divisible(operation, keys[:middle])
        try:
            return first | self.write_divisible(operation, keys[middle:])
        except Unavailable as error:
            raise Unavailable(error.detail, outcome_unknown=True) from error.__cause__

    def write_one_by_one(self, operation: Callable[[Transaction], T], *, lock_wait: float) -> T:
        """Each statement commits by itself, so a process that freezes keeps no row locked.

        The operation must be safe to retry from any point. SQLite gets a transaction anyway,
        because that is how its writers queue.
        """

        def step(attempt: CallAttempt) -> T:
            attempt.begin_autocommitting()
            result = operation(Transaction(attempt.dialect, Scope.OURS, self.actor))
            attempt.commit()
            return result

        if self.joined or family_of(self._connection).is_embedded:
            return self.write(operation, lock_wait=lock_wait)
        return self._retrying(step)

    def write_with_fast_path(
        self, fast_path: Callable[[Transaction], bool], in_full: Callable[[Transaction], None]
    ) -> None:
        """`fast_path` is one statement that commits by itself. If it returns False, `in_full` runs.

        Both must be idempotent.
        """
        unanswered = 0

        def counted(transaction: Transaction) -> bool:
            nonlocal unanswered
            unanswered += 1
            was_enough = fast_path(transaction)
            unanswered -= 1
            return was_enough

        try:
            if self.joined or not self.write_one_by_one(counted, lock_wait=math.inf):
                self.write(in_full)
        except Unavailable as error:
            error.outcome_unknown |= bool(unanswered)
            raise

    def begin_with(
        self, operation: Callable[[Transaction], object], keep_open: Callable[[CallAttempt], None]
    ) -> None:
        """Runs the operation, and leaves its transaction for keep_open() to take over."""

        def step(attempt: CallAttempt) -> None:
            attempt.begin_writing(Scope.SHARED)
            Transaction(attempt.dialect, Scope.SHARED, self.actor).run(operation)
            attempt.stop_clock()
            keep_open(attempt)

        self._retrying(step)

    @property
    def in_test_case(self) -> bool:
        return django_state.is_in_test_case(self._connection)

    def open_transaction(self) -> Callable[[], bool] | None:
        """If a write would join a transaction, a function that tells whether that is still open."""
        return django_state.track_transaction(self._connection) if self.joined else None

    def refuse_to_join(self) -> None:
        """Raises inside a transaction. Like atomic(durable=True), it ignores a TestCase's own."""
        if self.joined and not django_state.is_directly_in_test_case(self._connection):
            raise RuntimeError(
                "A lease cannot be acquired inside a transaction, because a rollback would hand "
                "its token out twice. Acquire outside atomic(); under ATOMIC_REQUESTS, decorate "
                "the view with django.db.transaction.non_atomic_requests."
            )

    def _read(
        self, operation: Callable[[Transaction], T], begin: Callable[[CallAttempt], None]
    ) -> T:
        def step(attempt: CallAttempt) -> T:
            begin(attempt)
            result = operation(Transaction(attempt.dialect, Scope.OURS, self.actor))
            attempt.commit(wrote=False)
            return result

        return self._retrying(step)

    def _write(
        self, operation: Callable[[Transaction], T], lock_wait: float, attempt: CallAttempt
    ) -> T:
        attempt.begin_writing(Scope.OURS, lock_wait)
        scope = Scope.JOINED if attempt.joined else Scope.OURS
        result = Transaction(attempt.dialect, scope, self.actor).run(operation)
        attempt.commit()
        return result

    def _retrying(self, step: Callable[[CallAttempt], T], may_divide: bool = False) -> T:
        """Retries only what certainly did not commit, and never a part of the caller's work."""
        connection = self._connection
        # Counted from the first collision, which on a node that lags comes after a long wait.
        give_up_at, retry_for = math.inf, config().lock_timeout
        # After a restart of the server, every connection that was kept open is dead.
        pool = pool_of(connection)
        may_be_dead = pool.max_size if pool else int(connection.connection is not None)
        while True:
            attempt = CallAttempt(connection, self._timeout)
            try:
                return attempt.run(step)
            except Unavailable as error:
                if not attempt.may_be_repeated or error.outcome_unknown:
                    raise
                failure = failure_of(error.__cause__, connection)
                if failure is Failure.UNAVAILABLE and may_be_dead:
                    may_be_dead -= 1
                elif failure is not Failure.COLLISION:
                    raise
                elif may_divide and attempt.is_on_one_of_several_primaries:
                    raise _Divide from None
                elif time.monotonic() < (
                    give_up_at := min(give_up_at, time.monotonic() + retry_for)
                ):
                    time.sleep(random.uniform(0, LONGEST_BACKOFF))
                else:
                    raise
            finally:
                self.has_several_primaries = attempt.is_on_one_of_several_primaries
