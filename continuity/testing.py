"""For your own tests, on a store in this process. Never call these in production."""

from collections.abc import Callable
from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.holding.renewer import renewer_for
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import OnIdentity, Operation
from continuity.store.backend import StoreBackend
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import fences
from continuity.store.messages import time_travel
from continuity.types import Duration, Key

__all__ = ["advance", "make_due", "take_over"]


def take_over(identity: Key, *, using: str | None = None) -> None:
    """Acts as if another worker had taken the identity. Its holder's `lost` is set at once."""
    backend, checked = StoreBackend(using).pinned(), validation.key(identity, "identity")
    backend.run(_TestWrite(checked, _raise_fence))
    renewer_for(backend.threads).lose(checked)


def make_due(identity: Key, *, using: str | None = None) -> None:
    """Makes the identity's timers and retries due now. They keep their order."""
    StoreBackend(using).run(_TestWrite(validation.key(identity, "identity"), time_travel.make_due))


def advance(duration: Duration, *, using: str | None = None) -> None:
    """Acts as if that long had passed, for all timers, retries, pauses and schedules."""
    StoreBackend(using).run(_Advance(validation.delay_ms(duration, "duration")))


@dataclass(frozen=True)
class _Advance(Operation[None]):
    duration_ms: int

    def authorise(self, access: Access) -> None:
        access.require_for_every_identity(Level.OPERATE)


@perform.register
def _advance(asked: _Advance, context: Context) -> None:
    context.database.write(lambda transaction: time_travel.advance(transaction, asked.duration_ms))


@dataclass(frozen=True)
class _TestWrite(OnIdentity[None]):
    level = Level.OPERATE

    write: Callable[[Transaction, str], None]


@perform.register
def _test_write(asked: _TestWrite, context: Context) -> None:
    context.database.write(lambda transaction: asked.write(transaction, asked.identity))


def _raise_fence(transaction: Transaction, identity: str) -> None:
    fence = fences.lock(transaction, identity)
    fences.advance(transaction, fence, fence.fence + 1)
