"""The parts that describe a message's attempts and their steps. docs/storage.md has the format."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from continuity.db.instants import to_epoch_ms
from continuity.models import InboxMessage
from continuity.store.storage import codec
from continuity.types import CANCELLED, ERROR, HANDED_BACK, LOST, POSTPONED

PREFIX = "attempt:"
# A running attempt, and one that has committed, are described by their message's row.
OUTCOMES = ERROR, POSTPONED, HANDED_BACK, LOST, CANCELLED
# The end of the year 9999, beyond which there is no datetime.
Instant = Annotated[int, Meta(ge=0, le=253_402_300_799_999)]


class AttemptEnd(Struct):
    holder: str
    started_at: Instant
    ended_at: Instant | None
    outcome: Annotated[str, Meta(pattern=rf"^({'|'.join(OUTCOMES)})\Z")]
    error: str | None


class StepStart(Struct):
    step: str
    """The full name, from which the step's key follows."""
    started_at: Instant
    reused: bool


class StepEnd(Struct):
    ended_at: Instant


Content = AttemptEnd | StepStart | StepEnd


def attempt_slot(number: int) -> str:
    """Padded, so that the slots of consecutive attempts are one range of the index."""
    return f"{PREFIX}{number:016}"


def start_slot(number: int, position: int) -> str:
    return f"{attempt_slot(number)}:{position}"


def end_slot(number: int, position: int) -> str:
    return f"{start_slot(number, position)}:end"


def number_in(slot: str) -> int:
    return int(slot.split(":")[1])


def position_in(slot: str) -> int:
    return int(slot.split(":")[2])


def attempt_end(
    row: InboxMessage, ended_at: datetime | None, outcome: str, error: str | None = None
) -> bytes:
    """Describes the row's latest attempt."""
    ended = to_epoch_ms(ended_at) if ended_at else None
    return dump(AttemptEnd(row.holder, to_epoch_ms(row.started_at), ended, outcome, error))


def dump(content: Content) -> bytes:
    return msgspec.json.encode(content)


def parse(slot: str, content: bytes) -> Content:
    kinds: list[type[Content]] = [AttemptEnd, StepStart, StepEnd]
    try:
        return msgspec.json.decode(content, type=kinds[slot.count(":") - 1])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise codec.Damage("is not in the format of its slot") from None
