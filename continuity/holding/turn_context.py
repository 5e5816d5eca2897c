"""A turn lends its hold to the adapters that run inside it."""

from contextlib import AbstractContextManager
from contextvars import ContextVar

from continuity.concurrency.context import bound
from continuity.holding.agent import Agent
from continuity.holding.lease import HeldLease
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
