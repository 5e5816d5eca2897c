"""Reads the messages of an export file, from format version 2 on."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from continuity.conf import config
from continuity.models.messages import REPLACED
from continuity.protocol import tracing, validation
from continuity.store.maintenance.transfer.source import brief, flag, instant, row_of
from continuity.store.messages import parts, rows
from continuity.store.messages.upkeep import KeptMessage, Part
from continuity.types import RUNNING

TABLES = {"messages", "message_parts"}
KEYS = {
    "messages": ("id", "identity, message_id", "identity, number"),
    "message_parts": ("message, slot",),
}
# The column has 31 bits, and later askers need room.
MOST_ASKERS = 10**9
# In bytes, for the kinds of slot that MAX_MESSAGE_BYTES does not apply to.
OWN_LIMITS = {
    # JSON takes up to six bytes for a character.
    "attempt": 6 * (validation.MAX_ERROR_TEXT + validation.MAX_TEXT) + 200,
    "error": 4 * validation.MAX_ERROR_TEXT,
    "name": 4 * validation.MAX_TEXT + 100,
    "more": 40 * validation.MAX_INBOX_BATCH,
    "reply": 6 * (validation.MAX_ERROR_TEXT + 2 * validation.MAX_TEXT) + 200,
    "trace": 56 + tracing.LONGEST_STATE,
}


def _matching(pattern: str) -> Callable[[object, str], str]:
    def check(value: object, field: str) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise validation.invalid(field, f"must match {pattern}")
        return value

    return check


def _message_id(value: object, field: str) -> str:
    if isinstance(value, str) and re.fullmatch(f"{REPLACED}[0-9]{{1,16}}", value):
        return value
    return validation.key(value, field)


def _resting_state(value: object, field: str) -> str:
    if value == RUNNING:
        raise validation.invalid(field, "must not be running")
    return validation.state(value, field)


def _optional_instant(value: object, field: str) -> datetime | None:
    return None if value is None else instant(value, field)


def _optional_entry(value: object, field: str) -> int | None:
    return None if value is None else validation.number(value, field, lowest=1)


def _optional_id(value: object, field: str) -> str | None:
    return None if value is None else _id(value, field)


def _holder(value: object, field: str) -> str:
    return "" if value == "" else validation.holder(value, field)


def _name(value: object, field: str) -> str:
    return "" if value == "" else validation.key(value, field)


_count = partial(validation.number, highest=validation.MAX_ATTEMPTS)
_id = _matching("[0-9a-f]{32}")
_slot = _matching(parts.SLOT)
# The file's columns in their order, by their names in the model.
CHECKS: dict[str, Callable[[Any, str], Any]] = {
    "id": _id,
    "identity": validation.key,
    "message_id": _message_id,
    "number": partial(validation.number, lowest=1, highest=validation.MAX_IMPORTED_FENCE),
    "state": _resting_state,
    "lane": partial(validation.number, highest=rows.ENDED),
    "sent_at": instant,
    "due_at": instant,
    "retry_at": _optional_instant,
    "ended_at": _optional_instant,
    "attempts": _count,
    "crashes": _count,
    "fencing_token": validation.number,
    "leader": _matching("([0-9a-f]{32})?"),
    "sender": _matching("([0-9a-f]{32})?"),
    "has_followers": flag,
    "has_result": flag,
    "attempt_number": partial(validation.number, highest=validation.MAX_IMPORTED_FENCE),
    "holder": _holder,
    "started_at": _optional_instant,
    "entry": _optional_entry,
    "interrupted_at": _optional_instant,
    "name": _name,
    "askers": partial(validation.number, highest=MOST_ASKERS),
    "caused_by": _optional_id,
}
# What to select for the columns that version 2 lacks.
NEW_IN_VERSION_3 = {
    "sender": "''",
    "attempt_number": "0",
    "holder": "''",
    "started_at": "NULL",
    "entry": "NULL",
    "interrupted_at": "NULL",
    "name": "''",
    "askers": "0",
    "caused_by": "NULL",
}


def repeats(file: sqlite3.Connection, keys: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`keys` has each table's unique keys."""
    for table, each in keys.items():
        for key in each:
            for row in file.execute(
                f"SELECT {key} FROM {table} GROUP BY {key} HAVING COUNT(*) > 1"
            ):
                yield f"{brief(row)} is in {table} more than once."


def messages_of(
    file: sqlite3.Connection,
    version: int,
    largest: int,
    unseal: Callable[..., bytes],
    identity: str,
) -> Iterator[KeptMessage]:
    def parts_of(message: str) -> Iterator[Part]:
        query = (
            "SELECT slot, CASE WHEN typeof(payload) = 'blob' THEN payload END FROM message_parts"
        )
        for slot, stored in file.execute(f"{query} WHERE message = ? ORDER BY slot", [message]):
            with row_of("message_parts", (message, slot)):
                own_limit = own_limits.get(_slot(slot, "slot").partition(":")[0])
                payload = unseal(stored, "message_parts", identity, message, slot)
                size = len(payload) - parts.HEAD_SIZE
                validation.size_of("A part of a message", size, own_limit or largest)
            yield slot, partial(bytes, payload)

    own_limits = {**OWN_LIMITS, parts.JOURNAL: config().largest_journal}
    in_file = {"crashes": "deaths", **(NEW_IN_VERSION_3 if version < 3 else {})}
    columns = [in_file.get(name, name) for name in CHECKS]
    query = f"SELECT {', '.join(columns)} FROM messages WHERE identity = ? ORDER BY number"
    for values in file.execute(query, [identity]):
        with row_of("messages", values[1:3]):
            checked = zip(CHECKS.items(), values, strict=True)
            row = rows.new(**{name: check(value, name) for (name, check), value in checked})
        yield KeptMessage(row, partial(parts_of, row.id))
