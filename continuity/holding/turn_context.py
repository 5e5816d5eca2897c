"""A turn lends its hold to the adapters that run inside it."""

from contextlib import AbstractContextManager
from contextvars import ContextVar

from continuity.concurrency.context import bound
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions
from continuity.protocol.backend import Backend

_lent: ContextVar[tuple[tuple[HeldLease, Agent], ...]] = ContextVar("continuity_lent", default=())


def lending(lease: HeldLease, agent: Agent) -> AbstractContextManager[None]:
    return bound(_lent, (*_lent.get(), (lease, agent)))


def lent_leases() -> list[HeldLease]:
    return [lease for lease, _ in _lent.get()]


def lent(backend: Backend, identity: str) -> tuple[HeldLease, Agent] | None:
    for lease, agent in reversed(_lent.get()):
        # Two backends share their threads only if they use the same database or client.
        if lease.identity == identity and lease.backend.threads is backend.threads:
            return lease, agent
    return None


def block_for_adapter(backend: Backend, options: HoldOptions) -> HoldBlock:
    if of_turn := lent(backend, options.identity):
        return _BorrowedBlock(backend, options, *of_turn)
    return HoldBlock(backend, options)


class _BorrowedBlock(HoldBlock):
    """An adapter's hold inside a turn. It uses the turn's lease, and never releases it."""

    def __init__(
        self, backend: Backend, options: HoldOptions, lease: HeldLease, agent: Agent
    ) -> None:
        super().__init__(backend, options)
        self._borrowed, self._agent = lease, agent

    @property
    def lease(self) -> HeldLease:
        return self._borrowed

    def enter(self) -> Agent:
        return self._agent

    async def aenter(self) -> Agent:
        return self._agent
