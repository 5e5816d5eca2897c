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
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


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
    """An optional duration."""

    def __init__(self, *, lowest: int, highest: int = validation.MAX_TTL_MS) -> None:
        super().__init__(required=False, allow_null=True)
        self.json_schema = {"type": "integer", "minimum": lowest, "maximum": highest}
        self.check = lambda value, name: validation.number(value, name, lowest, highest)


class FilterField(CheckedField):
    """Takes the rule of the list filter that it is named after."""

    def __init__(self) -> None:
        super().__init__(required=False)

    @staticmethod
    def check(value: str, name: str) -> object:
        check = validation.FILTERS[name]
        return (QueryBooleanField.check if check is validation.boolean else check)(value, name)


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
    def check(value: object, name: str) -> dict[str, set[int]]:
        return validation.grants(value, config().max_batch)


class BooleanField(CheckedField):
    check = staticmethod(validation.boolean)
    json_schema = {"type": "boolean"}


class QueryBooleanField(BooleanField):
    @staticmethod
    def check(value: object, name: str) -> bool:
        return validation.boolean(BOOLEANS.get(str(value).lower()), name)


class Shared(serializers.Serializer[Any]):
    @classmethod
    @cache
    def shared(cls) -> Self:
        """One instance for all requests, because making a serializer copies all of its fields."""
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
    ttl_ms = MillisecondsField(lowest=validation.MIN_TTL_MS)
    lock_wait_ms = MillisecondsField(lowest=0)
    fair = BooleanField(required=False)
    with_records = BooleanField(required=False)
    with_snapshot = BooleanField(required=False)


class RenewInput(Input):
    grants = GrantsField(source="tokens")
    ttl_ms = MillisecondsField(lowest=validation.MIN_TTL_MS)
    lock_wait_ms = MillisecondsField(lowest=0)
    removes_hidden = BooleanField(required=False)


class ReleaseInput(Input):
    grants = GrantsField(source="tokens")


class RevokeInput(Input):
    identity = KeyField()
    fencing_token = NumberField()
    holder = HolderField(required=False, allow_null=True)


class ResolveInput(Input):
    identities = IdentitiesField()


class EraseInput(Input):
    identity = KeyField()


class RecordInput(Input):
    agent_runtime_id = KeyField()
    session_id = KeyField()
    generation = NumberField()
    checkpoint_version = NumberField()
    fencing_token = NumberField()


class DeleteRecordQuery(Input):
    fencing_token = QueryNumberField()
    undoable = QueryBooleanField(required=False)


class SaveQuery(Input):
    identity = KeyField()
    generation = QueryNumberField()
    checkpoint_version = QueryNumberField()
    fencing_token = QueryNumberField()
    revision = RevisionField(required=False)
    keep_history = QueryBooleanField(required=False)


class SaveChangeQuery(SaveQuery):
    revision = RevisionField()


class DeleteSnapshotQuery(Input):
    revision = RevisionField()
    fencing_token = QueryNumberField(required=False)
