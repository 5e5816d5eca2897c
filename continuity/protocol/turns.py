"""The operations of a running turn: its steps, taking more, and its end."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from continuity.errors import Forbidden
from continuity.protocol import codec, outbox, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Revision, Rule, StepPosition, between
from continuity.protocol.claims import MAX_TURNS, HandlerOptions, inbox_batch
from continuity.protocol.messages import OnMessage
from continuity.protocol.operations import Operation, Result, Save
from continuity.protocol.outbox import Outbox
from continuity.protocol.routes import Effect, PrivateRoute
from continuity.types import DONE, ERROR, HANDED_BACK, POSTPONED, Message

STEP_DIGEST_LENGTH = 32
# The answer for a turn of a group that needs a lock which another transaction has.
LOCKED = "locked"
# For all that the turns of a group save, send, emit and return.
MAX_GROUP_BYTES = 4 * 1024**2
_TURN = "turns/{identity}/{message_id}/"

BatchLimit = Annotated[int, between(1, validation.MAX_INBOX_BATCH)]
CallNumber = Annotated[int, between(1)]


@dataclass(frozen=True)
class InTurn(OnMessage[Result]):
    """These operations are idempotent: a retry gets the first answer."""

    fencing_token: int


@dataclass(frozen=True)
class Piece:
    """Some bytes of a turn's stream. See protocol/frames.py."""

    offset: int
    data: bytes = field(repr=False)

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


@dataclass(frozen=True)
class Step:
    key: str
    result: bytes | None = field(repr=False)
    """The JSON that has been recorded, if any."""
    journal: bytes | None = field(repr=False)
    """What the step's function did to the turn, if anything."""


@dataclass(frozen=True)
class OnStep(InTurn[Result]):
    step: Annotated[str, Rule(validation.step)]
    """The step's name. If the step has arguments, two more lines give their digest and a count."""


def step_slot_digest(step: str) -> str:
    return hashlib.sha256(step.encode()).hexdigest()[:STEP_DIGEST_LENGTH]


@dataclass(frozen=True)
class BeginStep(OnStep[Step]):
    """Stores when the step began, and returns its key and any result that it has recorded."""

    route = PrivateRoute(_TURN + "begin-step/", Effect.IDEMPOTENT, keeps_leases=True)

    position: StepPosition = 1


@dataclass(frozen=True)
class RecordStep(OnStep[Step]):
    """Records a step's result, unless the step already has one."""

    route = PrivateRoute(
        _TURN + "record-step/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_bytes=lambda limits: limits.max_message_bytes + limits.largest_journal,
    )

    result: bytes = field(repr=False)
    journal: bytes | None = field(default=None, repr=False)
    position: StepPosition = 1


@dataclass(frozen=True)
class ForgetStep(OnStep[None]):
    route = PrivateRoute(_TURN + "forget-step/", Effect.IDEMPOTENT, keeps_leases=True)

    revision: Revision
    """Of the result to delete, so that a late copy of this request spares a newer result."""


@dataclass(frozen=True)
class TakeMore(InTurn[list[Message]]):
    """Makes the identity's further due messages part of the turn."""

    route = PrivateRoute(_TURN + "more/", Effect.IDEMPOTENT, keeps_leases=True)

    call: CallNumber
    """Counts the attempt's calls from 1."""
    limit: BatchLimit


def _split_digests(given: object, name: str) -> list[str]:
    joined = codec.read(bytes, given, name).decode("latin-1")
    starts = range(0, len(joined), STEP_DIGEST_LENGTH)
    return [joined[start : start + STEP_DIGEST_LENGTH] for start in starts]


# Sent as one `bytes`, so that the limit on a body's values does not limit a turn's steps.
Digests = Annotated[Sequence[str], Rule(_split_digests, dump=lambda each: "".join(each).encode())]


@dataclass(frozen=True)
class Done:
    """Stores all that the turn has done, and ends its messages."""

    save: Save | None
    outbox: Outbox
    result: bytes | None = field(repr=False)
    handed: Sequence[CallNumber] = ()
    """The take_more() calls whose messages the handler got. Other taken messages are requeued."""
    reached: Digests | None = None
    """The slot digests of this attempt's steps. None if no other attempt can have left steps."""
    kind: str = DONE


