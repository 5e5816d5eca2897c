"""Serializers for the store's values."""

from datetime import UTC, datetime
from typing import Any

from rest_framework import serializers

from continuity.api.inputs import HolderField, KeyField, NumberField, RevisionField, Shared


class InstantField(serializers.DateTimeField):
    def to_representation(self, value: datetime) -> str:
        # The host's DATETIME_FORMAT and time zone must not reach the wire.
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Reply(Shared):
    @classmethod
    def of(cls, value: object) -> dict[str, Any]:
        return cls.shared().to_representation(value)


class RecordSerializer(Reply):
    identity = KeyField()
    agent_runtime_id = KeyField()
    session_id = KeyField()
    generation = NumberField()
    checkpoint_version = NumberField()


class FencedRecordSerializer(RecordSerializer):
    fence = NumberField()


class GrantSerializer(Reply):
    status = serializers.CharField()
    fencing_token = NumberField()
    holder = HolderField()
    ttl_ms = NumberField()


class BusySerializer(Reply):
    status = serializers.CharField()
    holder = HolderField()
    expires_in_ms = NumberField()


class LeaseSerializer(Reply):
    identity = KeyField()
    holder = HolderField()
    fence = NumberField()
    live = serializers.BooleanField()
    expires_at = InstantField()


class SnapshotInfoSerializer(Reply):
    session_id = KeyField()
    identity = KeyField()
    generation = NumberField()
    checkpoint_version = NumberField()
    fencing_token = NumberField()
    revision = RevisionField()
    size = NumberField()
    saved_at = InstantField()


class HistoryEntrySerializer(SnapshotInfoSerializer):
    entry = NumberField()


class EventSerializer(Reply):
    identity = KeyField()
    kind = serializers.CharField(help_text="Later releases may add kinds.")
    at = InstantField()
    actor = serializers.CharField(allow_blank=True)
    fencing_token = NumberField()
    details = serializers.DictField()
