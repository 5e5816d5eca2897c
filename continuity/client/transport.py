"""Sends a request, retries it where that is safe, and keeps track of what may have happened."""

import math
import random
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar
from urllib.parse import urlencode

from urllib3 import BaseHTTPResponse, Retry, Timeout, exceptions

from continuity.client import replies
from continuity.client.connections import Connections
from continuity.client.memory import SnapshotMemory
from continuity.client.server_clock import ServerClock
from continuity.errors import (
    ChangeMismatch,
    ContinuityError,
    InvalidRequest,
    NotFound,
    StaleRequest,
    Throttled,
    TooLarge,
    Unavailable,
)
from continuity.protocol import request_ids, wire
from continuity.protocol.routes import Effect

T = TypeVar("T")

FIRST_BACKOFF = 0.05
LONGEST_BACKOFF = 2
LONGEST_PAUSE = 65
# The statuses with which a proxy refuses PATCH.
METHOD_REFUSED = (403, 405, 501)
# A request is refused for its id a second time only if yet another delete has come in between.
MAX_NEW_IDS = 5


@dataclass(frozen=True)
class Request(Generic[T]):
    method: str
    route: str
    effect: Effect
    read: Callable[[BaseHTTPResponse], T]
    query: Mapping[str, object] = field(default_factory=dict)
    body: bytes | None = field(default=None, repr=False)
    media_type: str = "application/octet-stream"
    in_full: "Callable[[], Request[T]] | None" = None
    """If this request has a delta, what to send when the delta is refused."""
    result_in: Callable[[ContinuityError], T | None] = lambda refusal: None
    """If a retry is refused because the unanswered attempt succeeded, gives that result."""
    result_at: Callable[[datetime], T] | None = None
    """The result of an attempt that succeeded at that time, if its write has since been deleted."""


@dataclass
class _Failure(Exception):
    error: ContinuityError
    may_have_run: bool
    is_transient: bool
    retry_after: float = 0
    status: int | None = None

    @property
    def refuses_delta(self) -> bool:
        return isinstance(self.error, ChangeMismatch) or self.status in METHOD_REFUSED


