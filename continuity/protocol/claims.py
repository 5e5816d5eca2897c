"""How a worker asks for turns, and the upkeep that it asks for between claims."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Self

from continuity.errors import Forbidden
from continuity.protocol import codec, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Holder, Identity, Prefix, TtlMs, between
from continuity.protocol.operations import BoundGrant, Operation
from continuity.protocol.routes import Effect, Limits, PrivateRoute
from continuity.types import Message

# A larger claim would keep its first turns waiting for its last.
MAX_TURNS = 100
# The suspicion of the turns that one worker runs at once adds up to this at most.
FULL_SUSPICION = 256

TurnLimit = Annotated[int, between(1)]


def inbox_batch(limits: Limits) -> int:
    return validation.MAX_INBOX_BATCH


@dataclass(frozen=True)
class HandlerOptions:
    """What the store needs to know of a handler."""

    prefix: Prefix
    attempts: Annotated[int, between(1, validation.MAX_ATTEMPTS)]
    ttl_ms: TtlMs | None = None
    limit: TurnLimit | None = None
    group_limit: TurnLimit | None = None

    @property
    def has_limits(self) -> bool:
        return bool(self.limit or self.group_limit)


def longest_match(prefixes: Iterable[str], identity: str) -> str | None:
    return max((each for each in prefixes if identity.startswith(each)), key=len, default=None)


@dataclass(frozen=True)
class HandlerQueue:
    """The identities that one handler runs, and how many of them may run at once."""

    prefix: Prefix
    limit: TurnLimit | None = None
    group_limit: TurnLimit | None = None
    nested: Annotated[Sequence[str], codec.list_of(Prefix)] = ()
    """The longer prefixes that have a handler of their own."""

    @property
    def has_limits(self) -> bool:
        return bool(self.limit or self.group_limit)

    def owns(self, identity: str) -> bool:
        return identity.startswith(self.prefix) and not identity.startswith(tuple(self.nested))

    def group_of(self, identity: str) -> str:
        """The identity up to the first colon after the prefix."""
        return self.prefix + identity[len(self.prefix) :].partition(":")[0]

    def key(self, within: str | None = None) -> str:
        """For a subscription to the queue's work, or to its part under a longer prefix."""
        within = self.prefix if within is None else within
        return f"{within}/{json.dumps(vars(self))}" if self.has_limits or self.nested else within

    @classmethod
    def from_key(cls, key: str) -> tuple[Self, str]:
        """The queue, and the prefix of the part that the key is for."""
        within, _, rest = key.partition("/")
        if not rest:
            return cls(validation.prefix(within)), within
        try:
            given = json.loads(rest)
        except (ValueError, RecursionError):
            raise validation.invalid("prefix", "must not contain '/'") from None
        queue = codec.read(cls, given, "key")
        if not validation.prefix(within).startswith(queue.prefix):
            raise validation.invalid("key", "must start with its handler's prefix")
        return cls(**vars(queue) | {"nested": tuple(queue.nested)}), within


def queues_of(handlers: Sequence[HandlerOptions]) -> list[HandlerQueue]:
    """In the order of their prefixes."""
    nested: dict[str, list[str]] = {}
    outer: list[str] = []
    for prefix in sorted({each.prefix for each in handlers}):
        while outer and not prefix.startswith(outer[-1]):
            outer.pop()
        if outer:
            nested[outer[-1]].append(prefix)
        nested[prefix] = []
        outer.append(prefix)
    options = {each.prefix: each for each in handlers}
    return [
        HandlerQueue(prefix, options[prefix].limit, options[prefix].group_limit, tuple(inner))
        for prefix, inner in nested.items()
    ]


@dataclass(frozen=True)
class Rotation:
    """Who was served last, so that a worker's next claim goes on from there."""

    handler: Prefix | None = None
    by_handler: Mapping[Prefix, Identity] = field(default_factory=dict)
    by_group: Mapping[Prefix, Identity] = field(default_factory=dict)
    """Only for groups that had further identities waiting."""


@dataclass(frozen=True)
class ClaimedTurn:
    grant: BoundGrant
    is_empty: bool
    """Whether the grant's session has no snapshot, so that a load need not ask."""
    message: Message
    unreadable: str | None
    """Why the message has no data. The attempt then fails, as if its handler had raised."""
    trace: str | None
    may_have_steps: bool
    """False if the message has never had an attempt, even one that did not count."""
    suspicion: int
    """How likely the message is to kill its worker, from 0 to FULL_SUSPICION."""
    max_stream_bytes: int
    """The store's setting, which a worker over HTTP has to enforce too."""


@dataclass(frozen=True)
class Claimed:
    turns: Sequence[ClaimedTurn]
    rotation: Rotation
    retry_now: bool = False
    """Whether another claim may find more at once."""
    skipped_locked: bool = False
    """Whether the claim skipped locked work. No notification comes when a lock ends."""
    has_due_timers: bool = False
    """Whether there is work that no claim can find before PromoteTimers."""


@dataclass(frozen=True)
class Claim(Operation[Claimed]):
    """Begins up to `limit` turns, each under a new lease."""

    route = PrivateRoute(
        "turns/claim/",
        Effect.IDEMPOTENT,
        keeps_leases=True,
        max_items=inbox_batch,
        omits=["may_be_a_repeat"],
    )
    is_poll = True

    holder: Holder
    """Also the claim's id: a retry returns the turns that are running under it."""
    handlers: Annotated[Sequence[HandlerOptions], codec.list_of(HandlerOptions)]
    limit: Annotated[int, between(1, MAX_TURNS)]
    rotation: Rotation = Rotation()
    identity: Identity | None = None
    suspicion: int = 0
    """The sum of the suspicions of the turns that the worker is running already."""
    may_be_a_repeat: bool = True

    def authorise(self, access: Access) -> None:
        if self.identity is not None:
            access.require(Level.WRITE, [self.identity])
        elif not any(access.narrow(Level.WRITE, each.prefix) for each in self.handlers):
            raise Forbidden("You have no write access to any identity that you have a handler for.")


@dataclass(frozen=True)
class _Upkeep(Operation[bool]):
    """Covers every prefix, and does only what the passing of time has already decided."""

    is_poll = True

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.WRITE)


class PromoteTimers(_Upkeep):
    """Shows some due timers and retries to claims, sends ticks, and finishes overdue stops.

    Returns whether it found any unlocked.
    """

    route = PrivateRoute("turns/promote/", Effect.IDEMPOTENT, keeps_leases=True)


class RemoveExpired(_Upkeep):
    """Removes some messages and streams that have expired. Returns whether more are left."""

    route = PrivateRoute("turns/sweep/", Effect.IDEMPOTENT, keeps_leases=True)
