"""A hold's validated options, and its unique holder name."""

import math
import os
import socket
from dataclasses import dataclass
from typing import Self
from uuid import uuid4

from continuity.protocol import validation
from continuity.types import Duration, Key


@dataclass(frozen=True)
class HoldOptions:
    """Durations are in seconds."""

    identity: str
    label: str | None
    ttl_ms: int | None
    wait: float
    max_duration: float

    @classmethod
    def checked(
        cls,
        identity: Key,
        holder: str | None,
        ttl: Duration | None,
        wait: Duration,
        max_duration: Duration | None = None,
    ) -> Self:
        return cls(
            validation.key(identity, "identity"),
            None if holder is None else validation.holder(holder),
            validation.optional_ttl_ms(ttl),
            validation.seconds(wait, "wait", 0, math.inf),
            checked_max_duration(max_duration),
        )


def checked_max_duration(given: Duration | None) -> float:
    """In seconds, and infinite if none is given."""
    return math.inf if given is None else validation.seconds(given, "max_duration", 0.001, math.inf)


def unique_holder(label: str | None, worker: str = "") -> str:
    """Two holds must never share a name: the store lets a holder take over from itself."""
    suffix = f"#{worker}{uuid4().hex[len(worker) :]}"
    label = label or f"{socket.gethostname()}:{os.getpid()}"
    return label[: validation.MAX_TEXT - len(suffix)] + suffix
