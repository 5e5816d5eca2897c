"""For your own tests, on a store in this process. Never call these in production."""

from collections.abc import Callable
from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.holding.renewer import renewer_for
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.store.backend import StoreBackend
from continuity.store.context import Context, LocalOperation
from continuity.store.leases import fences
from continuity.store.messages import sending
from continuity.types import Key

__all__ = ["make_due", "take_over"]


def take_over(identity: Key, *, using: str | None = None) -> None:
    """Acts as if another worker had taken the identity. Its holder's `lost` is set at once."""
    backend, checked = StoreBackend(using).pinned(), validation.key(identity, "identity")
    backend.run(_TestWrite(checked, _raise_fence))
    renewer_for(backend.threads).lose(checked)


def make_due(identity: Key, *, using: str | None = None) -> None:
    """Makes the identity's timers and retries due now. They keep their order."""
    StoreBackend(using).run(_TestWrite(validation.key(identity, "identity"), sending.make_due))


@dataclass(frozen=True)
class _TestWrite(LocalOperation[None]):
    identity: str
    write: Callable[[Transaction, str], None]

    def authorise(self, access: Access) -> None:
        access.require(Level.OPERATE, [self.identity])

    def perform(self, context: Context) -> None:
        context.database.write(lambda transaction: self.write(transaction, self.identity))


def _raise_fence(transaction: Transaction, identity: str) -> None:
    fence = fences.lock(transaction, identity)
    fences.advance(transaction, fence, fence.fence + 1)
