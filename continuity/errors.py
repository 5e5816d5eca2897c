"""One class for each error code. Their attributes are the fields of the API's error replies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from dataclasses import fields as dataclass_fields
from functools import partial
from typing import Any, ClassVar, Self

from continuity.types import Busy, SnapshotInfo

__all__ = [
    "BindingMismatch",
    "ContinuityError",
    "Corruption",
    "EncryptionKeyMissing",
    "Forbidden",
    "InboxFull",
    "InvalidRequest",
    "LeaseHeld",
    "LengthRequired",
    "MessageConflict",
    "MethodNotAllowed",
    "NotAuthenticated",
    "NotFound",
    "QueryFailed",
    "SessionConflict",
    "StaleCheckpointVersion",
    "StaleFencingToken",
    "StaleGeneration",
    "StaleRequest",
    "Throttled",
    "TooLarge",
    "Unavailable",
    "UnsupportedMediaType",
]


@dataclass(eq=False)
class ContinuityError(Exception):
    code: ClassVar[str]
    status: ClassVar[int]

    detail: str
    outcome_unknown: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return self.detail

    def __reduce__(self) -> tuple[Callable[[], Self], tuple[()], dict[str, Any]]:
        # Task queues pickle errors, and the default would drop the keyword fields.
        values: dict[str, Any] = {f.name: getattr(self, f.name) for f in dataclass_fields(self)}
        return partial(type(self), **values), (), vars(self)


@dataclass(eq=False, kw_only=True)
class InvalidRequest(ContinuityError):
    code, status = "invalid_request", 400

    fields: dict[str, list[str]] = field(default_factory=dict)


class NotAuthenticated(ContinuityError):
    code, status = "not_authenticated", 401


@dataclass(eq=False, kw_only=True)
class Forbidden(ContinuityError):
    """A refused renewal names the forbidden identities, so that the rest can be retried."""

    code, status = "forbidden", 403

    identities: list[str] | None = None


@dataclass(eq=False, kw_only=True)
class NotFound(ContinuityError):
    """Names the missing identity, session or message. If it names none, the URL was wrong."""

    code, status = "not_found", 404

    identity: str | None = None
    session_id: str | None = None
    message_id: str | None = None


class MethodNotAllowed(ContinuityError):
    code, status = "method_not_allowed", 405


@dataclass(eq=False, kw_only=True)
class _Stale(ContinuityError):
    status = 409

    identity: str
    presented: int
    current: int


class StaleFencingToken(_Stale):
    code = "stale_fencing_token"


class StaleGeneration(_Stale):
    code = "stale_generation"


@dataclass(eq=False, kw_only=True)
class StaleCheckpointVersion(_Stale):
    code = "stale_checkpoint_version"

    snapshot: SnapshotInfo | None


@dataclass(eq=False, kw_only=True)
class StaleRequest(ContinuityError):
    """Only over HTTP. A request with an id up to `last_stale` might undo a delete."""

    code, status = "stale_request", 409

    identity: str
    last_stale: str


@dataclass(eq=False, kw_only=True)
class LeaseHeld(ContinuityError):
    code, status = "lease_held", 409

    identity: str
    holder: str
    expires_in_ms: int


def lease_held(busy: Busy) -> LeaseHeld:
    held = f"is held by {busy.holder!r} for another {busy.expires_in_ms} ms"
    kept = f"is free, but {busy.holder!r} is first in the queue for it"
    return LeaseHeld(
        f"{busy.identity!r} {held if busy.expires_in_ms else kept}.",
        identity=busy.identity,
        holder=busy.holder,
        expires_in_ms=busy.expires_in_ms,
    )


@dataclass(eq=False, kw_only=True)
class _WrongSession(ContinuityError):
    status = 409

    identity: str
    session_id: str


class BindingMismatch(_WrongSession):
    code = "binding_mismatch"


class SessionConflict(_WrongSession):
    code = "session_conflict"


class ChangeMismatch(ContinuityError):
    """Only over HTTP: a delta does not fit. The client then sends the whole snapshot."""

    code, status = "change_mismatch", 409


@dataclass(eq=False, kw_only=True)
class MessageConflict(ContinuityError):
    code, status = "message_conflict", 409

    identity: str
    message_id: str


@dataclass(eq=False, kw_only=True)
class InboxFull(ContinuityError):
    code, status = "inbox_full", 409

    identity: str
    limit: int


class LengthRequired(ContinuityError):
    code, status = "length_required", 411


@dataclass(eq=False, kw_only=True)
class TooLarge(ContinuityError):
    code, status = "too_large", 413

    limit: int


class UnsupportedMediaType(ContinuityError):
    code, status = "unsupported_media_type", 415


class Throttled(ContinuityError):
    code, status = "throttled", 429


class Corruption(ContinuityError):
    code, status = "corruption", 500


class EncryptionKeyMissing(ContinuityError):
    code, status = "encryption_key_missing", 500


class QueryFailed(ContinuityError):
    """Only over HTTP. In process, the caller gets Django's own error."""

    code, status = "query_failed", 500


class Unavailable(ContinuityError):
    code, status = "unavailable", 503
