"""The operations on the record of a message's attempts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from continuity.protocol import codec, validation
from continuity.protocol.access import Access
from continuity.protocol.arguments import Identity, MessageId, Rule, StepPosition, between
from continuity.protocol.claims import inbox_batch
from continuity.protocol.messages import GetMessage
from continuity.protocol.operations import READ_ERRORS, Operation
from continuity.protocol.routes import Effect, PrivateRoute, PublicRoute
from continuity.protocol.turns import InTurn
from continuity.types import Attempt


@dataclass(frozen=True)
class ListAttempts(Operation[list[Attempt]]):
    """List a message's attempts, oldest first: the first one, and the last 50."""

    route = PublicRoute(
        "inbox/{identity}/{message_id}/attempts/",
        Effect.READ_ONLY,
        method="GET",
        name="list_attempts",
        reply_field="attempts",
        refusals=READ_ERRORS,
    )

    identity: Identity
    message_id: MessageId

    def authorise(self, access: Access) -> None:
        """No one level decides, because either `read` or `send` may do."""
        GetMessage(self.identity, self.message_id).authorise(access)


@dataclass(frozen=True)
class StepNote:
    position: StepPosition
    ago_ms: Annotated[int, between(0, validation.MAX_DELAY_MS)]
    """How long ago the step ended. The store counts back from its own clock."""
    skipped: Annotated[str, Rule(validation.step)] | None = None
    """The full name of a skipped step. None for a step that began, and ended without a result."""


@dataclass(frozen=True)
class NoteSteps(InTurn[None]):
    """Stores the times of steps that raised or were skipped. Does nothing if the turn is over."""

    route = PrivateRoute(
        "turns/{identity}/{message_id}/note-steps/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=inbox_batch,
    )

    notes: Annotated[Sequence[StepNote], codec.list_of(StepNote)]
