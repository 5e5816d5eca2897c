"""Runs a blocking call in a backend's own threads, for a sync or an async caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from continuity.concurrency import awaiting
from continuity.concurrency.latch import Latch
from continuity.contrib.langgraph.batching import MAX_WAIT, WaitingTask
from continuity.protocol.backend import Backend

T = TypeVar("T")


@dataclass(frozen=True)
class PooledCall(Generic[T]):
    backend: Backend
    call: Callable[[], T]
    writes_to: str | None = None

    def run(self) -> T:
        return self.backend.threads.calls.submit(self._checked(), self._lane).result()

    async def arun(self) -> T:
        return await awaiting.run(self.backend.threads.calls, self._checked(), self._lane)

    @property
    def _lane(self) -> object:
        """A thread's writes queue here, instead of filling the pool while they wait for a lock."""
        return self.writes_to and (PooledCall, self.writes_to)

    def _checked(self) -> Callable[[], T]:
        def checked() -> T:
            if check:
                check()
            return self.call()

        check = self.backend.check_for_outside_writes(self.writes_to) if self.writes_to else None
        return checked


@dataclass(frozen=True)
class PutWritesCall:
    """A put_writes(). The caller waits for the checkpoint, so that no pooled thread is blocked."""

    begin: Callable[[Latch], PooledCall[WaitingTask | None]]
    stop_waiting: Callable[[WaitingTask], PooledCall[None]]

    def run(self) -> None:
        has_left = Latch()
        try:
            if (waiting := self.begin(has_left).run()) and not waiting.stored.wait(MAX_WAIT):
                self.stop_waiting(waiting).run()
        finally:
            has_left.set()

    async def arun(self) -> None:
        has_left = Latch()
        try:
            if waiting := await self.begin(has_left).arun():
                await awaiting.wait_for_latch(waiting.stored, MAX_WAIT)
                if not waiting.stored.is_set:
                    await self.stop_waiting(waiting).arun()
        finally:
            has_left.set()
