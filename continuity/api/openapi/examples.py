"""An example for each field, by its name. Without one, Swagger UI makes up extreme values.

Sent as they are, they acquire an identity, bind it, save a snapshot and release it.
"""

from typing import Any

from continuity.api import inputs

IDENTITY, PREFIX, TOKEN = "example:alice", "example:", 1

BY_NAME: dict[str, Any] = {
    "after": "",
    "agent_runtime_id": "runtime-1",
    "attempts": 12,
    "call": 1,
    "checkpoint_version": 1,
    "current": 2,
    "endings": [],
    "entry": 1,
    "error": "TimeoutError: the model did not answer",
    "expires_in_ms": 12_000,
    "fair": False,
    "fence": TOKEN,
    "fencing_token": TOKEN,
    "generation": 0,
    "grants": [{"identity": IDENTITY, "fencing_token": TOKEN}],
    "handed": [1],
    "handlers": [{"prefix": PREFIX, "attempts": 12}],
    "holder": "worker-1",
    "identities": [IDENTITY],
    "identity": IDENTITY,
    "limit": 10,
    "lock_wait_ms": 1000,
    "message_id": "message-1",
    "removes_hidden": False,
    "revision": "sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824",
    "session_id": "example-session-1",
    "size": 5,
    "step": "refund",
    "tickets": {IDENTITY: 1},
    "ttl_ms": 300_000,
    "versions": {IDENTITY: None},
    "wait_ms": 0,
    "with_records": False,
    "with_snapshot": False,
    "work": [PREFIX],
}


def of(field: inputs.CheckedField) -> dict[str, Any]:
    """What to add to the field's schema."""
    if type(field.parent).__name__.endswith("Query") and not field.required:
        # Swagger UI would fill it in.
        return {}
    if isinstance(field.parent, inputs.RecordInput) and field.field_name == "checkpoint_version":
        return {"example": 0}
    if field.field_name in BY_NAME:
        return {"example": BY_NAME[field.field_name]}
    return {"example": 1} if isinstance(field, inputs.NumberField) else {}
