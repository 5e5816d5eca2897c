"""Runs the store's operations: in one transaction, with bounded waits and safe retries."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Self, TypeVar

from django import db
from django.db import connections
from django.db.models import Model, QuerySet
from django.db.transaction import TransactionManagementError, atomic

from continuity.conf import config
from continuity.dialects import Dialect, Failure, Scope, classify, dialect_of
from continuity.errors import Unavailable
from continuity.fields import from_epoch_ms
from continuity.store.compiled import CompiledRows
from continuity.store.forking import between_forks
from continuity.store.threads import close_with_this_thread
from continuity.validation import MAX_TEXT

M = TypeVar("M", bound=Model)
T = TypeVar("T")

# Below the limit of PostgreSQL's server-side binding, which Django 5.2 does not report.
MOST_PARAMETERS = 32_000
OTHER_PARAMETERS = 16
LONGEST_BACKOFF = 0.02

EXPLANATIONS = {
    Failure.COLLISION: "The call collided with another transaction.",
    Failure.LOCK_TIMEOUT: "A lock could not be taken in time.",
    Failure.AWAY: "The database is not available.",
}


@dataclass(frozen=True)
class Actor:
    """Who events name. Without a name, they name the holder whose token was presented."""

    name: str = ""
    is_operator: bool = False

    @classmethod
    def of_user(cls, user: Any, *, is_operator: bool = False) -> Self:
        # A user that an authentication class makes up need not be a model.
        name = user.get_username() if hasattr(user, "get_username") else user
        return cls(str(name)[:MAX_TEXT], is_operator)


class Transaction:
    """What an operation works with. A read gets one too, without the atomic block."""

    def __init__(self, dialect: Dialect, scope: Scope, actor: Actor) -> None:
        self.dialect = dialect
        self.actor = actor
        self._scope = scope

    @cached_property
    def now(self) -> datetime:
        """Read on first use, which must come after the fence is locked."""
        return from_epoch_ms(self.dialect.now_ms())

    def rows(self, model: type[M]) -> QuerySet[M]:
        return model._default_manager.db_manager(self.dialect.connection.alias).all()

    def latest(self, model: type[M]) -> QuerySet[M]:
        """Rows to decide a write by. At repeatable read, only a locking read is up to date."""
        rows = self.rows(model)
        return rows if self._scope is Scope.OURS else rows.select_for_update()

    def compiled(self, model: type[Model]) -> CompiledRows:
        """As latest(), for the statements of every save and load."""
        return CompiledRows(model, self.dialect.connection, self._scope is not Scope.OURS)

    def delete(self, model: type[Model], **lookups: Any) -> int:
        """Finds the rows first, so that it never waits for another identity's."""
        keys = list(self.latest(model).filter(**lookups).values_list("pk", flat=True))
        expect_rows(self.delete_by_key(model, keys), len(keys))
        return len(keys)

    def delete_by_key(self, model: type[Model], keys: Sequence[object]) -> int:
        return sum(self.dialect.delete_by_key(model, chunk) for chunk in self.chunks(keys))

    @contextmanager
    def giving_up_after(self, seconds: float) -> Iterator[None]:
        """Abandons the block, but not the transaction, if it waits that long for a lock."""
        connection = self.dialect.connection
        try:
            with atomic(connection.alias), self.dialect.queueing(seconds):
                yield
        except db.Error as error:
            if classify(connection, error) is not Failure.LOCK_TIMEOUT:
                raise

    def chunks(self, keys: Sequence[T]) -> Iterator[Sequence[T]]:
        limit = self.dialect.connection.features.max_query_params or MOST_PARAMETERS
        size = min(limit, MOST_PARAMETERS) - OTHER_PARAMETERS
        return (keys[start : start + size] for start in range(0, len(keys), size))


def expect_rows(changed: int, expected: int = 1) -> None:
    """A conditional update that misses under the fence lock means that something went around it."""
    if changed != expected:
        raise Unavailable("A row changed while its fence was locked, so nothing was written.")


@dataclass
class _Progress:
    committing: bool = False
    committed: bool = False


