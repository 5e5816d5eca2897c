"""Queries and time for the admin's record list, in a test database of up to 100,000 records."""

import statistics
import time
from datetime import UTC, datetime, timedelta

from django.contrib.auth import get_user_model
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.host import migrated

SIZES = (1000, 100_000)
REPEATS = 5


def add_agents(numbers: range) -> None:
    from continuity.models import ContinuityRecord, Fence, SessionSnapshot

    now, keys = datetime.now(UTC), [f"agent:{n:06}" for n in numbers]
    expiries = [now + timedelta(days=1), now - timedelta(days=1), None]
    bound = {"generation": 0, "checkpoint_version": 1}
    saved = {"fencing_token": 1, "revision": "", "size": 0, "saved_at": now - timedelta(days=2)}
    stored = {"entry": 1, "oldest_entry": 1, "whole_entry": 0, "payload": bytes(1000)}
    Fence.objects.bulk_create(
        (Fence(key, 1, True, "worker", 1000, expiries[n % 3]) for n, key in enumerate(keys)), 1000
    )
    ContinuityRecord.objects.bulk_create(
        (ContinuityRecord(key, "runtime", key, **bound) for key in keys), 1000
    )
    SessionSnapshot.objects.bulk_create(
        (SessionSnapshot(session_id=key, identity=key, **bound, **saved, **stored) for key in keys),
        1000,
    )


def measure(client: Client, size: int) -> None:
    for query in ("", f"p={size // 100}", "lease=expired", "stale=86400", "q=000777", "o=-8"):
        seconds = []
        for _ in range(REPEATS):
            with CaptureQueriesContext(connection) as captured:
                started = time.perf_counter()
                page = client.get(f"/admin/continuity/continuityrecord/?{query}")
                seconds.append(time.perf_counter() - started)
        if b"agent:" not in page.content:
            raise SystemExit(f"?{query} listed nothing.")
        selects = [each["sql"] for each in captured if each["sql"].startswith("SELECT")]
        payloads = sum("payload" in sql for sql in selects)
        median = statistics.median(seconds) * 1000
        print(f"{size:8,} ?{query:14} {len(selects):8} {payloads:9} {median:9.0f}")


def main() -> None:
    with migrated(scratch=True):
        client = Client(SERVER_NAME="localhost")
        client.force_login(get_user_model().objects.create_superuser("operator"))
        print(f"{'records':>8} {'page':15} {'queries':>8} {'payloads':>9} {'ms':>9}")
        for start, size in zip((0, *SIZES), SIZES, strict=False):
            add_agents(range(start, size))
            measure(client, size)


if __name__ == "__main__":
    main()
