"""Serializers for the store's values."""

from base64 import b64encode
from datetime import UTC, datetime
from typing import Any

from rest_framework import serializers

from continuity.api.inputs import (
    CheckedField,
    HolderField,
    KeyField,
    NumberField,
    RevisionField,
    Shared,
)


class InstantField(serializers.DateTimeField):
    def to_representation(self, value: datetime) -> str:
        # The host's DATETIME_FORMAT and time zone must not reach the wire.
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Base64Field(CheckedField):
    json_schema = {"type": "string", "format": "byte"}

    def to_representation(self, value: bytes) -> str:
        return b64encode(value).decode()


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


class SnapshotSerializer(SnapshotInfoSerializer):
    data = Base64Field()  # type: ignore[assignment]


class AcquiredSerializer(GrantSerializer):
    record = RecordSerializer(required=False)
    snapshot = SnapshotSerializer(required=False)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        # A null would read as "there is no snapshot", which the grant does not know.
        fields = super().to_representation(instance)
        return {name: value for name, value in fields.items() if value is not None}


class HistoryEntrySerializer(SnapshotInfoSerializer):
    entry = NumberField()


class EventSerializer(Reply):
    identity = KeyField()
    kind = serializers.CharField(help_text="Later releases may add kinds.")
    at = InstantField()
    actor = serializers.CharField(allow_blank=True)
    fencing_token = NumberField()
    details = serializers.DictField()


class MessageSerializer(Reply):
    identity = KeyField()
    message_id = KeyField()
    data = Base64Field(allow_null=True)  # type: ignore[assignment]
    state = serializers.CharField()
    sent_at = InstantField()
    due_at = InstantField()
    attempts = NumberField()
    result = Base64Field(allow_null=True)
    error = serializers.CharField(allow_null=True, allow_blank=True)


class StatsSerializer(Reply):
    """Its help texts are those of the gauges too."""

    identities = NumberField(help_text="Identities with a record, snapshot, lease or message.")
    live_leases = NumberField(help_text="Leases that have not expired.")
    abandoned_leases = NumberField(help_text="Leases that expired without being released.")
    waiters = NumberField(help_text="Holds in line for an identity.")
    due_messages = NumberField(help_text="Waiting messages whose time has come.")
    timers = NumberField(help_text="Messages that wait for their delay or their next attempt.")
    running_messages = NumberField(help_text="Messages in a turn.")
    failed_messages = NumberField(help_text="Messages that have used up their attempts.")
    oldest_due_ms = NumberField(
        allow_null=True, help_text="How long the oldest due message has been due."
    )
    longest_idle_hold_ms = NumberField(
        allow_null=True, help_text="The longest that a live lease has gone without a write."
    )
