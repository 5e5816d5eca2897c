"""Fills a store with some of everything, through public names alone.

`upgrade` expects this in every dump, so add to it but change nothing.
"""

from contextlib import suppress

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import override_settings

from continuity.errors import StaleFencingToken
from continuity.store import ContinuityStore
from continuity.types import Record
from tests.promises.fixtures import story, vast
from tests.promises.releases import ENCRYPTED, graph, mid_work

STORE = ContinuityStore()
FLOOR = 2**40
# Nothing, bytes that do not compress, bytes that do, deltas, and two parts.
VERSIONS = [story(7), b"", bytes(range(256)), story(9), story(10), vast(1), vast(2)]


def acquire(identity, holder="wörker"):
    return STORE.acquire_leases([identity], holder, ttl=60)[identity].fencing_token


def leased_agent(identity):
    """Its lease is left standing."""
    token, session_id = acquire(identity), f"{identity}:会話"
    record = Record(identity, "runtime-é", session_id, 3, 0)
    STORE.upsert_continuity_record(record, fencing_token=token)
    for version, data in enumerate(VERSIONS, 11):
        STORE.save_session_snapshot(
            identity,
            session_id,
            data,
            generation=3,
            checkpoint_version=version,
            fencing_token=token,
        )


def interrupted_thread(thread_id):
    graph.run(thread_id, {"log": ["héllo 😀"], "document": story(90).decode()})


def reset_agent(identity):
    """The history of its first session is partly plain and partly encrypted."""
    with STORE.hold(identity, holder="wörker") as agent:
        agent.save(story(20))
        agent.save(story(21))
    with override_settings(CONTINUITY=ENCRYPTED), STORE.hold(identity, holder="wörker") as agent:
        agent.save(story(22))
        agent.reset()
        agent.save(story(1))


def revoked_and_deleted(identity):
    """It has a lease and events, but no record."""
    token = acquire(identity)
    STORE.upsert_continuity_record(Record(identity, "r", "gone", 0, 0), fencing_token=token)
    STORE.revoke_lease(identity, fencing_token=token)
    with suppress(StaleFencingToken):
        STORE.delete_continuity_record(identity, fencing_token=token)
    STORE.delete_continuity_record(identity, fencing_token=acquire(identity, "janitor"))


def fill():
    acquire("below-the-floor")
    STORE.raise_fencing_floor(FLOOR)
    leased_agent("plain:böb😀")
    interrupted_thread("plain 支援/1")
    with override_settings(CONTINUITY=ENCRYPTED):
        leased_agent("encrypted:böb😀")
        interrupted_thread("encrypted 支援/1")
    reset_agent("reset:é")
    revoked_and_deleted("deleted:é")
    mid_work.leave("plain")
    with override_settings(CONTINUITY=ENCRYPTED):
        mid_work.leave("encrypted")
    User.objects.create(username="robot")
    call_command("continuity_grant", "robot", "plain:bö", "write")
