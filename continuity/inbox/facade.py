import math
from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from continuity.errors import TooLarge
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.options import checked_max_duration
from continuity.inbox import draining
from continuity.inbox.aio import AsyncMessageCalls
from continuity.inbox.calls import MessageCalls
from continuity.inbox.claimer import Claimer
from continuity.inbox.handlers import Handler
from continuity.inbox.turn import Turn
from continuity.inbox.worker import Worker
from continuity.protocol import validation
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import HandlerOptions
from continuity.types import Duration, Key

F = TypeVar("F", bound=Callable[[Turn], Any])


class Inbox(MessageCalls):
    """The messages in a store, and this process's handlers for them. Threads may share one."""

    def __init__(self, backend: Facade) -> None:
        super().__init__(backend_of(checked_facade(backend)))
        self.aio = AsyncMessageCalls(self._backend)
        self._handlers: dict[str, Handler] = {}
        self._workers: set[Worker] = set()
        self._is_told_to_stop = False

    def handler(
        self,
        prefix: str,
        *,
        attempts: int = 12,
        ttl: Duration | None = None,
        max_duration: Duration | None = None,
        limit: int | None = None,
        group_limit: int | None = None,
    ) -> Callable[[F], F]:
        """Decorates the function for the identities with that prefix. The longest prefix wins."""

        def register(function: F) -> F:
            if not callable(function):
                raise validation.invalid("handler", "must be a function that takes a turn")
            if options.prefix in self._handlers:
                raise validation.invalid("prefix", f"{options.prefix!r} has a handler already")
            if len(self._handlers) >= (most := validation.MAX_INBOX_BATCH):
                raise TooLarge(f"An inbox may have {most} handlers.", limit=most)
            self._handlers[options.prefix] = Handler(function, options, seconds)
            return function

        options = HandlerOptions(
            validation.prefix(prefix),
            validation.number(attempts, "attempts", 1, validation.MAX_ATTEMPTS),
            validation.optional_ttl_ms(ttl),
            None if limit is None else validation.number(limit, "limit", 1),
            None if group_limit is None else validation.number(group_limit, "group_limit", 1),
        )
        seconds = checked_max_duration(max_duration)
        return register

    def drain(self, identity: Key | None = None) -> int:
        """Runs the turns that are due, in this thread. Returns how many it ran."""
        only = None if identity is None else validation.key(identity, "identity")
        claimer = Claimer(self._backend.pinned(), self._handlers, only, draining.LISTEN_AFTER)
        with closing(claimer):
            return draining.drain(claimer)

    def run(self, *, concurrency: int = 8, grace: Duration = 25) -> None:
        """Runs turns until stop(), or in the main thread until SIGTERM or Ctrl-C."""
        backend = self._backend.pinned()
        slots = validation.number(concurrency, "concurrency", lowest=1)
        seconds = validation.seconds(grace, "grace", 0, math.inf)
        if backend.joins_a_transaction():
            raise RuntimeError("run() cannot work inside a transaction. In a test, use drain().")
        worker = Worker(backend, claimer := Claimer(backend, self._handlers), slots, seconds)
        try:
            self._workers.add(worker)
            if not self._is_told_to_stop:
                worker.run()
        finally:
            claimer.close()
            self._workers.discard(worker)
            self._is_told_to_stop &= bool(self._workers)

    def stop(self) -> None:
        """Ends run(), or the next run() if none has begun yet. Returns without waiting."""
        self._is_told_to_stop = True
        for worker in self._workers.copy():
            worker.stop()
