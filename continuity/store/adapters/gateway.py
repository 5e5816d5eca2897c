"""An adapter's reads and fenced writes. Each is one operation, as any other call is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from continuity.db.transactions import Transaction
from continuity.holding.lease import HeldLease
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import Result
from continuity.store import fences
from continuity.store.adapters.rows import IdentityRows, PrefixRows
from continuity.store.backend import StoreBackend
from continuity.store.context import Context, LocalOperation


class AdapterStore(StoreBackend):
    """A backend, so that holds can be taken on it, which also reaches an adapter's tables."""

    def on(self, alias: str) -> Self:
        return replace(self, using=alias)

    def read(self, identity: str, read: Callable[[IdentityRows], Result]) -> Result:
        """All statements see the same commits, so a deletion meanwhile cannot look like damage."""
        return self.run(_Read(identity, read))

    def search(self, prefix: str, search: Callable[[PrefixRows], Result]) -> Result:
        return self.run(_Search(prefix, search))

    def write(
        self,
        identity: str,
        change: Callable[[IdentityRows], None],
        lease: HeldLease | None,
        also_reading: str | None = None,
    ) -> None:
        """One transaction behind the fence check, with the lease's token or with none."""
        token = lease.fencing_token if lease else None
        write = partial(self.run, _Write(identity, token, change, also_reading))
        if lease:
            lease.write(write)
        else:
            write()


@dataclass(frozen=True)
class _Read(LocalOperation[Result]):
    identity: str
    read: Callable[[IdentityRows], Result]

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, [self.identity])

    def perform(self, context: Context) -> Result:
        return context.database.read(
            lambda txn: self.read(IdentityRows(txn, self.identity)), at_one_moment=True
        )


@dataclass(frozen=True)
class _Search(LocalOperation[Result]):
    prefix: str
    search: Callable[[PrefixRows], Result]

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, [self.prefix])

    def perform(self, context: Context) -> Result:
        return context.database.read(lambda txn: self.search(PrefixRows(txn, self.prefix)))


@dataclass(frozen=True)
class _Write(LocalOperation[None]):
    identity: str
    fencing_token: int | None
    change: Callable[[IdentityRows], None]
    also_reading: str | None
    """Another identity, which is locked so that it cannot change while it is read."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.identity])
        access.require(Level.READ, filter(None, [self.also_reading]))

    def perform(self, context: Context) -> None:
        def write(transaction: Transaction) -> None:
            if self.also_reading:
                fences.lock_or_create(transaction, {self.identity, self.also_reading})
            fences.admit(transaction, self.identity, self.fencing_token)
            self.change(IdentityRows(transaction, self.identity))

        context.write_behind_fence(write)