@dataclass(frozen=True)
class Transport:
    connections: Connections
    connect_timeout: float
    read_timeout: float
    retries: int
    give_up_after: float = math.inf
    """In seconds, for all attempts at a request together."""
    memory: SnapshotMemory = field(default_factory=SnapshotMemory)
    clock: ServerClock = field(default_factory=ServerClock)

    def send(self, request: Request[T]) -> T:
        give_up_at = time.monotonic() + self.give_up_after
        backoffs = _backoffs(self.retries)
        outcome_unknown, new_ids = False, 0
        request_id = (
            "" if request.effect is Effect.READ_ONLY else request_ids.new(self.clock.now_ms())
        )
        while True:
            left = max(give_up_at - time.monotonic(), FIRST_BACKOFF)
            try:
                return self._attempt(request, request_id, left)
            except _Failure as caught:
                failure = caught
            if outcome_unknown and (result := request.result_in(failure.error)) is not None:
                return result
            if isinstance(stale := failure.error, StaleRequest):
                if not outcome_unknown and new_ids < MAX_NEW_IDS:
                    # No attempt can have run, so this is a new request, and its id was too low.
                    at_ms = max(self.clock.now_ms(), request_ids.ms_of(stale.last_stale) + 1)
                    request_id, new_ids = request_ids.new(at_ms), new_ids + 1
                    continue
                if stale.last_stale == request_id and request.result_at:
                    return request.result_at(request_ids.time_of(request_id))
            outcome_unknown |= failure.may_have_run and request.effect is not Effect.READ_ONLY
            if request.in_full and failure.refuses_delta:
                request = request.in_full()
                continue
            failure.error.outcome_unknown = outcome_unknown
            safe = not (outcome_unknown and request.effect is Effect.NOT_IDEMPOTENT)
            pause = failure.retry_after + next(backoffs, math.inf)
            in_time = pause <= min(LONGEST_PAUSE, give_up_at - time.monotonic())
            if not (failure.is_transient and safe and in_time):
                raise failure.error
            time.sleep(pause)

    def _attempt(self, request: Request[T], request_id: str, left: float) -> T:
        response = self._request(request, request_id, left)
        try:
            if response.status in (200, 204):
                result = request.read(response)
                # Only after reading, because a reply that is not Continuity's may have any date.
                self.clock.note_date(response.headers.get("Date"))
                return result
            error = replies.error(response)
        except ContinuityError as damaged:
            error = damaged
        except replies.MALFORMED:
            raise self._foreign(request, response) from None
        if request.route.startswith(wire.PRIVATE) and _is_unknown_route(error):
            error = InvalidRequest(
                f"{self.connections.url} does not speak this client's protocol, {wire.PROTOCOL}. "
                "Upgrade django-continuity on the server, or check the URL."
            )
        is_transient = error.status in (Unavailable.status, Throttled.status)
        status = response.status
        raise _Failure(error, status >= 500, is_transient, _retry_after(response), status)

    def _request(self, request: Request[T], request_id: str, left: float) -> BaseHTTPResponse:
        given = {name: value for name, value in request.query.items() if value is not None}
        given |= {name: str(each).lower() for name, each in given.items() if type(each) is bool}
        target = f"{request.route}?{urlencode(given, errors='replace')}" if given else request.route
        timeout = Timeout(
            connect=min(self.connect_timeout, left), read=min(self.read_timeout, left)
        )
        try:
            return self.connections.request(
                request.method, target, request.body, request.media_type, timeout, request_id
            )
        # The last three come from absurd lengths in a reply.
        except (exceptions.HTTPError, ValueError, OverflowError, MemoryError) as cause:
            untrusted = any(isinstance(each, ssl.SSLCertVerificationError) for each in cause.args)
            # This includes a refused connection and a name that does not resolve.
            unsent = untrusted or isinstance(cause, exceptions.ConnectTimeoutError)
            error = Unavailable(
                f"No answer from {self.connections.url}: {_describe(cause, unsent)}"
            )
            raise _Failure(error, may_have_run=not unsent, is_transient=not untrusted) from None

    def _foreign(self, request: Request[T], response: BaseHTTPResponse) -> _Failure:
        """The reply itself stays out of the message: an error page may repeat the request."""
        status = response.status
        if status == TooLarge.status:
            size = len(request.body or b"")
            detail = f"A proxy before {self.connections.url} refuses a body of {size} bytes."
            return _Failure(TooLarge(detail, limit=max(size - 1, 0)), False, False)
        kind = Throttled if status == 429 else Unavailable
        error = kind(
            f"{self.connections.url} gave a reply (HTTP {status}) that is not Continuity's. "
            f"{_likely_cause(status)}"
        )
        is_rejected = 300 <= status < 500
        is_transient = not is_rejected or status in (408, 429)
        return _Failure(error, not is_rejected, is_transient, _retry_after(response), status)


def _is_unknown_route(error: ContinuityError) -> bool:
    return isinstance(error, NotFound) and error.identity is None and error.session_id is None


def _likely_cause(status: int) -> str:
    if status == 500:
        return "The log of the server, or of a proxy before it, should have the cause."
    hint = "Redirects are not followed." if 300 <= status < 400 else "Is a proxy answering?"
    return f"{hint} The URL must be where continuity.urls is mounted."


def _backoffs(retries: int) -> Iterator[float]:
    longest = FIRST_BACKOFF
    for _ in range(retries):
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, LONGEST_BACKOFF)


def _describe(cause: Exception, unsent: bool) -> str:
    # Once the request is sent, the error can quote the reply, which may repeat the API token.
    if unsent:
        return str(cause)
    return " from ".join(
        type(each).__name__ for each in (cause, *cause.args) if isinstance(each, Exception)
    )


def _retry_after(response: BaseHTTPResponse) -> float:
    try:
        return Retry().get_retry_after(response) or 0
    except (exceptions.InvalidHeader, ValueError, OverflowError):
        return 0