class Database:
    """One call's use of this thread's connection."""

    def __init__(self, alias: str, actor: Actor | None = None) -> None:
        self.alias = alias
        self.actor = actor or Actor()
        self._connection = connections[alias]
        close_with_this_thread(self._connection)
        self.joined = self._connection.in_atomic_block or self._autocommit_is_off()

    def read(self, operation: Callable[[Transaction], T], *, at_one_moment: bool = False) -> T:
        def attempt() -> T:
            with self._attempt():
                dialect = dialect_of(self._connection)
                frozen = at_one_moment and not self.joined
                with dialect.reading(), dialect.at_one_moment() if frozen else nullcontext():
                    return operation(Transaction(dialect, Scope.OURS, self.actor))

        return self._retrying(attempt)

    def write(self, operation: Callable[[Transaction], T]) -> T:
        def attempt() -> T:
            with self._transaction(Scope.OURS) as transaction:
                return operation(transaction)

        return self._retrying(attempt)

    def begin_with(self, operation: Callable[[Transaction], object]) -> ExitStack:
        """Runs the operation and leaves its transaction open until the stack is closed."""

        def attempt() -> ExitStack:
            with ExitStack() as stack:
                operation(stack.enter_context(self._transaction(Scope.SHARED)))
                return stack.pop_all()

        return self._retrying(attempt)

    @property
    def in_test_case(self) -> bool:
        return any(
            getattr(each, "_from_testcase", False) for each in self._connection.atomic_blocks
        )

    def refuse_to_join(self) -> None:
        """Judges nesting as atomic(durable=True) does, which overlooks a TestCase's own block."""
        blocks = self._connection.atomic_blocks
        if self.joined and not (blocks and getattr(blocks[-1], "_from_testcase", False)):
            raise RuntimeError(
                "A lease cannot be acquired inside a transaction, because a rollback would hand "
                "its token out twice. Acquire outside atomic(); under ATOMIC_REQUESTS, decorate "
                "the view with django.db.transaction.non_atomic_requests."
            )

    def _autocommit_is_off(self) -> bool:
        if self._connection.connection is None:
            return not self._connection.settings_dict["AUTOCOMMIT"]
        return not self._connection.autocommit

    @contextmanager
    def _transaction(self, wanted: Scope) -> Iterator[Transaction]:
        scope = Scope.JOINED if self.joined else wanted
        with self._attempt() as progress:
            dialect = dialect_of(self._connection)
            with dialect.transaction(scope):
                if scope is Scope.SHARED:
                    self._connection.on_commit(lambda: setattr(progress, "committed", True))
                witness = self._connection.savepoint() if wanted is Scope.SHARED else None
                yield Transaction(dialect, scope, self.actor)
                progress.committing = not self.joined
                if witness:
                    self._confirm_not_aborted(witness)

    def _confirm_not_aborted(self, savepoint: str) -> None:
        """Django would roll back without a word, or on MySQL commit what came after the fence."""
        try:
            self._connection.savepoint_commit(savepoint)
        except db.Error as error:
            if classify(self._connection, error) is not None:
                raise
            raise TransactionManagementError(
                "An error that was caught inside fenced() aborted its transaction, so nothing was "
                "written. To go on after an error, wrap its statement in atomic()."
            ) from error

    @contextmanager
    def _attempt(self) -> Iterator[_Progress]:
        progress = _Progress()
        try:
            with between_forks(self._connection):
                yield progress
        except db.Error as error:
            # After the commit, an error comes from one of the host's on_commit hooks.
            if progress.committed or (failure := classify(self._connection, error)) is None:
                raise
            if failure is Failure.AWAY and not self.joined:
                with suppress(db.Error):
                    self._connection.close()
            unknown = failure is Failure.AWAY and progress.committing
            raise Unavailable(EXPLANATIONS[failure], outcome_unknown=unknown) from error

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """Repeats only what certainly did not commit, and never a part of the caller's work."""
        give_up_at = time.monotonic() + config().lock_timeout
        may_be_dead = self._connection.connection is not None
        while True:
            try:
                return attempt()
            except Unavailable as error:
                failure = classify(self._connection, error.__cause__)
                if self.joined or error.outcome_unknown:
                    raise
                if failure is Failure.AWAY and may_be_dead:
                    may_be_dead = False
                elif failure is Failure.COLLISION and time.monotonic() < give_up_at:
                    time.sleep(random.uniform(0, LONGEST_BACKOFF))
                else:
                    raise
