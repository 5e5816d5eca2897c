"""The operations that stop a turn, and the names by which its worker hears of that."""

import hashlib
from dataclasses import dataclass
from typing import Annotated

from continuity.errors import EncryptionKeyMissing, StaleRequest
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.protocol.arguments import between
from continuity.protocol.messages import BySender
from continuity.protocol.operations import OnIdentity
from continuity.protocol.routes import Effect, PublicRoute

# In seconds.
DEFAULT_GRACE = 5
# In hex digits: of a worker's id, and of a turn's digest.
ID_LENGTH = 16
# A stop that a worker hears of: the handler may still wrap up, or its grace is over.
REQUESTED, OVER = "requested", "over"

GraceMs = Annotated[int, between(0, validation.MAX_TTL_MS)]


@dataclass(frozen=True)
class Interrupt(BySender[bool]):
    """Stop the turn of a message that has begun. Unless it commits in time, it is cancelled."""

    route = PublicRoute(
        "inbox/{identity}/{message_id}/interrupt/",
        Effect.IDEMPOTENT,
        name="interrupt_message",
        reply_field="interrupted",
        refusals=[EncryptionKeyMissing, StaleRequest],
    )

    grace_ms: GraceMs = DEFAULT_GRACE * 1000


@dataclass(frozen=True)
class InterruptCurrent(OnIdentity[bool]):
    """Stop the turn of whichever message of the identity has begun."""

    # The client does not retry it, because a copy might stop the next message.
    route = PublicRoute(
        "interrupts/{identity}/",
        Effect.NOT_IDEMPOTENT,
        name="interrupt",
        reply_field="interrupted",
        refusals=[EncryptionKeyMissing],
    )
    level = Level.SEND

    grace_ms: GraceMs = DEFAULT_GRACE * 1000


def worker_of(holder: str) -> str:
    """The holders of a worker's claims all have its id, at the start of their unique part."""
    return holder.rpartition("#")[2][:ID_LENGTH]


def turn_digest(identity: str, token: int) -> str:
    """A digest, because whoever knows a worker's id can list its stops."""
    return hashlib.sha256(f"{identity}/{token}".encode()).hexdigest()[:ID_LENGTH]
