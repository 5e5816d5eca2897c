"""Serializers for what callers send to the inbox."""

from typing import Any

from continuity.api.inputs import CheckedField, Input, MillisecondsField
from continuity.protocol import validation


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


class SendQuery(Input):
    delay_ms = QueryMillisecondsField(lowest=0, highest=validation.MAX_DELAY_MS)
    traceparent = TraceField(required=False)
    tracestate = TraceField(required=False)


class GetQuery(Input):
    wait_ms = QueryMillisecondsField(lowest=0, highest=validation.MAX_LOOK_WAIT_MS)
