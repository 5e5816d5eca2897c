"""Queries and time for the admin's pages, in a test database of up to 100,000 identities."""

import re
import statistics
import time
import timeit
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import expect
from continuity import models
from continuity.store import ContinuityStore

SIZES = (1000, 100_000)
REPEATS = 5


def add_agents(numbers: range) -> None:
    """Each agent has a record, a snapshot and an event. For one in ten it sends two messages."""
    now, keys = datetime.now(UTC), [f"agent:{n:06}" for n in numbers]
    before = now - timedelta(days=2)
    expiries = [now + timedelta(days=1), now - timedelta(days=1), None]
    bound = {"generation": 0, "checkpoint_version": 1}
    saved = {"fencing_token": 1, "revision": "", "size": 0, "saved_at": before}
    saved |= {"entry": 1, "oldest_entry": 1, "whole_entry": 0, "payload": bytes(1000)}
    event = {"kind": "lease_acquired", "at": before, "by_operator": False, "fencing_token": 1}
    message = {"state": "waiting", "lane": 1, "sent_at": before, "due_at": before, "number": 1}
    message |= dict.fromkeys(["attempts", "crashes", "fencing_token"], 0)
    message |= {"message_id": "m", "has_followers": False, "has_result": False}
    sent_to = [key + twin for key in keys[::10] for twin in ("", ":new")]
    by_table: list[list[Any]] = [
        [
            models.Fence(key, 1, True, "worker", 1000, expiries[n % 3], acquired_at=before)
            for n, key in enumerate(keys)
        ],
        [models.ContinuityRecord(key, "runtime", key, **bound) for key in keys],
        [models.SessionOwner(key, key) for key in keys],
        [models.SessionSnapshot(session_id=key, identity=key, **bound, **saved) for key in keys],
        [models.AuditEvent(identity=key, details={"holder": "worker"}, **event) for key in keys],
        [models.Mailbox(key, 1) for key in sent_to],
        [models.InboxMessage(key, key, **message) for key in sent_to],
    ]
    for rows in by_table:
        type(rows[0]).objects.bulk_create(rows, 1000)
    if connection.vendor == "postgresql":
        # Autovacuum would soon gather these statistics.
        connection.cursor().execute("VACUUM ANALYZE")
    elif connection.vendor == "mysql":
        # InnoDB would soon gather these statistics.
        names = ", ".join(rows[0]._meta.db_table for rows in by_table)
        connection.cursor().execute(f"ANALYZE TABLE {names}")


def measure(client: Client, size: int) -> Iterator[tables.Row]:
    queries = "", f"p={size // 100}", "lease=expired", "lease=live&stale=300", "o=-4", "q=000777"
    agent = "continuityrecord/agent_3A000770"
    others = (
        "",
        "overview/",
        f"{agent}/change/",
        f"{agent}/message/?id=m",
        "inboxmessage/?state=late",
    )
    for address in (*(f"continuityrecord/?{each}" for each in queries), *others):
        seconds = []
        for _ in range(REPEATS):
            with CaptureQueriesContext(connection) as captured:
                started = time.perf_counter()
                page = client.get(f"/admin/continuity/{address}")
                seconds.append(time.perf_counter() - started)
        expect(re.search(rb"agent:|need a look", page.content), f"{address} showed nothing.")
        selects = [each["sql"] for each in captured if re.match(r"\(?SELECT", each["sql"])]
        yield (
            address or "the app's first page",
            str(len(selects)),
            f"{statistics.median(seconds) * 1000:.0f}",
        )
    seconds = timeit.repeat(ContinuityStore().stats, number=1, repeat=REPEATS)
    yield "stats()", "", f"{statistics.median(seconds) * 1000:.0f}"


def run(host: Host, options: Options) -> None:
    client = Client(SERVER_NAME="localhost")
    client.force_login(get_user_model().objects.create_superuser("operator"))
    for start, size in pairwise((0, *(SIZES[:1] if options.quick else SIZES))):
        add_agents(range(start, size))
        tables.show(f"{size:,} agents", ["page", "queries", "ms"], measure(client, size))
