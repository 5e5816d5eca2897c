"""The operations that pause and resume the turns under a prefix."""

from dataclasses import dataclass
from typing import Annotated

from continuity.errors import Forbidden
from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Prefix, between
from continuity.protocol.operations import Operation, Result
from continuity.protocol.routes import Effect, PublicRoute
from continuity.types import PauseInfo


@dataclass(frozen=True)
class OnPrefix(Operation[Result]):
    """The client retries none of these, because a late copy would undo a later call."""

    prefix: Prefix

    def authorise(self, access: Access) -> None:
        if not access.has(Level.WRITE, self.prefix):
            raise Forbidden(f"You have no write access to the whole prefix {self.prefix!r}.")


@dataclass(frozen=True)
class PausePrefix(OnPrefix[None]):
    """Begin no turn under the prefix until it is resumed, or for `duration_ms`."""

    route = PublicRoute("pause/", Effect.NOT_IDEMPOTENT, name="pause")

    duration_ms: Annotated[int, between(0, validation.MAX_DELAY_MS)] | None = None


@dataclass(frozen=True)
class ResumePrefix(OnPrefix[bool]):
    """Lift the pause of exactly that prefix."""

    route = PublicRoute("resume/", Effect.NOT_IDEMPOTENT, name="resume", reply_field="resumed")


@dataclass(frozen=True)
class ListPauses(Operation[list[PauseInfo]]):
    """List the pauses that cover any identity that the caller may read."""

    route = PublicRoute(
        "pauses/", Effect.READ_ONLY, method="GET", name="list_pauses", reply_field="pauses"
    )

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.READ)
