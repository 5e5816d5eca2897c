"""The inbox's operations: on messages, and on the turns that handle them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from continuity.errors import Forbidden, InboxFull, MessageConflict, StaleRequest
from continuity.protocol import codec, tracing, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import (
    Holder,
    Identity,
    MessageId,
    Prefix,
    Revision,
    Rule,
    TtlMs,
    between,
)
from continuity.protocol.operations import (
    READ_ERRORS,
    ListPage,
    OnIdentity,
    Operation,
    Result,
    Save,
)
from continuity.protocol.routes import Effect, Limits, PrivateRoute, PublicRoute
from continuity.types import LeaseGrant, Message, Record

STEP_DIGEST_LENGTH = 32
_MESSAGE = "inbox/{identity}/{message_id}/"
_TURN = "turns/{identity}/{message_id}/"

AttemptLimit = Annotated[int, between(1, validation.MAX_ATTEMPTS)]
BatchLimit = Annotated[int, between(1, validation.MAX_INBOX_BATCH)]
CallNumber = Annotated[int, between(1)]


@dataclass(frozen=True)
class OnMessage(OnIdentity[Result]):
    level = Level.WRITE

    message_id: MessageId


@dataclass(frozen=True)
class BySender(OnMessage[Result]):
    """With only the level `send`, the store also checks who sent the message that it finds."""

    level = Level.SEND


@dataclass(frozen=True)
class Send(BySender[Message]):
    route = PublicRoute(
        _MESSAGE,
        Effect.IDEMPOTENT,
        method="PUT",
        name="send_message",
        has_raw_body=True,
        omits=["data", "has_new_id", "trace"],
        refusals=[MessageConflict, InboxFull, *READ_ERRORS, StaleRequest],
    )

    data: bytes = field(repr=False)
    delay_ms: Annotated[int, between(0, validation.MAX_DELAY_MS)] = 0
    has_new_id: Annotated[bool, Rule(lambda given, name: False)] = False
    """Whether the id was just made up, so that a store need not look for it. The API ignores it."""
    trace: Annotated[str, Rule(lambda given, name: tracing.valid(given))] | None = None
    """Of the span in which the message was sent, which its turns link to."""


@dataclass(frozen=True)
class GetMessage(BySender[Message | None]):
    route = PublicRoute(
        _MESSAGE, Effect.READ_ONLY, method="GET", name="get_message", refusals=READ_ERRORS
    )

    def authorise(self, access: Access) -> None:
        if not access.has(Level.SEND, self.identity):
            access.require(Level.READ, [self.identity])


class MessagePage(ListPage[Message]):
    pass


@dataclass(frozen=True)
class Cancel(BySender[bool]):
    """Cancel a message that is waiting or failed."""

    route = PublicRoute(
        _MESSAGE,
        Effect.IDEMPOTENT,
        method="DELETE",
        name="cancel_message",
        reply_field="cancelled",
        refusals=[StaleRequest],
    )


@dataclass(frozen=True)
class Retry(OnMessage[bool]):
    """Put a failed message at the back, with fresh attempts."""

    route = PublicRoute(
        _MESSAGE + "retry/", Effect.NOT_IDEMPOTENT, name="retry_message", reply_field="retried"
    )


@dataclass(frozen=True)
class HandlerOptions:
    """What a claim needs to know of a handler."""

    prefix: Prefix
    attempts: AttemptLimit
    ttl_ms: TtlMs | None = None


def longest_match(prefixes: Iterable[str], identity: str) -> str | None:
    return max((each for each in prefixes if identity.startswith(each)), key=len, default=None)


@dataclass(frozen=True)
class ClaimedTurn:
    grant: LeaseGrant
    record: Record
    message: Message
    must_run_alone: bool
    unreadable: str | None
    """Why the message has no data. The attempt then fails, as if its handler had raised."""
    trace: str | None
    may_have_steps: bool
    """False if the message has never had an attempt, even one that did not count."""


@dataclass(frozen=True)
class Claimed:
    turns: Sequence[ClaimedTurn] = ()
    after: str = ""
    """Where the next claim starts, so that identities take turns."""
    retry_now: bool = False
    """Whether the claim also changed other rows, so that another claim may find more."""
    skipped_locked: bool = False
    """Whether the claim skipped locked work. No notification comes when a lock ends."""


def _inbox_batch(limits: Limits) -> int:
    return validation.MAX_INBOX_BATCH


@dataclass(frozen=True)
class Claim(Operation[Claimed]):
    """Begins up to `limit` turns, each under a new lease. At most one has `must_run_alone`."""

    route = PrivateRoute(
        "turns/claim/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=_inbox_batch,
        omits=["may_be_a_repeat"],
    )
    is_poll = True

    holder: Holder
    """Also the claim's id: a retry returns the turns that are running under it."""
    handlers: Annotated[Sequence[HandlerOptions], codec.list_of(HandlerOptions)]
    limit: BatchLimit
    after: Prefix = ""
    identity: Identity | None = None
    may_be_a_repeat: bool = True

    def authorise(self, access: Access) -> None:
        if self.identity is not None:
            access.require(Level.WRITE, [self.identity])
        elif not any(access.narrow(Level.WRITE, each.prefix) for each in self.handlers):
            raise Forbidden("You have no write access to any identity that you have a handler for.")


