"""Stores schedules in bulk, as inbox.schedule() would one at a time."""

from continuity.db.instants import MILLISECOND
from continuity.db.transactions import Database
from continuity.models import CronSchedule, Mailbox
from continuity.models.messages import digest
from continuity.store.messages import parts

NAME, DATA, DAY = "digest", b"tick", 86_400_000


def add_schedules(numbers, due_in_ms=DAY, prefix="digest:"):
    """Each has an identity of its own. All fall due at the same instant, and then once a year."""

    def write(txn):
        at = txn.now + due_in_ms * MILLISECOND
        same = {"name": NAME, "cron": "@yearly", "tz": "UTC", "next_at": at, "fire_at": at}
        identities = [f"{prefix}{number}" for number in numbers]
        new = [{"id": digest(each, NAME), "identity": each, **same} for each in identities]
        txn.compiled(CronSchedule).create_many(new)
        txn.compiled(Mailbox).create_many([{"identity": i, "last_number": 1} for i in identities])
        owners = [parts.Ids(each["id"], each["identity"], "") for each in new]
        parts.add_many(txn, [(each, parts.DATA, parts.encode(DATA)) for each in owners])

    Database("default", timeout=3600).write(write)
