"""Serializers for what callers send. The rules themselves are in continuity.protocol.validation."""

from collections.abc import Callable
from functools import cache
from typing import Any, Self

from rest_framework import serializers

from continuity.conf import config
from continuity.errors import InvalidRequest
from continuity.protocol import validation

KEY_SCHEMA = {
    "type": "string",
    "minLength": 1,
    "maxLength": validation.MAX_TEXT,
    "pattern": r"^[^\s/\x00-\x1f\x7f-\x9f]+$",
    "description": "At most 255 bytes of UTF-8, and not `.` or `..`.",
}
NUMBER_SCHEMA = {
    "type": "integer",
    "format": "int64",
    "minimum": 0,
    "maximum": validation.MAX_NUMBER,
}


class CheckedField(serializers.Field[Any, Any, Any, Any]):
    """DRF's own fields trim, coerce and round, which keys and tokens must never be."""

    default_error_messages = {"required": "is required", "null": "must not be null"}
    check: Callable[[Any, str], Any]
    json_schema: dict[str, Any]

    def to_internal_value(self, data: Any) -> Any:
        name = self.field_name or ""
        try:
            return self.check(data, name)
        except InvalidRequest as error:
            raise serializers.ValidationError(error.fields[name]) from None

    def to_representation(self, value: Any) -> Any:
        return value


class KeyField(CheckedField):
    check = staticmethod(validation.key)
    json_schema = KEY_SCHEMA


class HolderField(CheckedField):
    check = staticmethod(validation.holder)
    json_schema = {"type": "string", "minLength": 1, "maxLength": validation.MAX_TEXT}


class RevisionField(CheckedField):
    check = staticmethod(validation.revision)
    json_schema = {"type": "string", "description": "`sha256:` and the hex digest of the bytes."}


class NumberField(CheckedField):
    check = staticmethod(validation.number)
    json_schema = NUMBER_SCHEMA


class QueryNumberField(NumberField):
    def to_internal_value(self, data: str) -> Any:
        return super().to_internal_value(validation.integer_or_text(data))


class MillisecondsField(CheckedField):
    """An optional duration, which the store takes in seconds."""

    def __init__(self, *, source: str, lowest: int) -> None:
        super().__init__(source=source, required=False, allow_null=True)
        highest = validation.MAX_TTL_MS
        self.json_schema = {"type": "integer", "minimum": lowest, "maximum": highest}
        self.check = lambda value, name: validation.number(value, name, lowest, highest) / 1000


class IdentitiesField(CheckedField):
    json_schema = {"type": "array", "items": KEY_SCHEMA}

    @staticmethod
    def check(value: object, name: str) -> list[str]:
        return validation.identities(value, config().max_batch)


class GrantsField(CheckedField):
    json_schema = {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"identity": KEY_SCHEMA, "fencing_token": NUMBER_SCHEMA},
            "required": ["identity", "fencing_token"],
        },
    }

    @staticmethod
    def check(value: object, name: str) -> object:
        validation.grants(value, config().max_batch)
        return value


class Shared(serializers.Serializer[Any]):
    @classmethod
    @cache
    def shared(cls) -> Self:
        """One that holds no data, for all requests: a new one would copy each of its fields."""
        return cls()


class Input(Shared):
    @classmethod
    def read(cls, data: object) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise validation.invalid("body", "must be a JSON object")
        return dict(cls.shared().run_validation(data))


class AcquireInput(Input):
    identities = IdentitiesField()
    holder = HolderField()
    ttl_ms = MillisecondsField(source="ttl", lowest=validation.MIN_TTL_MS)
    lock_wait_ms = MillisecondsField(source="lock_wait", lowest=0)


class RenewInput(Input):
    grants = GrantsField()
    ttl_ms = MillisecondsField(source="ttl", lowest=validation.MIN_TTL_MS)
    lock_wait_ms = MillisecondsField(source="lock_wait", lowest=0)


class ReleaseInput(Input):
    grants = GrantsField()


class RevokeInput(Input):
    identity = KeyField()
    fencing_token = NumberField()
    holder = HolderField(required=False, allow_null=True)


class ResolveInput(Input):
    identities = IdentitiesField()


class RecordInput(Input):
    agent_runtime_id = KeyField()
    session_id = KeyField()
    generation = NumberField()
    checkpoint_version = NumberField()
    fencing_token = NumberField()


class DeleteRecordQuery(Input):
    fencing_token = QueryNumberField()


class SaveQuery(Input):
    identity = KeyField()
    generation = QueryNumberField()
    checkpoint_version = QueryNumberField()
    fencing_token = QueryNumberField()
    revision = RevisionField(required=False)


class DeleteSnapshotQuery(Input):
    revision = RevisionField()
    fencing_token = QueryNumberField(required=False)
