"""A few agents in different states, so that a new admin has something to show.

No worker runs beside them. So each sample is already in the state that time would bring it to.
"""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db.models import F

from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinQueue
from continuity.store import ContinuityStore
from project.samples import frameworks, turns
from project.samples.workers import PREFIX, Worker, let_pass

POD = "support-worker-7d9f8c6b54-"


def load() -> None:
    """Does nothing if the samples are there already."""
    if Fence.objects.filter(identity__has_prefix=PREFIX).exists():
        return
    # The takeover, the refused write and the failure are staged, and no cause for a warning.
    logging.disable(logging.ERROR)
    try:
        _hung_after_losing_its_memory()
        turns.load()
        _in_other_states()
        frameworks.load()
    finally:
        logging.disable(logging.NOTSET)


def _hung_after_losing_its_memory() -> None:
    first = Worker(f"{PREFIX}support", f"{POD}q8m2k:1", ttl=30)
    first.start_session()
    first.converse(range(1, 9))
    second = Worker(first.identity, f"{POD}x2x4z:1")
    with suppress(StaleFencingToken):
        first.converse(range(9, 10))
    second.converse(range(9, 12))
    second.save([("user", "Are you still there?"), ("assistant", "Hello! How can I help you?")])
    store = ContinuityStore()
    for waiter in ("c7n5d:1", "v4t9w:1"):
        backend_of(store).run(JoinQueue(second.identity, POD + waiter))
    Inbox(store).send(second.identity, b"Hello? Where is my parcel?", message_id="chat-4107")
    let_pass(second.identity, timedelta(minutes=12))


def _in_other_states() -> None:
    busy = Worker(f"{PREFIX}billing", "worker-3")
    busy.start_session()
    busy.converse(range(1, 6))
    # No worker runs, so only a write that lies ahead keeps this agent from becoming idle.
    Fence.objects.filter(pk=busy.identity).update(written_at=F("expires_at"))

    crashed = Worker(f"{PREFIX}research", "worker-4", ttl=30)
    crashed.start_session()
    crashed.converse(range(1, 4))
    let_pass(crashed.identity, timedelta(hours=3))

    idle = Worker(f"{PREFIX}onboarding", "worker-3")
    for generation in (0, 1):
        idle.start_session(generation)
        idle.converse(range(1, 4))
    idle.release()
    let_pass(idle.identity, timedelta(days=9))
