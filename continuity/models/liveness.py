"""Whether a lease stands, and whether it is live: each rule as a function and as a filter.

A lease stands from its grant until it is released or the fence moves. It is live until it expires.
"""

from datetime import datetime
from typing import TypeGuard

from django.db.models import Expression, Q

STANDING = Q(expires_at__isnull=False)


def stands(expires_at: datetime | None) -> TypeGuard[datetime]:
    return expires_at is not None


def live_at(now: datetime | Expression) -> Q:
    return Q(expires_at__gt=now)


def abandoned_at(now: datetime | Expression) -> Q:
    """Expired, and neither released nor taken over."""
    return Q(expires_at__lte=now)


def is_live(expires_at: datetime | None, now: datetime) -> TypeGuard[datetime]:
    return stands(expires_at) and expires_at > now
