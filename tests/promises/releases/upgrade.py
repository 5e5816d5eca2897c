"""Loads a release's dump into the empty database of its settings, upgrades it, and works on.

It is a process of its own because the store's threads keep their connections.
"""

import json
import sys
from pathlib import Path

import django
import pytest
from django.core.management import call_command
from django.test import override_settings
from langgraph.types import Command

from continuity.errors import EncryptionKeyMissing, StaleFencingToken
from continuity.inbox import Inbox
from tests.promises.fixtures import story
from tests.promises.releases import ENCRYPTED, dumps

django.setup()

from tests.promises.releases import graph, mid_work, reading, writing  # noqa: E402

STORE = writing.STORE
# Raising the floor puts every fence one above it.
FIRST_TOKEN = writing.FLOOR + 2


def only_what_was_encrypted_needs_the_key():
    assert STORE.load_session_snapshot("plain:böb😀:会話")
    assert graph.SAVER.get(graph.on("plain 支援/1"))
    with pytest.raises(EncryptionKeyMissing):
        STORE.load_session_snapshot("encrypted:böb😀:会話")
    with pytest.raises(EncryptionKeyMissing):
        graph.SAVER.get(graph.on("encrypted 支援/1"))


def nothing_is_written_without_the_key():
    with pytest.raises(EncryptionKeyMissing, match="The store is encrypted"):
        Inbox(STORE).send("new", b"secret")


def the_floor_stands():
    for identity in ("below-the-floor", "unseen"):
        with pytest.raises(StaleFencingToken):
            STORE.delete_continuity_record(identity, fencing_token=writing.FLOOR)
    assert writing.acquire("unseen") == FIRST_TOKEN


def a_revoked_token_stays_stale():
    with pytest.raises(StaleFencingToken):
        STORE.delete_continuity_record("deleted:é", fencing_token=FIRST_TOKEN)


def the_holder_saves_until_it_is_superseded(identity):
    token, session_id = FIRST_TOKEN, f"{identity}:会話"

    def save(version):
        STORE.save_session_snapshot(
            identity,
            session_id,
            b"upgraded",
            generation=3,
            checkpoint_version=version,
            fencing_token=token,
        )

    assert STORE.renew_leases([{"identity": identity, "fencing_token": token}])[identity]
    assert not STORE.acquire_leases([identity], "rival")[identity]
    save(100)
    assert writing.acquire(identity) == token + 1
    with pytest.raises(StaleFencingToken):
        save(101)
    for entry, data in enumerate([*writing.VERSIONS, b"upgraded"], 1):
        assert STORE.load_session_snapshot(session_id, entry=entry).data == data


def a_hold_goes_on_from_the_reset():
    with STORE.hold("reset:é") as agent:
        assert (agent.load(), agent.record.generation) == (story(1), 1)
        assert agent.save(story(2)).checkpoint_version == 2


def the_interrupted_run_resumes(thread_id):
    # A thread that was held takes no write from outside a hold.
    with pytest.raises(StaleFencingToken):
        graph.GRAPH.update_state(graph.on(thread_id), {"log": ["stale"]}, as_node="draft")
    expected = {
        "log": ["héllo 😀", "noted " * 400],
        "document": f"{story(90).decode()} drafted approved",
    }
    assert graph.run(thread_id, Command(resume="approved")) == expected
    assert graph.GRAPH.get_state(graph.on(thread_id)).values == expected


def main(dump, report):
    """Reports what it read before it wrote anything."""
    dumps.load(dump.read_text(encoding="utf-8"))
    call_command("migrate", verbosity=0)
    only_what_was_encrypted_needs_the_key()
    nothing_is_written_without_the_key()
    with override_settings(CONTINUITY=ENCRYPTED):
        report.write_text(json.dumps(found := reading.everything()))
        call_command("continuity_verify")
        the_floor_stands()
        a_revoked_token_stays_stale()
        a_hold_goes_on_from_the_reset()
        for kind in ("plain", "encrypted"):
            the_holder_saves_until_it_is_superseded(f"{kind}:böb😀")
            the_interrupted_run_resumes(f"{kind} 支援/1")
            # 0.1.0 had no inbox.
            if found["messages"]:
                mid_work.finish(kind)
        call_command("continuity_reencrypt")
        call_command("continuity_verify")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
