"""The store's values as JSON."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from rest_framework.renderers import JSONRenderer
from rest_framework.utils.encoders import JSONEncoder

from continuity.protocol import codec

STATS_HELP = {
    "identities": "Identities with a record, snapshot, lease or message.",
    "live_leases": "Leases that have not expired.",
    "abandoned_leases": "Leases that expired without being released.",
    "waiters": "Holds in the queue for an identity.",
    "due_messages": "Waiting messages whose time has come.",
    "timers": "Messages that wait for their delay.",
    "retrying_messages": "Messages that wait for their next attempt.",
    "running_messages": "Messages in a turn.",
    "failing_messages": "Messages that have failed three times or more, and will be tried again.",
    "late_messages": "Waiting messages that first fell due over five minutes ago.",
    "late_schedules": "Schedules whose tick no worker has sent for five minutes.",
    "paused_prefixes": "Prefixes under which no turn may begin.",
    "failed_messages": "Messages that have used up their attempts.",
    "oldest_due_ms": "How long ago the oldest due or retrying message first fell due.",
    "longest_idle_hold_ms": "The longest that a live lease has gone without a write.",
}
"""For the gauges and the OpenAPI schema."""


def as_json(value: object, kind: Any = None) -> Any:
    """For `Renderer`. If `kind` is a dataclass, the further fields of a subclass are left out."""
    if codec.is_object(kind):
        value = {each.name: getattr(value, each.name) for each in codec.fields_of(kind)}
    return msgspec.to_builtins(value, builtin_types=[datetime])


def instant(value: datetime) -> str:
    """The API's times have exactly three decimals, where msgspec would give six or none."""
    return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _Encoder(JSONEncoder):
    def default(self, obj: Any) -> Any:
        return instant(obj) if isinstance(obj, datetime) else super().default(obj)


class Renderer(JSONRenderer):
    encoder_class = _Encoder
