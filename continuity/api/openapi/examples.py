"""An example for each field, by its name. Without one, Swagger UI makes up extreme values.

Sent unchanged, the examples acquire an identity, bind it, save a snapshot and release it.
"""

from typing import Any

from continuity.protocol.codec import Field
from continuity.types import Record

IDENTITY, TOKEN = "example:alice", 1

BY_NAME: dict[str, Any] = {
    "agent_runtime_id": "runtime-1",
    "attempts": 12,
    "cron": "0 9 * * MON",
    "current": 2,
    "duration_ms": 60_000,
    "expires_in_ms": 12_000,
    "fence": TOKEN,
    "fencing_token": TOKEN,
    "generation": 0,
    "grace_ms": 5000,
    "grants": [{"identity": IDENTITY, "fencing_token": TOKEN}],
    "holder": "worker-1",
    "identities": [IDENTITY],
    "identity": IDENTITY,
    "limit": 10,
    "lock_wait_ms": 1000,
    "message_id": "message-1",
    "name": "digest",
    "prefix": "example:",
    "revision": "sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824",
    "session_id": "example-session-1",
    "size": 5,
    "ttl_ms": 300_000,
    "tz": "Europe/Berlin",
}
BY_TYPE = {int: 1, bool: False}


def of(field: Field) -> dict[str, Any]:
    """What to add to the field's schema."""
    if field.name == "checkpoint_version" and field.within and field.within.kind is Record:
        return {"example": 0}
    example = BY_NAME.get(field.name, BY_TYPE.get(field.kind))
    return {} if example is None else {"example": example}
