"""The operations on the record of a message's attempts."""

from dataclasses import dataclass

from continuity.protocol.access import Access
from continuity.protocol.messages import BySender, GetMessage
from continuity.protocol.operations import READ_ERRORS
from continuity.protocol.routes import Effect, PublicRoute
from continuity.types import Attempt


@dataclass(frozen=True)
class ListAttempts(BySender[list[Attempt]]):
    """List a message's attempts, oldest first: the first one, and the last 50."""

    route = PublicRoute(
        "inbox/{identity}/{message_id}/attempts/",
        Effect.READ_ONLY,
        method="GET",
        name="list_attempts",
        reply_field="results",
        refusals=READ_ERRORS,
    )

    def authorise(self, access: Access) -> None:
        GetMessage(self.identity, self.message_id).authorise(access)
