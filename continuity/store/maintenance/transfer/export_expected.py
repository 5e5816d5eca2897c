"""Reads the schedules and awaited replies of an export file, from format version 3 on."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from continuity.db.instants import to_epoch_ms
from continuity.models import CronSchedule
from continuity.models.messages import digest
from continuity.protocol import validation
from continuity.store.maintenance.transfer import export_messages
from continuity.store.maintenance.transfer.source import brief, instant, row_of, short_text
from continuity.store.messages import parts
from continuity.store.messages.reply_upkeep import Ask
from continuity.store.messages.schedule_upkeep import KeptSchedule

TABLES = {"schedules", "awaited_replies"}
_ASKS = "SELECT identity, number, message, asked_identity, asked_message_id FROM awaited_replies"


def repeats(file: sqlite3.Connection) -> Iterator[str]:
    keys = {"schedules": ["identity, name"], "awaited_replies": ["identity, message"]}
    yield from export_messages.repeats(file, keys)
    # A schedule's data and a reply are stored under these ids, beside the messages' parts.
    file.create_function("digest", 2, lambda *keys: digest(*map(str, keys)))
    for (key,) in file.execute(
        "SELECT id FROM (SELECT DISTINCT id FROM messages "
        "UNION ALL SELECT DISTINCT digest(identity, name) FROM schedules "
        "UNION ALL SELECT DISTINCT digest(message, identity) FROM awaited_replies) "
        "GROUP BY id HAVING COUNT(*) > 1"
    ):
        yield f"{brief(key)} is the id of more than one message, schedule or awaited reply."


def columns_of(row: CronSchedule) -> tuple[str, str, str, str, int]:
    """All but the payload, in their order."""
    return row.identity, row.name, row.cron, row.tz, to_epoch_ms(row.next_at)


def schedules_of(
    file: sqlite3.Connection, largest: int, unseal: Callable[..., bytes], identity: str
) -> Iterator[KeptSchedule]:
    """Verifying judges `cron` and `tz`, so that --allow-damage can carry invalid ones."""
    for name, cron, tz, next_at, stored in file.execute(
        "SELECT name, cron, tz, next_at, CASE WHEN typeof(payload) = 'blob' THEN payload END "
        "FROM schedules WHERE identity = ? ORDER BY name",
        [identity],
    ):
        with row_of("schedules", (identity, name)):
            row = CronSchedule(
                id=digest(identity, validation.key(name, "name")),
                identity=identity,
                name=name,
                cron=short_text(cron, "cron", validation.MAX_TEXT),
                tz=short_text(tz, "tz", validation.MAX_TEXT),
                next_at=instant(next_at, "next_at"),
            )
            payload = unseal(stored, "schedules", *columns_of(row))
            validation.size_of("The data of a schedule", len(payload) - parts.HEAD_SIZE, largest)
        yield KeptSchedule(row, partial(bytes, payload))


def asks_of(file: sqlite3.Connection, identity: str) -> Iterator[Ask]:
    return map(_ask, file.execute(f"{_ASKS} WHERE identity = ? ORDER BY number", [identity]))


def asks_beyond(file: sqlite3.Connection) -> Iterator[Ask]:
    """The awaited replies to messages that are not in the file."""
    outside = "SELECT asked_identity, message FROM awaited_replies"
    outside += " EXCEPT SELECT identity, id FROM messages"
    return map(_ask, file.execute(f"{_ASKS} WHERE (asked_identity, message) IN ({outside})"))


def _ask(values: Sequence[Any]) -> Ask:
    identity, number, message, asked_identity, message_id = values
    checks = export_messages.CHECKS
    with row_of("awaited_replies", (identity, number)):
        return Ask(
            validation.key(identity, "identity"),
            checks["number"](number, "number"),
            checks["id"](message, "message"),
            validation.key(asked_identity, "asked_identity"),
            checks["message_id"](message_id, "asked_message_id"),
        )
