"""fenced(): a transaction that begins with the fence check, and then runs the caller's block."""

import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from dataclasses import dataclass

from continuity.concurrency.blocks import Block, Blocks, Exit
from continuity.db.attempts import CallAttempt
from continuity.protocol.access import Level
from continuity.protocol.operations import OnIdentity
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import fences, refusals


class FencedBlock(Block):
    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self._attempt: CallAttempt | None = None
        self._is_open = True

    def keep_open(self, attempt: CallAttempt) -> None:
        self._attempt = attempt
        attempt.stays_open = lambda: self._is_open

    def leave(self, error: BaseException | None) -> None:
        def step(attempt: CallAttempt) -> None:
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
        # Only the connection's own thread may end the attempt. Otherwise its next call does.
        if self._attempt and self._thread == threading.get_ident():
            self._attempt.end()


@dataclass(frozen=True)
class BeginFenced(OnIdentity[str]):
    """Leaves its transaction open for the block, and returns the database's alias."""

    level = Level.WRITE

    fencing_token: int | None
    block: FencedBlock


@perform.register
def _begin_fenced(asked: BeginFenced, context: Context) -> str:
    with refusals.noted(database := context.database):
        database.begin_with(
            lambda txn: fences.admit(txn, asked.identity, asked.fencing_token),
            asked.block.keep_open,
        )
    return context.alias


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
