"""All that a store holds, read through public names, as lists of JSON objects.

Releases have recorded what this returns, so add to it but change nothing.
"""

import json
from dataclasses import asdict
from datetime import datetime
from hashlib import sha256

from langgraph.types import Interrupt

from continuity.inbox import Inbox
from continuity.models import AccessGrant
from continuity.store import ContinuityStore
from tests.promises.releases.graph import SAVER

STORE = ContinuityStore()


def plain(value):
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return sha256(value).hexdigest()
    if isinstance(value, Interrupt):
        return [value.id, value.value]
    raise TypeError(value)


def digest(value):
    return sha256(json.dumps(value, default=plain, sort_keys=True).encode()).hexdigest()[:16]


def versions():
    for session in STORE.list_snapshots():
        for entry in STORE.list_history(session.session_id):
            snapshot = STORE.load_session_snapshot(entry.session_id, entry=entry.entry)
            yield {**asdict(entry), "data": snapshot.data}


def checkpoints():
    for each in SAVER.list(None):
        yield {
            **each.config["configurable"],
            "parent": each.parent_config and each.parent_config["configurable"]["checkpoint_id"],
            "checkpoint": digest(each.checkpoint),
            "metadata": digest(each.metadata),
            "pending_writes": [
                [task, channel, digest(value)] for task, channel, value in each.pending_writes
            ],
        }


def messages():
    inbox = Inbox(STORE)
    return (asdict(inbox.get(each.identity, each.message_id)) for each in inbox.list_messages())


def everything():
    found = {
        "highest token": [{"fencing_token": STORE.max_fencing_token()}],
        "records": map(asdict, STORE.list_records()),
        # Whether a lease is live depends on when it is read.
        "leases": ({**asdict(each), "live": None} for each in STORE.list_leases()),
        "snapshots": (
            asdict(STORE.load_session_snapshot(each.session_id)) for each in STORE.list_snapshots()
        ),
        "versions": versions(),
        "events": map(asdict, STORE.list_events()),
        "grants": AccessGrant.objects.order_by("pk").values("user__username", "prefix", "level"),
        "checkpoints": checkpoints(),
        "messages": messages(),
    }
    return json.loads(json.dumps({name: list(each) for name, each in found.items()}, default=plain))
