"""Makes operations of the arguments of the calls that an inbox and a turn both have."""

from datetime import datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

from continuity.protocol import cron, tracing, validation
from continuity.protocol.backend import Backend
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.schedules import SetSchedule, Unschedule
from continuity.types import Data, Duration, Key


def checked_key(identity: Key, message_id: Key) -> tuple[str, str]:
    return validation.key(identity, "identity"), validation.key(message_id, "message_id")


def checked_send(
    backend: Backend,
    identity: Key,
    data: Data,
    message_id: Key | None,
    delay: Duration,
    at: datetime | None,
    name: Key | None,
    *,
    interrupt: bool = False,
    reply: bool = False,
) -> Send:
    return Send(
        *checked_key(identity, uuid4() if message_id is None else message_id),
        validation.message_data("A message", data, backend.max_message_bytes),
        validation.delay_ms(delay),
        interrupt=validation.boolean(interrupt, "interrupt"),
        name=None if name is None else validation.key(name, "name"),
        at=None if at is None else validation.due_time(at),
        reply=validation.boolean(reply, "reply"),
        has_new_id=message_id is None,
        trace=tracing.current(),
    )


def checked_cancel(identity: Key, message_id: Key | None, name: Key | None) -> Cancel | CancelNamed:
    if message_id is not None and name is None:
        return Cancel(*checked_key(identity, message_id))
    if name is not None and message_id is None:
        return CancelNamed(*_checked_name(identity, name))
    raise validation.invalid("message_id", "or name must be given, but not both")


def checked_schedule(
    backend: Backend, identity: Key, name: Key, data: Data, expression: str, tz: str | ZoneInfo
) -> SetSchedule:
    return SetSchedule(
        *_checked_name(identity, name),
        validation.message_data("A message", data, backend.max_message_bytes),
        cron.expression(expression),
        cron.time_zone(tz),
    )


def checked_unschedule(identity: Key, name: Key) -> Unschedule:
    return Unschedule(*_checked_name(identity, name))


def _checked_name(identity: Key, name: Key) -> tuple[str, str]:
    return validation.key(identity, "identity"), validation.key(name, "name")
