"""The id that a request shares with its retries: a UUIDv7, as 32 hex digits.

Ids sort by the time in them, so one id can stand for all earlier requests.
"""

import re
import secrets
import time
from datetime import UTC, datetime, timedelta

from continuity.protocol import validation

HEADER = "Continuity-Request-Id"
LENGTH = 32
PATTERN = "[0-9a-fA-F]{8}-?[0-9a-fA-F]{4}-?7[0-9a-fA-F]{3}-?[0-9a-fA-F]{4}-?[0-9a-fA-F]{12}"
# An id that is further ahead is ignored, or it would outrank other clients' ids for too long.
FURTHEST_AHEAD_MS = 2 * 86_400_000


def new(ms: int | None = None) -> str:
    """`ms` is since 1970, and by default now."""
    random = f"7{secrets.randbits(12):03x}{2 << 62 | secrets.randbits(62):016x}"
    return lowest_at(now_ms() if ms is None else ms) + random


def lowest_at(ms: int) -> str:
    """Sorts before every id of that millisecond, and after all earlier ones."""
    return f"{max(ms, 0):012x}"


def ms_of(request_id: str) -> int:
    return int(request_id[:12], 16)


def time_of(request_id: str) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms_of(request_id))


def from_header(value: str | None) -> str:
    """Empty if the request has no id that can be used."""
    if value is None:
        return ""
    if not re.fullmatch(PATTERN, value):
        raise validation.invalid(HEADER, "must be a UUID of version 7")
    request_id = value.replace("-", "").lower()
    return request_id if ms_of(request_id) <= now_ms() + FURTHEST_AHEAD_MS else ""


def now_ms() -> int:
    return int(time.time() * 1000)
