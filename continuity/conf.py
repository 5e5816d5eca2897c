"""The CONTINUITY setting, read when it is needed."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from continuity.errors import InvalidRequest
from continuity.protocol import frames, validation

# Base64 fills two thirds of a journal's limit. The last third needs room for a full outbox's keys,
# which take up to 3 KiB for each entry as JSON.
LEAST_JOURNAL_LIMIT = 3 * 3072 * validation.MAX_INBOX_BATCH


@dataclass(frozen=True)
class Config:
    """Durations are in seconds."""

    database: str | None = None
    lease_ttl: float = 30
    lock_timeout: float = 5
    stall_timeout: float = 30
    call_timeout: float | None = None
    automatic_failover: bool | None = None
    max_snapshot_bytes: int = 64 * 1024 * 1024
    max_batch: int = 5000
    max_long_polls: int | None = None
    max_message_bytes: int = 1024 * 1024
    max_waiting_messages: int = 10_000
    message_retention: float = 7 * 24 * 60 * 60
    max_stream_bytes: int = 16 * 1024 * 1024
    stream_retention: float = 60 * 60
    history_keep: int | None = 20
    encryption_keys: tuple[bytes, ...] = field(default=(), repr=False)
    encryption_required: bool = False

    def __post_init__(self) -> None:
        if self.encryption_required and not self.encryption_keys:
            raise ImproperlyConfigured(
                "CONTINUITY['ENCRYPTION_REQUIRED'] is set, but ENCRYPTION_KEYS has no key."
            )

    @property
    def largest_outbox(self) -> int:
        """All that one turn sends."""
        return max(self.max_snapshot_bytes, self.max_message_bytes)

    @property
    def largest_journal(self) -> int:
        """Of one step. It has what the step's call sent and emitted, in base64."""
        return max(2 * (self.largest_outbox + self.largest_stream), LEAST_JOURNAL_LIMIT)

    @property
    def largest_stream(self) -> int:
        """As it is stored, if every chunk has one byte."""
        return self.max_stream_bytes * (1 + frames.HEAD_SIZE)

    @property
    def longest_attempt(self) -> float:
        return self.call_timeout or self.lock_timeout + 25


def _alias(value: object, name: str) -> str | None:
    if value is None or (isinstance(value, str) and value in settings.DATABASES):
        return value
    raise validation.invalid(name, "must be an alias in DATABASES")


def _duration(value: object, name: str) -> float:
    return validation.ttl_ms(value, name) / 1000


def _retention(value: object, name: str) -> float:
    return validation.seconds(value, name, 1, validation.MAX_DELAY_MS / 1000)


def _limit(value: object, name: str) -> int:
    return validation.number(value, name, lowest=1)


def _count_or_none(value: object, name: str) -> int | None:
    return None if value is None else validation.number(value, name)


def _keys(value: object, name: str) -> tuple[bytes, ...]:
    if value is None:
        return ()
    if not isinstance(value, list | tuple):
        raise validation.invalid(name, "must be a list of keys")
    if value and not find_spec("cryptography"):
        raise validation.invalid(name, "needs django-continuity[encryption] to be installed")
    return tuple(_key(each, f"{name}[{position}]") for position, each in enumerate(value))


def _key(value: object, name: str) -> bytes:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    # A key that is read from a file comes with a line break.
    if not isinstance(text, str) or not (key := re.fullmatch(r"\s*([-\w]{43})=?\s*", text, re.A)):
        raise validation.invalid(name, "must be 32 bytes in URL-safe base64")
    return urlsafe_b64decode(f"{key[1]}=")


PARSERS: dict[str, Callable[[object, str], Any]] = {
    "DATABASE": _alias,
    "LEASE_TTL": _duration,
    "LOCK_TIMEOUT": validation.timeout,
    "STALL_TIMEOUT": validation.timeout,
    "CALL_TIMEOUT": validation.timeout,
    "AUTOMATIC_FAILOVER": validation.boolean,
    "MAX_SNAPSHOT_BYTES": _limit,
    "MAX_BATCH": _limit,
    "MAX_LONG_POLLS": _count_or_none,
    "MAX_MESSAGE_BYTES": _limit,
    "MAX_WAITING_MESSAGES": _limit,
    "MESSAGE_RETENTION": _retention,
    "MAX_STREAM_BYTES": partial(validation.number, lowest=1, highest=frames.LARGEST_CHUNK),
    "STREAM_RETENTION": _retention,
    "HISTORY_KEEP": _count_or_none,
    "ENCRYPTION_KEYS": _keys,
    "ENCRYPTION_REQUIRED": validation.boolean,
}
# What the system check tells a project that still has a key of an earlier release.
REMOVED = {
    "STORE_CHANGES": (
        "Release 0.3.0 removed this key, so delete it. Large snapshots are always stored as "
        "deltas, which 0.1.0 cannot read: stop every process of an earlier release before migrate."
    ),
}


def given() -> Mapping[str, object]:
    value = getattr(settings, "CONTINUITY", {})
    if not isinstance(value, Mapping):
        raise ImproperlyConfigured("CONTINUITY must be a dict.")
    return value


def parse(name: str, value: object) -> Any:
    try:
        return PARSERS[name](value, f"CONTINUITY[{name!r}]")
    except InvalidRequest as error:
        raise ImproperlyConfigured(error.detail) from None


@cache
def config() -> Config:
    known = {name: value for name, value in given().items() if name in PARSERS}
    return Config(**{name.lower(): parse(name, value) for name, value in known.items()})


@receiver(setting_changed)
def _forget_config(*, setting: str, **kwargs: object) -> None:
    if setting == "CONTINUITY":
        config.cache_clear()