@dataclass(frozen=True)
class InTurn(OnMessage[Result]):
    """These operations are idempotent: a retry gets the first answer."""

    fencing_token: int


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
    """Passes the fence check, and returns the step's key and any result that it has recorded."""

    route = PrivateRoute(_TURN + "begin-step/", Effect.READ_ONLY, keeps_leases=True)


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


def _read_send_or_cancel(given: object, name: str) -> Send | Cancel:
    kind = Send if isinstance(given, dict) and "data" in given else Cancel
    outgoing: Send | Cancel = codec.read(kind, given, name)
    return outgoing


def _split_digests(given: object, name: str) -> list[str]:
    joined = codec.read(bytes, given, name).decode("latin-1")
    starts = range(0, len(joined), STEP_DIGEST_LENGTH)
    return [joined[start : start + STEP_DIGEST_LENGTH] for start in starts]


Outbox = Annotated[Sequence[Send | Cancel], Rule(partial(validation.list_of, _read_send_or_cancel))]
# Sent as one `bytes`, so that the limit on a body's values does not limit a turn's steps.
Digests = Annotated[Sequence[str], Rule(_split_digests, dump=lambda each: "".join(each).encode())]


@dataclass(frozen=True)
class CommitTurn(InTurn[None]):
    """Stores all that a turn has done, ends its messages, and releases its lease."""

    route = PrivateRoute(
        _TURN + "commit/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=_inbox_batch,
        max_bytes=lambda limits: (
            limits.max_snapshot_bytes + limits.max_message_bytes + limits.largest_outbox
        ),
    )

    save: Save | None
    outbox: Outbox
    result: bytes | None = field(repr=False)
    handed: Sequence[CallNumber] = ()
    """The take_more() calls whose messages the handler got. Other taken messages are requeued."""
    reached: Digests | None = None
    """The slot digests of this attempt's steps. None if no other attempt can have left steps."""

    def authorise(self, access: Access) -> None:
        super().authorise(access)
        if self.save and self.save.at.identity != self.identity:
            raise Forbidden("A turn can save only the state of its own identity.")
        access.require(Level.SEND, (each.identity for each in self.outbox))


@dataclass(frozen=True)
class EndAttempt(InTurn[str | None]):
    """Invalidates the token, unless the turn has committed.

    Returns the state that this attempt has left its message in, or None if it was superseded.
    """

    route = PrivateRoute(
        _TURN + "end/", Effect.IDEMPOTENT, keeps_leases=True, max_items=_inbox_batch
    )

    error: Annotated[str, Rule(validation.error_text)] | None = field(repr=False)
    """None hands the message back, without counting the attempt."""
    attempts: AttemptLimit
    """The handler's limit."""
    handed: Sequence[CallNumber] | None = None
    """As in a commit, for a message that now fails for good. With None, all taken ones fail too."""
