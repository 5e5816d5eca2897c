"""Replies that the views assemble by hand, as serializers that exist to be described."""

from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, inline_serializer
from rest_framework import serializers

from continuity import errors
from continuity.api import replies
from continuity.api.inputs import CheckedField, HolderField, KeyField, NumberField
from continuity.protocol.wire import ERRORS, carried_names


class Constant(CheckedField):
    def __init__(self, value: str) -> None:
        super().__init__()
        self.json_schema = {"type": "string", "enum": [value]}


def shape(name: str, **fields: Any) -> Any:
    return inline_serializer(f"Continuity{name}", fields)


def one_of(name: str, tag: str, options: dict[str, Any]) -> Any:
    return PolymorphicProxySerializer(f"Continuity{name}", options, resource_type_field_name=tag)


_cases: dict[str, Any] = {}


def _by_identity(name: str, tag: str, **cases: dict[str, Any]) -> Any:
    """Two replies that have a case in common share its shape, which can be defined only once."""
    for case, fields in cases.items():
        _cases.setdefault(case, shape(case.title(), **{**fields, tag: Constant(case)}))
    entry = one_of(f"{name}Result", tag, {case: _cases[case] for case in cases})
    return shape(f"{name}Reply", results=serializers.DictField(child=entry))


def page_of(item: type[replies.Reply]) -> Any:
    name = f"{item.__name__.removesuffix('Serializer')}Page"
    return shape(name, results=item(many=True), next=serializers.URLField(allow_null=True))


ACQUIRED = _by_identity(
    "Acquire",
    "status",
    acquired=replies.AcquiredSerializer().get_fields(),
    held=replies.BusySerializer().get_fields(),
    skipped={},
)
RENEWED = _by_identity(
    "Renew", "status", renewed=replies.GrantSerializer().get_fields(), lost={}, skipped={}
)
RESOLVED = _by_identity(
    "Resolve", "state", ready={"record": replies.RecordSerializer()}, uninitialized={}
)
REVOKED = shape("RevokeReply", revoked=serializers.BooleanField())
CANCELLED = shape("CancelReply", cancelled=serializers.BooleanField())
RETRIED = shape("RetryReply", retried=serializers.BooleanField())
DELETED = shape("DeleteReply", deleted=serializers.BooleanField())
ERASED = shape("EraseReply", erased=serializers.BooleanField())
HEALTHY = shape("HealthReply", status=Constant("ok"))
FENCING = shape("FencingReply", max_fencing_token=NumberField())


def _error(kind: type[errors.ContinuityError]) -> Any:
    always_named = kind is not errors.NotFound
    fields = {
        "detail": serializers.CharField(),
        "fields": serializers.DictField(child=serializers.ListField(child=serializers.CharField())),
        "identity": KeyField(required=always_named),
        "session_id": KeyField(required=always_named),
        "message_id": KeyField(required=always_named),
        "identities": serializers.ListField(child=KeyField(), required=False),
        "presented": NumberField(),
        "current": NumberField(),
        "snapshot": replies.SnapshotInfoSerializer(allow_null=True),
        "holder": HolderField(),
        "expires_in_ms": NumberField(),
        "limit": NumberField(),
        "last_stale": serializers.CharField(),
    }
    carried = {name: fields[name] for name in carried_names(kind)}
    return shape(kind.__name__, code=Constant(kind.code), **carried)


def error_replies(operation: str, kinds: list[type[errors.ContinuityError]]) -> dict[int, Any]:
    by_status: dict[int, dict[str, Any]] = {}
    for kind in kinds:
        by_status.setdefault(kind.status, {})[kind.code] = _ERRORS[kind]
    return {
        status: one_of(f"{operation}{'Refusal' if status < 500 else 'Failure'}", "code", options)
        if len(options) > 1
        else next(iter(options.values()))
        for status, options in by_status.items()
    }


_ERRORS = {kind: _error(kind) for kind in ERRORS.values()}
