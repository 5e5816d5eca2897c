"""OpenTelemetry spans, once the host has set a tracer provider. Until then nothing is imported.

A span records only ids and numbers. Of an error it records the type or code, but not the text,
which may quote an agent's content.

A `trace` names a span for other processes: its W3C traceparent, and after a space any tracestate.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

from continuity.errors import ContinuityError
from continuity.protocol.operations import Operation
from continuity.types import Position, Record

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Tracer, TracerProvider

HEADERS = ("traceparent", "tracestate")
# The least that the W3C asks to be passed on.
LONGEST_STATE = 512
TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
KEYS = ("identity", "session_id", "message_id", "name", "fencing_token")
NO_SPAN = nullcontext()

Span = AbstractContextManager[None]


def call(operation: Operation[Any], *, is_remote: bool = False, caller: str | None = None) -> Span:
    """`caller` is a request's trace, for a host that makes no span for the request."""
    if _provider() is None:
        return NO_SPAN
    parent = None if current() else caller
    if operation.is_poll and not (parent or current()):
        return NO_SPAN
    kind = "CLIENT" if is_remote else "INTERNAL"
    return _span(_name_of(type(operation)), _keys_of(operation), kind, parent=parent)


def wait(for_what: str, **keys: str) -> Span:
    return NO_SPAN if _provider() is None else _span(f"wait_for_{for_what}", keys, "INTERNAL")


def turn(sent_from: str | None, **keys: str | int) -> Span:
    return NO_SPAN if _provider() is None else _span("turn", keys, "CONSUMER", link=sent_from)


def current() -> str | None:
    """The trace of the span that is open."""
    if _provider() is None:
        return None
    carrier: dict[str, str] = {}
    _propagator().inject(carrier)
    return from_headers(carrier)


def from_headers(headers: Mapping[str, object]) -> str | None:
    """Ignores what is malformed, and cuts a long tracestate between entries, as the W3C says."""
    parent, state = map(headers.get, HEADERS)
    if not (isinstance(parent, str) and TRACEPARENT.fullmatch(parent)):
        return None
    if not (isinstance(state, str) and state.isascii() and state.isprintable()):
        return parent
    if len(state) > LONGEST_STATE:
        state = state[: LONGEST_STATE + 1].rpartition(",")[0]
    return f"{parent} {state}".strip()


def as_headers(trace: str | None) -> dict[str, str]:
    return dict(zip(HEADERS, trace.split(" ", 1), strict=False)) if trace else {}


def valid(trace: object) -> str | None:
    return from_headers(as_headers(trace)) if isinstance(trace, str) else None


def is_sampled(trace: str) -> bool:
    return bool(int(trace.partition(" ")[0][-2:], 16) & 1)


def _provider() -> "TracerProvider | None":
    api = sys.modules.get("opentelemetry.trace")
    # Another thread may be in the middle of importing it.
    if api is None or not hasattr(api, "get_tracer_provider"):
        return None
    provider: TracerProvider = api.get_tracer_provider()
    is_unset = type(provider) in (api.ProxyTracerProvider, api.NoOpTracerProvider)
    return None if is_unset else provider


@contextmanager
def _span(
    name: str,
    keys: Mapping[str, str | int],
    kind: str,
    *,
    parent: str | None = None,
    link: str | None = None,
) -> Iterator[None]:
    from opentelemetry import trace

    linked = [trace.get_current_span(_context_of(link)).get_span_context()] if link else []
    with _tracer(_provider()).start_as_current_span(
        f"continuity.{name}",
        _context_of(parent) if parent else None,
        trace.SpanKind[kind],
        {f"continuity.{key}": value for key, value in keys.items()},
        list(map(trace.Link, linked)),
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Exception as error:
            is_ours = isinstance(error, ContinuityError)
            code = getattr(error, "code", None) if is_ours else None
            span.set_attribute("error.type", code or type(error).__qualname__)
            span.set_status(trace.StatusCode.ERROR)
            raise


@cache
def _tracer(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("continuity")


@cache
def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()


def _context_of(trace: str) -> "Context":
    context: Context = _propagator().extract(as_headers(trace))
    return context


@cache
def _name_of(kind: type) -> str:
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__.lstrip("_")).lower()
    adapter = re.match(r"continuity\.contrib\.(\w+)", kind.__module__)
    return f"{adapter[1]}.{name}" if adapter else name


def _keys_of(operation: Operation[Any]) -> dict[str, str | int]:
    given = vars(operation)
    found = dict(given)
    for each in given.values():
        if isinstance(each, Position | Record):
            found |= vars(each)
    if len(batch := given.get("identities") or given.get("tokens") or []) == 1:
        (found["identity"],) = batch
    return {key: found[key] for key in KEYS if found.get(key) is not None}
