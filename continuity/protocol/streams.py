"""The operations that write and read the streams of turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from continuity.protocol import codec, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Identity, MessageId
from continuity.protocol.claims import inbox_batch
from continuity.protocol.messages import GetMessage
from continuity.protocol.operations import Operation
from continuity.protocol.routes import Effect, PrivateRoute
from continuity.protocol.turns import InTurn, Piece

# The limits of one AppendToStreams.
MAX_APPENDS, MAX_APPENDED_BYTES = 250, 1024**2
# The limit for one Append, and for each part in which a stream is stored.
MAX_PIECE_BYTES = 128 * 1024
# An Append is answered with one of these, or with turns.LOCKED, after which the worker retries.
STORED, REFUSED = "stored", "refused"


@dataclass(frozen=True)
class Append(InTurn[str]):
    """One item of AppendToStreams. The piece begins no later than the stored stream ends."""

    piece: Piece


@dataclass(frozen=True)
class AppendToStreams(Operation[list[str]]):
    """Adds to the streams of several turns, each behind its own fence. It waits for no lock."""

    route = PrivateRoute(
        "turns/append/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=inbox_batch,
        max_bytes=lambda limits: MAX_APPENDED_BYTES,
    )
    is_poll = True

    appends: Annotated[Sequence[Append], codec.list_of(Append)]

    def authorise(self, access: Access) -> None:
        """An identity that the caller may not write is REFUSED, so that the others go on."""
        access.require_for_some_identity(Level.WRITE)
        if len(self.appends) > MAX_APPENDS:
            raise validation.invalid("appends", f"may have {MAX_APPENDS} items")


@dataclass(frozen=True)
class StreamPage:
    token: int
    """The token of the attempt whose stream this is. 0 if there is no stream to show."""
    piece: Piece
    """It begins at the offset that was asked for, or at 0 if the reader has to start again."""
    has_more: bool
    state: str
    """The message's state."""


@dataclass(frozen=True)
class ReadStream(Operation[StreamPage | None]):
    """What follows the offset in that attempt's stream. None if there is no such message."""

    route = PrivateRoute("streams/{identity}/{message_id}/read/", Effect.READ_ONLY)
    is_poll = True

    identity: Identity
    message_id: MessageId
    token: int = 0
    offset: int = 0

    def authorise(self, access: Access) -> None:
        GetMessage(self.identity, self.message_id).authorise(access)
