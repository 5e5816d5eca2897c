"""The snapshot of a session: one JSON document with its own state and all of its events."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Self

from google.adk.events import Event
from google.adk.sessions import Session
from google.adk.sessions.base_session_service import GetSessionConfig
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from continuity.contrib.adk.shared_document import StateValues, Update
from continuity.contrib.json_document import Format
from continuity.protocol import validation

FORMAT = Format(
    "adk-session",
    1,
    "a session of ADK",
    {
        **dict.fromkeys(("app_name", "user_id", "id"), str),
        **{"last_update_time": float, "state": dict, "events": list},
        **{"updates": list, "messages": dict},
    },
)

StoredEvent = dict[str, Any]


@dataclass
class StoredSession:
    app_name: str
    user_id: str
    id: str
    last_update_time: float
    """Rises with every event, so it also serves as the version of a copy of the session."""
    state: StateValues = field(default_factory=dict)
    events: list[StoredEvent] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)
    """The last write's updates to shared state, in case its writer died before applying them."""
    messages: dict[str, list[int]] = field(default_factory=dict)
    """For each message that release 0.2.0 ran, the range of events that its run added."""

    @classmethod
    def deleted(cls) -> Self:
        """The tombstone that a turn saves for a deleted session: a save cannot be undone."""
        return cls("", "", "", 0.0)

    def unless_deleted(self) -> Self | None:
        return self if self.id else None

    @classmethod
    def decode(cls, data: bytes | None, identity: str) -> Self | None:
        if data is None:
            return None
        content = FORMAT.decode(data, identity)
        content["updates"] = [Update(**each) for each in content["updates"]]
        return cls(**content)

    def encode(self) -> bytes:
        return FORMAT.encode(vars(self) | {"updates": list(map(vars, self.updates))}, "state")

    def has(self, event: StoredEvent) -> bool:
        return any(each == event for each in self.events if each["id"] == event["id"])

    def add(self, event: StoredEvent) -> None:
        self.events.append(event)
        later = math.nextafter(self.last_update_time, math.inf)
        self.last_update_time = max(float(event["timestamp"]), later)

    def is_unchanged_since(self, copy: Session) -> bool:
        if copy.last_update_time:
            return copy.last_update_time == self.last_update_time
        # The caller built this Session. ADK's database service also compares its last event.
        return [each.id for each in copy.events[-1:]] == [each["id"] for each in self.events[-1:]]

    def as_session(self, shared: StateValues, config: GetSessionConfig | None) -> Session:
        events = self.events
        if config and config.after_timestamp is not None:
            events = [each for each in events if each["timestamp"] >= config.after_timestamp]
        if config and config.num_recent_events is not None:
            events = events[max(len(events) - config.num_recent_events, 0) :]
        return Session(
            app_name=self.app_name,
            user_id=self.user_id,
            id=self.id,
            last_update_time=self.last_update_time,
            # A copy, because ADK changes a state's lists and dicts in place.
            state=json.loads(json.dumps(self.state | shared)),
            events=list(map(as_event, events)),
        )


def as_event(stored: StoredEvent) -> Event:
    # Validated as JSON, because only then do ADK's models decode bytes from base64.
    return Event.model_validate_json(json.dumps(stored))


def as_json(model: BaseModel, given_as: str) -> dict[str, Any]:
    try:
        return model.model_dump(mode="json", exclude_none=True)
    except ValueError as error:
        # Pydantic wraps whatever is raised in a serializer, also Ctrl-C and Celery's time limit.
        cause: BaseException = error
        while isinstance(cause, PydanticSerializationError) and cause.__cause__:
            cause = cause.__cause__
        if not isinstance(cause, ValueError | TypeError | RecursionError):
            raise cause from None
        raise validation.invalid(given_as, f"must be JSON values: {error}") from None
