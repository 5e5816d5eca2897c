"""The operations of waiters and watchers."""

from dataclasses import dataclass
from typing import Annotated

from continuity.protocol import codec, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Holder, LockWaitMs, Rule, WaitMs
from continuity.protocol.operations import OnIdentity, Operation, Result
from continuity.protocol.routes import Effect, PrivateRoute
from continuity.waking.polls import PollRequest, PollResult


@dataclass(frozen=True)
class InLine(OnIdentity[Result]):
    level = Level.WRITE

    holder: Holder


@dataclass(frozen=True)
class JoinLine(InLine[int]):
    """Returns the waiter's ticket. For one that is in line already, it is a sign of life."""

    route = PrivateRoute("waiting/join/", Effect.IDEMPOTENT, keeps_leases=True)

    ticket: int | None = None
    """The one that it had, in case it has been passed over."""
    lock_wait_ms: LockWaitMs | None = None


@dataclass(frozen=True)
class LeaveLine(InLine[None]):
    route = PrivateRoute("waiting/leave/", Effect.IDEMPOTENT, keeps_leases=True)


@dataclass(frozen=True)
class RollCall(InLine[bool]):
    """Says that the waiter was alive at that fence. Returns whether it is still in line."""

    route = PrivateRoute("waiting/roll-call/", Effect.IDEMPOTENT, keeps_leases=True)
    is_poll = True

    fence: int
    first_ticket: int | None = None
    """If given, and the line still begins so, the silent waiters at its front are passed over."""
    first_beats: int | None = None


def _read_poll_request(value: object, field: str) -> PollRequest:
    given = codec.read(dict, value, field)
    return PollRequest(
        validation.by_identity(validation.number, given.get("tickets", {}), "tickets"),
        validation.by_identity(validation.optional_version, given.get("versions", {}), "versions"),
        validation.list_of(validation.message_key, given.get("endings", []), "endings"),
        validation.list_of(validation.prefix, given.get("work", []), "work"),
    )


@dataclass(frozen=True)
class Poll(Operation[PollResult]):
    """It names the identities that the caller may not read, and answers for the others."""

    route = PrivateRoute(
        "waiting/look/",
        Effect.READ_ONLY,
        keeps_leases=True,
        is_long_poll=True,
        # Each identity can come twice, and a version is about as long as a third.
        max_items=lambda limits: 3 * validation.MAX_LOOK_IDENTITIES,
    )
    is_poll = True

    wanted: Annotated[PollRequest, Rule(_read_poll_request)]
    wait_ms: WaitMs = 0
    """How long it may wait for news. It may also answer without any, and sooner."""

    def authorise(self, access: Access) -> None:
        if not (self.wanted.endings and access.prefixes(Level.SEND)):
            access.require_for_some_identity(Level.READ)
