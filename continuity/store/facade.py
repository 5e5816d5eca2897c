import math
from dataclasses import dataclass

from continuity.holding.facade import Facade
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import Operation
from continuity.store.backend import StoreBackend
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import floor, outside_writes
from continuity.store.leases.fenced import BeginFenced, Fenced, FencedBlock
from continuity.types import Key


class ContinuityStore(Facade):
    """The store in a Django database. It holds no state, so threads may share one."""

    def __init__(self, using: str | None = None) -> None:
        super().__init__(StoreBackend(using))
        self._using = using

    def fenced(self, identity: Key, *, fencing_token: int | None = None) -> Fenced:
        """A transaction behind the fence check, for your own writes on the alias it yields."""

        def begin(block: FencedBlock) -> str:
            checked = validation.key(identity, "identity")
            token = validation.optional_token(fencing_token)
            alias = self._backend.run(BeginFenced(checked, token, block))
            outside_writes.note_fenced_block(alias)
            return alias

        return Fenced(begin)

    def raise_fencing_floor(self, n: int) -> None:
        """Make every token up to and including n stale."""
        last_stale = validation.number(n, "n", highest=validation.MAX_FLOOR)
        # It changes a row for each identity, which can take longer than CALL_TIMEOUT.
        StoreBackend(self._using, timeout=math.inf).run(RaiseFloor(last_stale))


@dataclass(frozen=True)
class RaiseFloor(Operation[None]):
    last_stale_token: int

    def authorise(self, access: Access) -> None:
        access.require_for_every_identity(Level.OPERATE)


@perform.register
def _raise_floor(asked: RaiseFloor, context: Context) -> None:
    floor.raise_past(context.database, asked.last_stale_token)
