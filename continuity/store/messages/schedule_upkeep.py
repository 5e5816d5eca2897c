"""An identity's schedules as a whole, for verifying, exporting and importing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.db.models import F

from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing, InvalidRequest
from continuity.models import CronSchedule
from continuity.models.messages import digest
from continuity.protocol import cron
from continuity.store.messages import parts, schedules
from continuity.store.storage import codec, versions
from continuity.store.waiting import notifications


@dataclass(frozen=True)
class KeptSchedule:
    row: CronSchedule
    part: Callable[[], bytes]
    """Reads and decrypts the payload of its data."""

    def salvaged_part(self) -> bytes:
        """Empty if it cannot be decrypted, which verify reports."""
        with versions.reading(parts.name_of(self.row, parts.DATA)), suppress(codec.Damage):
            return self.part()
        return b""


def all_of(transaction: Transaction, identity: str) -> Iterator[KeptSchedule]:
    """In the order of their names."""

    def part_of(row: CronSchedule) -> bytes:
        payload = parts.fetch(transaction, [row], parts.DATA).get(row.id)
        return parts.opener(transaction, row, parts.DATA, payload)() if payload else b""

    own = transaction.compiled(CronSchedule).without_lock().filter(identity=identity)
    for row in schedules.fetch(own.order_by("name")):
        yield KeptSchedule(row, partial(part_of, row))


def problems(kept: Iterable[KeptSchedule]) -> Iterator[str]:
    for schedule in kept:
        row = schedule.row
        try:
            with versions.reading(parts.name_of(row, parts.DATA)):
                parts.decode(schedule.part())
        except (Corruption, EncryptionKeyMissing) as error:
            yield error.detail
        try:
            cron.time_zone(row.tz)
            if cron.expression(row.cron) != row.cron:
                yield f"The cron of schedule {row.name!r} must have single spaces."
        except InvalidRequest as error:
            yield f"Schedule {row.name!r} is invalid: {error}"
        if row.id != digest(row.identity, row.name):
            yield f"Schedule {row.name!r} cannot be found by its name."


def insert(transaction: Transaction, kept: Iterable[KeptSchedule], not_before: datetime) -> None:
    """No tick is sent before that time, or before start()."""
    for schedule in kept:
        row = schedule.row
        transaction.compiled(CronSchedule).create(
            id=row.id,
            identity=row.identity,
            name=row.name,
            cron=row.cron,
            tz=row.tz,
            next_at=row.next_at,
            fire_at=max(row.next_at, not_before),
        )
        parts.add_encoded(transaction, row, {parts.DATA: schedule.salvaged_part()})


def start(transaction: Transaction, identities: Sequence[str]) -> None:
    held = transaction.rows(CronSchedule).filter(identity__in=identities, fire_at__gt=F("next_at"))
    if held.update(fire_at=F("next_at")):
        notifications.work_arrived(transaction)
