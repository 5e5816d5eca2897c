"""The server's time, for request ids. A slow clock makes new requests look like late copies."""

from contextlib import suppress
from email.utils import parsedate_to_datetime

from continuity.protocol import request_ids

# The Date header has whole seconds and may be a little old, so a clock this close is left alone.
TOLERANCE_MS = 5000


class ServerClock:
    _correction_ms = 0

    def now_ms(self) -> int:
        return request_ids.now_ms() + self._correction_ms

    def note_date(self, header: str | None) -> None:
        with suppress(ValueError, OverflowError):
            ahead_ms = (
                int(parsedate_to_datetime(header or "").timestamp() * 1000) - request_ids.now_ms()
            )
            self._correction_ms = ahead_ms if abs(ahead_ms) > TOLERANCE_MS else 0
