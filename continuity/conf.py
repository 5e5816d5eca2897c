"""The CONTINUITY setting, read when it is needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver

from continuity import validation
from continuity.errors import InvalidRequest


@dataclass(frozen=True)
class Config:
    """Durations are in seconds."""

    database: str | None = None
    lease_ttl: float = 30
    lock_timeout: float = 5
    stall_timeout: float = 30
    max_snapshot_bytes: int = 64 * 1024 * 1024
    max_batch: int = 5000


def _alias(value: object, name: str) -> str | None:
    if value is None or (isinstance(value, str) and value in settings.DATABASES):
        return value
    raise validation.invalid(name, "must be an alias in DATABASES")


def _duration(value: object, name: str) -> float:
    return validation.ttl_ms(value, name) / 1000


def _limit(value: object, name: str) -> int:
    return validation.number(value, name, lowest=1)


PARSERS: dict[str, Callable[[object, str], Any]] = {
    "DATABASE": _alias,
    "LEASE_TTL": _duration,
    "LOCK_TIMEOUT": validation.timeout,
    "STALL_TIMEOUT": validation.timeout,
    "MAX_SNAPSHOT_BYTES": _limit,
    "MAX_BATCH": _limit,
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
