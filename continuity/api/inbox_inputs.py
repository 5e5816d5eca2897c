"""Serializers for what callers send to the inbox."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from continuity.api import inputs
from continuity.api.inputs import CheckedField, Input, KeyField, MillisecondsField, NumberField
from continuity.protocol import validation
from continuity.protocol.messages import Handled


def as_object(value: object, field: str) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise validation.invalid(field, "must be a JSON object")
    return value


def _handled(value: object, field: str) -> Handled:
    given = as_object(value, field)
    if (ttl_ms := given.get("ttl_ms")) is not None:
        ttl_ms = validation.number(ttl_ms, "ttl_ms", validation.MIN_TTL_MS, validation.MAX_TTL_MS)
    return Handled(
        validation.prefix(given.get("prefix")),
        validation.number(given.get("attempts"), "attempts", 1, validation.MAX_ATTEMPTS),
        ttl_ms,
    )


class RangeField(CheckedField):
    def __init__(self, lowest: int, highest: int) -> None:
        super().__init__()
        self.json_schema = {"type": "integer", "minimum": lowest, "maximum": highest}
        self.check = partial(validation.number, lowest=lowest, highest=highest)


class QueryMillisecondsField(MillisecondsField):
    def to_internal_value(self, data: str) -> Any:
        return super().to_internal_value(validation.integer_or_text(data))


class PrefixField(CheckedField):
    check = staticmethod(validation.prefix)
    json_schema = {"type": "string", "maxLength": validation.MAX_TEXT}


class ErrorField(CheckedField):
    check = staticmethod(validation.error_text)
    json_schema = {"type": "string"}


class TraceField(CheckedField):
    json_schema = {"type": "string", "description": "As the W3C's header. A bad one is ignored."}

    @staticmethod
    def check(value: object, name: str) -> object:
        return value


class StepField(CheckedField):
    check = staticmethod(validation.step)
    json_schema = {"type": "string", "minLength": 1}


class CallsField(CheckedField):
    check = staticmethod(validation.calls)
    json_schema = {"type": "array", "items": {**inputs.NUMBER_SCHEMA, "minimum": 1}}


class HandlersField(inputs.ListField):
    def __init__(self) -> None:
        fields = {"prefix": PrefixField.json_schema, "attempts": inputs.NUMBER_SCHEMA}
        schema = {
            "type": "object",
            "properties": {**fields, "ttl_ms": {**inputs.NUMBER_SCHEMA, "nullable": True}},
            "required": list(fields),
        }
        super().__init__(_handled, schema)
        self.required = True


class SendQuery(Input):
    delay_ms = QueryMillisecondsField(lowest=0, highest=validation.MAX_DELAY_MS)
    traceparent = TraceField(required=False)
    tracestate = TraceField(required=False)


class GetQuery(Input):
    wait_ms = QueryMillisecondsField(lowest=0, highest=validation.MAX_LOOK_WAIT_MS)


class ClaimInput(Input):
    holder = inputs.HolderField()
    handlers = HandlersField()
    limit = RangeField(1, validation.MAX_INBOX_BATCH)
    after = PrefixField(required=False)
    identity = KeyField(required=False, allow_null=True)


class StepQuery(Input):
    fencing_token = inputs.QueryNumberField()
    step = StepField()


class RecordStepQuery(StepQuery):
    journal_size = inputs.QueryNumberField(required=False)


class ForgetStepQuery(StepQuery):
    revision = inputs.RevisionField()


class TakeMoreInput(Input):
    fencing_token = NumberField()
    call = RangeField(1, validation.MAX_NUMBER)
    limit = RangeField(1, validation.MAX_INBOX_BATCH)


class EndAttemptInput(Input):
    fencing_token = NumberField()
    error = ErrorField(allow_null=True)
    attempts = RangeField(1, validation.MAX_ATTEMPTS)
    handed = CallsField(required=False, allow_null=True)
