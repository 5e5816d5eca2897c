"""The inbox's operations: on messages, and on the turns that handle them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from continuity.errors import Forbidden
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ListPage, Operation, Result, Save
from continuity.types import LeaseGrant, Message, Record

STEP_DIGEST_LENGTH = 32


@dataclass(frozen=True)
class OnMessage(Operation[Result]):
    identity: str
    message_id: str

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.identity])


@dataclass(frozen=True)
class BySender(OnMessage[Result]):
    """With only the level `send`, the store also checks who sent the message that it finds."""

    def authorise(self, access: Access) -> None:
        access.require(Level.SEND, [self.identity])


@dataclass(frozen=True)
class Send(BySender[Message]):
    data: bytes = field(repr=False)
    delay_ms: int = 0
    has_new_id: bool = False
    """Whether the id was just made up, so that a store need not look for it. It is never sent."""
    trace: str | None = None
    """Of the span in which it was sent, which its turns link to."""


@dataclass(frozen=True)
class GetMessage(BySender[Message | None]):
    def authorise(self, access: Access) -> None:
        if not access.has(Level.SEND, self.identity):
            access.require(Level.READ, [self.identity])


class MessagePage(ListPage[Message]):
    pass


@dataclass(frozen=True)
class Cancel(BySender[bool]):
    pass


@dataclass(frozen=True)
class Retry(OnMessage[bool]):
    pass


@dataclass(frozen=True)
class Handled:
    """What a claim needs to know of a handler."""

    prefix: str
    attempts: int
    ttl_ms: int | None = None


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
    """For the next claim, so that identities take turns."""
    retry_now: bool = False
    """Whether it changed something besides, so that another claim may find more."""
    skipped_locked: bool = False
    """Whether there was work that it could not lock. Nothing tells of the end of a lock."""
    deserted: Sequence[str] = ()
    """Identities with work, whose free lease is kept for a waiter that may be dead."""


@dataclass(frozen=True)
class Claim(Operation[Claimed]):
    """Begins up to `limit` turns, each under a new lease. At most one of them must run alone."""

    is_poll = True

    holder: str
    """Also the claim's id: a repeat returns the turns that are running under it."""
    handlers: Sequence[Handled]
    limit: int
    after: str = ""
    identity: str | None = None
    may_be_a_repeat: bool = True

    def authorise(self, access: Access) -> None:
        if self.identity is not None:
            access.require(Level.WRITE, [self.identity])
        elif not any(access.narrow(Level.WRITE, each.prefix) for each in self.handlers):
            raise Forbidden("You have no write access to any identity that you have a handler for.")


@dataclass(frozen=True)
class InTurn(OnMessage[Result]):
    """Each of these may be repeated, and then gives its first answer."""

    fencing_token: int


@dataclass(frozen=True)
class Step:
    key: str
    result: bytes | None = field(repr=False)
    """The JSON that has been recorded, if any."""
    journal: bytes | None = field(repr=False)
    """What its call did to the turn, if anything."""


@dataclass(frozen=True)
class OnStep(InTurn[Result]):
    step: str
    """Its name. If it has arguments, two more lines have their digest and its number."""


def step_slot_digest(step: str) -> str:
    return hashlib.sha256(step.encode()).hexdigest()[:STEP_DIGEST_LENGTH]


@dataclass(frozen=True)
class BeginStep(OnStep[Step]):
    pass


@dataclass(frozen=True)
class RecordStep(OnStep[Step]):
    result: bytes = field(repr=False)
    journal: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ForgetStep(OnStep[None]):
    revision: str
    """Of the result to delete, so that a late copy of this request spares a newer one."""


@dataclass(frozen=True)
class TakeMore(InTurn[list[Message]]):
    call: int
    """Counts the attempt's calls from 1."""
    limit: int


@dataclass(frozen=True)
class CommitTurn(InTurn[None]):
    save: Save | None
    outbox: Sequence[Send | Cancel]
    result: bytes | None = field(repr=False)
    handed: Sequence[int] = ()
    """The calls of take_more() whose messages this attempt was given. The others' go back."""
    reached: Sequence[str] | None = None
    """The slot digests of this attempt's steps, or None if no other attempt can have left any."""

    def authorise(self, access: Access) -> None:
        super().authorise(access)
        access.require(Level.SEND, (each.identity for each in self.outbox))


@dataclass(frozen=True)
class EndAttempt(InTurn[str | None]):
    """Shuts out the token, unless the turn has committed.

    Returns the state that this attempt has left its message in, or None if it was superseded.
    """

    error: str | None = field(repr=False)
    """None hands the message back, without counting the attempt."""
    attempts: int
    """The handler's limit."""
    handed: Sequence[int] | None = None
    """As in a commit, for a message that now fails for good. With None, all fail with it."""
