"""The operations of waiters and watchers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from continuity.errors import TooLarge
from continuity.protocol import codec
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Holder, LockWaitMs, Rule, WaitMs
from continuity.protocol.operations import OnIdentity, Operation
from continuity.protocol.routes import Effect, PrivateRoute
from continuity.waking.subscriptions import PollResult, Subscription

# For each request.
MAX_SUBSCRIPTIONS = 1000


@dataclass(frozen=True)
class JoinQueue(OnIdentity[int]):
    """Returns the waiter's ticket. If the waiter is in the queue already, this renews its row."""

    route = PrivateRoute("waiting/join/", Effect.IDEMPOTENT, keeps_leases=True)
    level = Level.WRITE

    holder: Holder
    ticket: int | None = None
    """The ticket that the waiter had, in case its row has been deleted."""
    lock_wait_ms: LockWaitMs | None = None


@dataclass(frozen=True)
class LeaveQueue(OnIdentity[None]):
    route = PrivateRoute("waiting/leave/", Effect.IDEMPOTENT, keeps_leases=True)
    level = Level.WRITE

    holder: Holder


@dataclass(frozen=True)
class IsQueueStalled(OnIdentity[bool]):
    """Whether the lease has been free for so long that its waiters may be dead."""

    route = PrivateRoute("waiting/stalled/", Effect.READ_ONLY, keeps_leases=True)
    level = Level.WRITE
    is_poll = True


def _read_subscriptions(given: object, field: str) -> Sequence[Subscription]:
    if isinstance(given, list) and len(given) > MAX_SUBSCRIPTIONS:
        detail = f"A poll may have {MAX_SUBSCRIPTIONS} subscriptions, and this has more."
        raise TooLarge(detail, limit=MAX_SUBSCRIPTIONS)
    subscriptions: list[Subscription] = codec.read(list[Subscription], given, field)
    return subscriptions


@dataclass(frozen=True)
class Poll(Operation[PollResult]):
    """Reads the subscriptions' states, and renews the rows of the waiters among them if need be.

    A subscription that the caller may not read has the state FORBIDDEN.
    """

    route = PrivateRoute(
        "waiting/poll/",
        Effect.READ_ONLY,
        keeps_leases=True,
        is_long_poll=True,
        max_items=lambda limits: MAX_SUBSCRIPTIONS,
    )
    is_poll = True

    subscriptions: Annotated[Sequence[Subscription], Rule(_read_subscriptions)]
    wait_ms: WaitMs = 0
    """How long the poll may wait for a change. It may also answer sooner, without a change."""

    def authorise(self, access: Access) -> None:
        """Each kind of subscription has its own rule besides."""
        if not access.prefixes(Level.SEND):
            access.require_for_some_identity(Level.READ)
