"""The JSON of each route, written out."""

from datetime import datetime
from unittest.mock import ANY
from urllib.parse import unquote

import pytest

from continuity.models import SessionSnapshot
from continuity.types import revision_of
from tests.support.api import error_of, segment
from tests.support.calls import AWKWARD_KEYS, acquire, bind, nothing_changes, save
from tests.support.databases import database_unreachable, fence_locked

pytestmark = [pytest.mark.by_version, pytest.mark.on_lowest]

GRANT = {"identity": "a", "fencing_token": 1}
STORED_RECORD = {
    "identity": "a",
    "agent_runtime_id": "runtime",
    "session_id": "s",
    "generation": 0,
    "checkpoint_version": 0,
}
INFO = {
    "session_id": "s",
    "identity": "a",
    "generation": 0,
    "checkpoint_version": 1,
    "fencing_token": 1,
    "revision": revision_of(b"state"),
    "size": 5,
    "saved_at": ANY,
}


def test_the_json_of_an_acquire(api, store):
    acquire(store, "b", "rival")
    reply = api.post("leases/acquire/", identities=["a", "b"], holder="worker", ttl_ms=1001)
    assert reply.json() == {
        "results": {
            "a": {"status": "acquired", "fencing_token": 1, "holder": "worker", "ttl_ms": 1001},
            "b": {"status": "held", "holder": "rival", "expires_in_ms": ANY},
        }
    }


def test_a_grant_has_a_snapshot_or_no_such_key(api, store):
    def grant():
        asked = {"identities": ["a"], "holder": "worker", "with_records": True}
        return api.post("leases/acquire/", **asked, with_snapshot=True).json()["results"]["a"]

    bind(store)
    first = grant()
    assert "snapshot" not in first
    save(store, token=first["fencing_token"], data=b"state")
    assert grant()["snapshot"]["data"] == "c3RhdGU="


def test_the_json_of_a_renewal(api, store):
    acquire(store)
    reply = api.post("leases/renew/", grants=[GRANT, {**GRANT, "identity": "b"}])
    assert reply.json() == {
        "results": {
            "a": {"status": "renewed", "fencing_token": 1, "holder": "worker", "ttl_ms": 30_000},
            "b": {"status": "lost"},
        }
    }


def test_the_json_of_a_lease_list_and_a_release(api, store):
    acquire(store)
    lease = {"identity": "a", "holder": "worker", "fence": 1, "live": True, "expires_at": ANY}
    assert api.get("leases/").json() == {"results": [lease], "next": None}
    assert api.post("leases/release/", grants=[GRANT]).status_code == 204
    assert api.get("leases/").json()["results"] == []


def test_the_json_of_a_revoke_and_of_the_highest_fence(api, store):
    acquire(store)
    assert api.post("leases/revoke/", **GRANT).json() == {"revoked": True}
    assert api.post("leases/revoke/", **GRANT).json() == {"revoked": False}
    assert api.get("fencing/").json() == {"max_fencing_token": 2}


def test_the_json_of_the_record_routes(api):
    assert api.bind(fencing_token=3).json() == STORED_RECORD
    assert api.get("records/a/").json() == {**STORED_RECORD, "fence": 3}
    assert api.get("records/").json()["results"] == [{**STORED_RECORD, "fence": 3}]
    assert api.post("resolve/", identities=["a", "b"]).json() == {
        "results": {
            "a": {"state": "ready", "record": STORED_RECORD},
            "b": {"state": "uninitialized"},
        }
    }
    assert api.delete("records/a/", fencing_token=3).status_code == 204
    missing = api.get("records/a/")
    assert missing.status_code == 404
    assert missing.json() == {"code": "not_found", "detail": ANY, "identity": "a"}


def test_the_replies_of_the_snapshot_routes(api, store):
    info = api.save(revision=INFO["revision"]).json()
    assert info == INFO
    assert datetime.fromisoformat(info["saved_at"]) == store.load_session_snapshot("s").saved_at
    assert api.get("snapshots/").json()["results"] == [info]

    loaded = api.get("snapshots/s/")
    assert (loaded.content, loaded["Content-Type"]) == (b"state", "application/octet-stream")
    assert loaded["Continuity-Checkpoint-Version"] == "1"
    in_headers = {name: unquote(loaded[f"Continuity-{name.replace('_', '-')}"]) for name in info}
    assert in_headers == {name: str(value) for name, value in info.items()}
    assert "no-store" in loaded["Cache-Control"]

    assert api.delete("snapshots/s/", revision="other").json() == {"deleted": False}
    assert api.delete("snapshots/s/", revision=info["revision"]).json() == {"deleted": True}
    assert api.get("snapshots/s/").json() == {"code": "not_found", "detail": ANY, "session_id": "s"}


@pytest.mark.parametrize(
    "content_type",
    [
        "",
        "application/json",
        "multipart/form-data",
        "text/plain; charset=latin-1",
        "a/b; charset=x",
    ],
)
def test_the_content_type_changes_neither_the_bytes_nor_the_query(api, store, content_type):
    data = bytes(range(256))
    api.save(data, identity="支援", meta={"CONTENT_TYPE": content_type})
    snapshot = store.load_session_snapshot("s")
    assert (snapshot.identity, snapshot.data) == ("支援", data)


@pytest.mark.parametrize("key", [*AWKWARD_KEYS, "\ufffd", "acquire"])
def test_awkward_keys_stay_text(api, key):
    assert api.bind(key, session_id=key).json()["identity"] == key
    assert api.save(session=key, identity=key).json()["session_id"] == key
    assert api.get(f"records/{segment(key)}/").json()["identity"] == key
    assert unquote(api.get(f"snapshots/{segment(key)}/")["Continuity-Identity"]) == key
    assert len(api.get("records/", prefix=key).json()["results"]) == 1


def test_conflicts_carry_their_fields(api, store):
    bind(store, token=5, generation=1)
    save(store, 3, token=5, generation=1)
    acquire(store, "held")
    stored = {**INFO, "generation": 1, "checkpoint_version": 3, "fencing_token": 5}
    with nothing_changes():
        replies = [
            api.save(fencing_token=4),
            api.bind(fencing_token=5),
            api.save(fencing_token=5, generation=1),
            api.save(fencing_token=5),
            api.bind("b"),
            api.bind("held", fencing_token=2),
        ]
    assert {reply.status_code for reply in replies} == {409}
    a = {"detail": ANY, "identity": "a"}
    assert [reply.json() for reply in replies] == [
        {"code": "stale_fencing_token", **a, "presented": 4, "current": 5},
        {"code": "stale_generation", **a, "presented": 0, "current": 1},
        {"code": "stale_checkpoint_version", **a, "presented": 1, "current": 3, "snapshot": stored},
        {"code": "binding_mismatch", **a, "session_id": "s"},
        {"code": "session_conflict", **a, "identity": "b", "session_id": "s"},
        {"code": "lease_held", **a, "identity": "held", "holder": "worker", "expires_in_ms": ANY},
    ]


def test_damage_is_a_json_error(api, store):
    save(store)
    SessionSnapshot.objects.update(payload=b"\x01other")
    assert error_of(api.get("snapshots/s/")) == (500, "corruption")


def test_a_lock_wait_and_an_outage_are_unavailable(api, store, configure):
    configure(LOCK_TIMEOUT=0.1)
    bind(store)
    with fence_locked():
        replies = [api.save()]
    with database_unreachable():
        replies.append(api.get("snapshots/s/"))
    for reply in replies:
        assert (error_of(reply), reply["Retry-After"]) == ((503, "unavailable"), "1")
