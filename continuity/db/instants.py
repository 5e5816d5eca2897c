"""Times are stored as milliseconds since 1970, which no time zone setting can shift."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def from_epoch_ms(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND


def to_epoch_ms(instant: datetime) -> int:
    return (instant.astimezone(UTC) - EPOCH) // MILLISECOND
