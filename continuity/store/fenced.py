"""fenced(): a transaction that begins with the fence check, and in which the caller goes on."""

import threading
from collections.abc import Callable
from contextlib import ContextDecorator

from continuity.concurrency.blocks import Block, Blocks, Exit
from continuity.db.attempts import Attempt


class FencedBlock(Block):
    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self._attempt: Attempt | None = None
        self._is_open = True

    def keep_open(self, attempt: Attempt) -> None:
        self._attempt = attempt
        attempt.stays_open = lambda: self._is_open

    def leave(self, error: BaseException | None) -> None:
        def step(attempt: Attempt) -> None:
            self._is_open = False
            attempt.start_clock()
            if error is None:
                attempt.commit()
            else:
                attempt.fail(error)

        if self._attempt:
            self._attempt.run(step)

    def abandon(self) -> None:
        self._is_open = False
        # Another thread must not touch the connection. Its own thread's next call ends it.
        if self._attempt and self._thread == threading.get_ident():
            self._attempt.end()


class Fenced(Blocks[FencedBlock], ContextDecorator):
    def __init__(self, begin: Callable[[FencedBlock], str]) -> None:
        super().__init__()
        self._begin = begin

    def __enter__(self) -> str:
        block = FencedBlock()
        return self._enter(block, lambda: self._begin(block))

    @Exit
    def __exit__(self, block: FencedBlock, error: BaseException | None) -> None:
        block.leave(error)