@dataclass(frozen=True)
class Errored:
    """The message is retried after a backoff, unless this is its last attempt."""

    error: Annotated[str, Rule(validation.error_text)] = field(repr=False)
    handed: Sequence[CallNumber] | None = None
    """As in Done, for a message that now fails for good. With None, all taken ones fail too."""
    is_final: bool = False
    """Whether the message fails for good, whatever attempts it has left."""
    kind: str = ERROR


@dataclass(frozen=True)
class Postponed:
    """The message runs again after that long. The attempt does not count."""

    after_ms: Annotated[int, between(0, validation.MAX_DELAY_MS)]
    pause: bool = False
    """Whether the handler's prefix is paused for as long."""
    kind: str = POSTPONED


@dataclass(frozen=True)
class HandedBack:
    """The message may run again at once. The attempt does not count."""

    kind: str = HANDED_BACK


Outcome = Done | Errored | Postponed | HandedBack


def _read_outcome(given: object, name: str) -> Outcome:
    for kind in (Done, Errored, Postponed, HandedBack):
        if isinstance(given, dict) and given.get("kind") == kind.kind:
            outcome: Outcome = codec.read(kind, given, name)
            return outcome
    raise validation.invalid(name, "must be an outcome of a known kind")


def _dump_outcome(outcome: Outcome) -> object:
    """msgspec would leave out the rule that joins the digests."""
    kind: type = type(outcome)
    return {"kind": outcome.kind, **codec.dump_fields(codec.fields_of(kind), outcome)}


@dataclass(frozen=True)
class EndTurn(InTurn[str | None]):
    """Applies the outcome, and ends the lease. Any outcome but Done also invalidates the token.

    Returns the state that this attempt has left its message in. If the turn was superseded, Done
    raises StaleFencingToken, and the other outcomes return None. After an interrupt, the state is
    CANCELLED unless Done came within the grace.
    """

    route = PrivateRoute(
        _TURN + "end/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=inbox_batch,
        max_bytes=lambda limits: (
            limits.max_snapshot_bytes
            + limits.max_message_bytes
            + limits.largest_outbox
            + limits.largest_stream
        ),
    )

    handler: HandlerOptions
    outcome: Annotated[Outcome, Rule(_read_outcome, dump=_dump_outcome)]
    last_piece: Piece | None = None
    """What the turn has emitted, and does not know to be stored."""

    def authorise(self, access: Access) -> None:
        super().authorise(access)
        if not self.identity.startswith(self.handler.prefix):
            raise validation.invalid("handler", "must have a prefix of the turn's identity")
        if isinstance(done := self.outcome, Done):
            if done.save and done.save.at.identity != self.identity:
                raise Forbidden("A turn can save only the state of its own identity.")
            outbox.authorise(done.outbox, access)


def _read_group(given: object, name: str) -> list[EndTurn]:
    if isinstance(given, list) and len(given) > MAX_TURNS:
        raise validation.invalid(name, f"may have {MAX_TURNS} turns")
    group: list[EndTurn] = codec.read(list[EndTurn], given, name)
    return group


def _dump_group(group: Sequence[EndTurn]) -> object:
    return [codec.dump_fields(codec.fields_of(EndTurn), each) for each in group]


@dataclass(frozen=True)
class EndTurns(Operation[list[str | None]]):
    """As EndTurn for each turn, in one transaction, so that one refusal refuses them all.

    It waits for no lock: a turn that would have to gets the answer LOCKED, and has not ended.
    """

    route = PrivateRoute(
        "turns/end/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=inbox_batch,
        max_bytes=lambda limits: MAX_GROUP_BYTES,
    )
    level = Level.WRITE
    is_poll = True

    turns: Annotated[Sequence[EndTurn], Rule(_read_group, dump=_dump_group)]

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(self.level)
        for each in self.turns:
            each.authorise(access)
