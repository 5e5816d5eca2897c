"""What counts as a key, a holder, a number and a batch.

Each function returns the value in its plain form, or raises an error that names the field.
Messages never repeat the value, which may be huge or impossible to encode.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar
from uuid import UUID

from continuity.errors import InvalidRequest, TooLarge
from continuity.types import ENDED_STATES, PENDING_STATES, LeaseGrant, Record

T = TypeVar("T")

MAX_TEXT = 255
MAX_NUMBER = 2**53 - 1
# Each limit on fences leaves room below the next. So whatever token a user presents, the floor can
# be raised past it, and whatever the floor is, the store can be exported and go on acquiring.
MAX_PRESENTED_FENCE = 2**52
MAX_FLOOR = MAX_PRESENTED_FENCE * 7 // 4
MAX_IMPORTED_FENCE = MAX_PRESENTED_FENCE * 15 // 8
# A floor above MAX_PRESENTED_FENCE would otherwise invalidate every outside provider's tokens.
MAX_PRESENTED_ABOVE_FLOOR = 2**40
MIN_TTL_MS = 100
MAX_TTL_MS = 24 * 60 * 60 * 1000
MAX_LONG_POLL_MS = 25_000
MAX_DELAY_MS = 36_500 * MAX_TTL_MS
MAX_ATTEMPTS = 1_000_000
# For an inbox's handlers, a claim's turns, a turn's sends, and one take_more().
MAX_INBOX_BATCH = 1000
MAX_ERROR_TEXT = 4000
# For one take_more(), unless its first message alone has more.
MAX_TAKEN_BYTES = 16 * 1024**2

_EPOCH = datetime.fromtimestamp(0, UTC)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DIGITS = re.compile(r"[0-9]{1,32}")
_STEP_ARGUMENTS = re.compile(r"\n[0-9a-f]{64}\n[1-9][0-9]{0,15}\Z")
_SEPARATOR = re.compile(r"[\s/]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def invalid(field: str, problem: str) -> InvalidRequest:
    return InvalidRequest(f"{field} {problem}.", fields={field: [problem]})


def _text(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise invalid(field, "must be a string")
    if len(value) > MAX_TEXT:
        raise invalid(field, f"must be at most {MAX_TEXT} characters")
    if _CONTROL.search(value):
        raise invalid(field, "must not contain control characters")
    if _SURROGATE.search(value):
        raise invalid(field, "must be valid UTF-8")
    # Unlike str(), this gives the text of an enum member, not its name.
    return str.__str__(value)


def prefix(value: object, field: str = "prefix") -> str:
    text = _text(value, field)
    if len(text.encode()) > MAX_TEXT:
        raise invalid(field, f"must be at most {MAX_TEXT} bytes of UTF-8")
    if _SEPARATOR.search(text):
        raise invalid(field, "must not contain whitespace or '/'")
    return text


def wildcard_warning(given: str) -> str | None:
    """For a person who types a prefix. No error, because an identity may have a star."""
    if "*" not in given:
        return None
    return (
        f"A prefix has no wildcards, so {given!r} covers only identities with a '*' in that place. "
        f"You may have meant {given.partition('*')[0]!r}."
    )


def key(value: object, field: str) -> str:
    text = prefix(str(value) if isinstance(value, UUID) else value, field)
    if text in ("", ".", ".."):
        raise invalid(field, "must not be empty, '.' or '..'")
    return text


def holder(value: object, field: str = "holder") -> str:
    if not (text := _text(value, field)):
        raise invalid(field, "must not be empty")
    return text


def step(value: object, field: str = "step") -> str:
    if not isinstance(value, str):
        raise invalid(field, "must be a string")
    holder(_STEP_ARGUMENTS.sub("", value), field)
    return value


def revision(value: object, field: str = "revision") -> str:
    """Any text will do: a revision in an unknown format simply matches no snapshot."""
    if not isinstance(value, str):
        raise invalid(field, "must be a string")
    return value


def integer_or_text(text: str) -> int | str:
    """Unlike int(), this leaves signs, spaces and underscores for number() to refuse."""
    return int(text) if _DIGITS.fullmatch(text) else text


def number(value: object, field: str, lowest: int = 0, highest: int = MAX_NUMBER) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not lowest <= value <= highest:
        raise invalid(field, f"must be an integer from {lowest} to {highest}")
    return int(value)


def token(value: object) -> int:
    return number(value, "fencing_token")


def optional_token(value: object) -> int | None:
    return None if value is None else token(value)


def boolean(value: object, field: str) -> bool:
    if not isinstance(value, bool):
        raise invalid(field, "must be true or false")
    return value


def state(value: object, field: str = "state") -> str:
    if value not in (states := (*PENDING_STATES, *ENDED_STATES)):
        raise invalid(field, f"must be one of {', '.join(states)}")
    return _text(value, field)


FILTERS: dict[str, Callable[[object, str], object]] = {
    "prefix": prefix,
    "identity": key,
    "session_id": key,
    "holder": holder,
    "live": boolean,
    "kind": key,
    "state": state,
}


def filters(**given: object) -> dict[str, object]:
    """The filters of a list call that were given."""
    return {name: FILTERS[name](value, name) for name, value in given.items() if value is not None}


def seconds(value: object, field: str, lowest: float, highest: float) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise invalid(field, "must be a number of seconds or a timedelta")
    if not lowest <= value <= highest:
        raise invalid(field, f"must be from {lowest:g} to {highest:g} seconds")
    return value


def longest_wait(value: object, field: str = "timeout") -> float:
    """In seconds. None is no limit."""
    return seconds(math.inf if value is None else value, field, 0, math.inf)


def timeout(value: object, field: str) -> float:
    """Never zero, which databases read as "wait for ever"."""
    return seconds(value, field, 0.001, MAX_TTL_MS / 1000)


def ttl_ms(value: object, field: str = "ttl") -> int:
    return round(seconds(value, field, MIN_TTL_MS / 1000, MAX_TTL_MS / 1000) * 1000)


def optional_ttl_ms(value: object) -> int | None:
    return None if value is None else ttl_ms(value)


def lock_wait_ms(value: object) -> int:
    return round(seconds(value, "lock_wait", 0, MAX_TTL_MS / 1000) * 1000)


def record(value: object) -> Record:
    if not isinstance(value, Record):
        raise invalid("record", "must be a continuity.types.Record")
    return Record(
        identity=key(value.identity, "identity"),
        agent_runtime_id=key(value.agent_runtime_id, "agent_runtime_id"),
        session_id=key(value.session_id, "session_id"),
        generation=number(value.generation, "generation"),
        checkpoint_version=number(value.checkpoint_version, "checkpoint_version"),
    )


def delay_ms(value: object, field: str = "delay") -> int:
    return math.ceil(seconds(value, field, 0, MAX_DELAY_MS / 1000) * 1000)


def due_time(value: object, field: str = "at") -> datetime:
    """In UTC, and rounded up to the millisecond, so that the message is never early."""
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise invalid(field, "must be a datetime with a time zone")
    if value > datetime.now(UTC) + timedelta(milliseconds=MAX_DELAY_MS):
        raise invalid(field, f"must be at most {MAX_DELAY_MS // MAX_TTL_MS} days ahead")
    since_1970 = max(value - _EPOCH, timedelta(0))
    return _EPOCH + since_1970 + -since_1970 % timedelta(milliseconds=1)


def size_of(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"{what} may have {limit} bytes, and this has {size}.", limit=limit)


def data(what: str, value: object, limit: int, field: str = "data") -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise invalid(field, f"must be bytes, not {type(value).__name__}")
    size_of(what, memoryview(value).nbytes, limit)
    return bytes(value)


def message_data(what: str, value: object, limit: int, field: str = "data") -> bytes:
    """Like data(), but it also takes text, which it encodes as UTF-8."""
    if isinstance(value, str):
        try:
            value = str.encode(value)
        except UnicodeEncodeError as error:
            problem = f"must be valid UTF-8, but has a lone surrogate at index {error.start}"
            raise invalid(field, problem) from None
    if not isinstance(value, bytes | bytearray | memoryview):
        raise invalid(field, f"must be bytes or a string, not {type(value).__name__}")
    return data(what, value, limit, field)


snapshot_size = partial(size_of, "A snapshot")
snapshot_data = partial(data, "A snapshot")


def error_text(value: object, field: str = "error") -> str:
    """Cuts the text to length and never refuses it, because an attempt must be able to fail."""
    if not isinstance(value, str):
        raise invalid(field, "must be a string")
    return value[:MAX_ERROR_TEXT].encode(errors="backslashreplace").decode()[:MAX_ERROR_TEXT]


def list_of(check: Callable[[object, str], T], values: object, field: str) -> list[T]:
    checked = []
    for position, value in enumerate(_batch(values, field)):
        if position == MAX_INBOX_BATCH:
            raise TooLarge(f"{field} may have {position} items, and has more.", limit=position)
        checked.append(_within(field, position, check, value, "item"))
    return checked


def identities(values: object, limit: int) -> list[str]:
    """The distinct identities, in the order given."""
    distinct: dict[str, None] = {}
    for position, value in enumerate(_batch(values, "identities")):
        distinct[_within("identities", position, key, value, "identity")] = None
        _check_batch_size(len(distinct), limit)
    return list(distinct)


def grants(values: object, limit: int) -> dict[str, set[int]]:
    """The tokens presented for each identity."""
    tokens: dict[str, set[int]] = {}
    for position, value in enumerate(_batch(values, "grants")):
        identity, presented = _within("grants", position, _grant, value, "grant")
        tokens.setdefault(identity, set()).add(presented)
        _check_batch_size(len(tokens), limit)
    return tokens


def _grant(value: object, field: str) -> tuple[str, int]:
    if isinstance(value, LeaseGrant):
        value = vars(value)
    if not isinstance(value, Mapping):
        raise invalid(field, "must have an identity and a fencing_token")
    identity = key(value.get("identity"), "identity")
    return identity, token(value.get("fencing_token"))


def _batch(values: object, field: str) -> Iterable[object]:
    # Strings and mappings iterate too, but never over what the caller meant.
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise invalid(field, "must be a list")
    return values


def _within(
    batch: str, position: int, check: Callable[[object, str], T], value: object, field: str
) -> T:
    try:
        return check(value, field)
    except InvalidRequest as error:
        raise invalid(batch, f"has a bad item at index {position}: {error.detail[:-1]}") from None


def _check_batch_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"A batch may name {limit} identities, and this has more.", limit=limit)
