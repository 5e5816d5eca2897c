"""For your own tests, on a store in this process. Never call these in production."""

from collections.abc import Callable
from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.holding.renewer import renewer_for
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.protocol.operations import OnIdentity
from continuity.store.backend import StoreBackend
from continuity.store.context import Context
from continuity.store.dispatch import perform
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
class _TestWrite(OnIdentity[None]):
    level = Level.OPERATE

    write: Callable[[Transaction, str], None]


@perform.register
def _test_write(asked: _TestWrite, context: Context) -> None:
    context.database.write(lambda transaction: asked.write(transaction, asked.identity))


def _raise_fence(transaction: Transaction, identity: str) -> None:
    fence = fences.lock(transaction, identity)
    fences.advance(transaction, fence, fence.fence + 1)
