"""How an operation travels over HTTP. The API, the client and the OpenAPI schema all read this."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Protocol

from continuity.errors import ContinuityError
from continuity.protocol import wire

PATH_KEY = re.compile(r"\{(\w+)\}")


class Effect(Enum):
    """Decides whether the client retries a request that got no reply."""

    READ_ONLY = auto()
    IDEMPOTENT = auto()
    """A duplicate undoes nothing, even if it arrives late."""
    NOT_IDEMPOTENT = auto()


class Limits(Protocol):
    """The server's settings that bound a request."""

    @property
    def max_batch(self) -> int: ...
    @property
    def max_message_bytes(self) -> int: ...
    @property
    def max_snapshot_bytes(self) -> int: ...
    @property
    def largest_outbox(self) -> int: ...
    @property
    def largest_journal(self) -> int: ...
    @property
    def largest_stream(self) -> int: ...


def max_batch(limits: Limits) -> int:
    return limits.max_batch


@dataclass(frozen=True, eq=False)
class Route:
    path: str
    """Such as "records/{identity}/", where the key in braces is a field of the operation."""
    effect: Effect
    _: KW_ONLY
    method: str = "POST"
    omits: Sequence[str] = ()
    """Fields of the operation that are not sent with the others."""
    max_items: Callable[[Limits], int] = lambda limits: 0
    """How many items the body's lists need room for."""
    needs_login: bool = True
    keeps_leases: bool = False
    """Whether a worker needs this route to keep or end its leases, or calls it while idle.

    For a caller who may write, no throttle counts or refuses the route: a healthy worker would use
    up any rate by itself, and then lose its leases.
    """

    @property
    def full_path(self) -> str:
        return self.path

    @cached_property
    def keys(self) -> list[str]:
        return PATH_KEY.findall(self.path)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrivateRoute(Route):
    """Only for our own client. The request and the reply are msgpack."""

    max_bytes: Callable[[Limits], int] = lambda limits: 0
    """How much the operation's `bytes` values may have together."""
    is_long_poll: bool = False
    """Whether the server may keep the request open for the operation's `wait_ms`."""

    @property
    def full_path(self) -> str:
        return wire.PRIVATE + self.path


@dataclass(frozen=True, eq=False, kw_only=True)
class PublicRoute(Route):
    """Documented, and in the OpenAPI schema. The reply is JSON."""

    name: str
    """For the schema's operationId."""
    description: str = ""
    """For the schema, in place of the operation's docstring."""
    reply_field: str | None = None
    """If given, the reply is an object with the result in this field."""
    refusals: Sequence[type[ContinuityError]] = ()
    """For the schema: the errors besides those that any such request can get."""
    has_raw_body: bool = False
    """Whether the body is the operation's `data`."""

    @property
    def has_query(self) -> bool:
        """Whether the fields go in the query, and not in a JSON body."""
        return self.has_raw_body or self.method in ("GET", "DELETE")
