"""Keys, numbers and batches: what is accepted stays exact, and the rest is refused by name."""

import enum
from datetime import timedelta

import pytest

from continuity.errors import InvalidRequest, TooLarge
from tests.support.calls import AWKWARD_KEYS, acquire, bind, refused, resolve, save

pytestmark = pytest.mark.by_database

BAD_KEYS = ["", ".", "..", "a b", "a ", "a/b", "a\x00", "a\n", "a\x7f", "\xa0", "\ud800", 5, None]
BAD_KEYS += ["x" * 256, "é" * 128, b"bytes"]
BAD_NUMBERS = [2**53, -1, 1.5, 1.0, True, "1", None]

KEY_USES = {
    "identities": lambda store, key: store.acquire_leases(["fine", key], "worker"),
    "grants": lambda store, key: store.release_leases([{"identity": key, "fencing_token": 1}]),
    "identity": lambda store, key: save(store, identity=key),
    "session_id": lambda store, key: store.load_session_snapshot(key),
    "agent_runtime_id": lambda store, key: bind(store, agent_runtime_id=key),
}
NUMBER_USES = {
    "grants": lambda store, n: store.renew_leases([{"identity": "a", "fencing_token": n}]),
    "fencing_token": lambda store, n: store.delete_continuity_record("a", fencing_token=n),
    "generation": lambda store, n: bind(store, generation=n),
    "checkpoint_version": lambda store, n: save(store, n),
}


def assert_refused_by_name(field, call, values):
    for value in values:
        with refused(InvalidRequest) as caught:
            call(value)
        assert list(caught.value.fields) == [field], value
        assert field in str(caught.value)


@pytest.mark.parametrize("field", KEY_USES)
def test_bad_keys_are_refused_by_name(store, field):
    assert_refused_by_name(field, lambda key: KEY_USES[field](store, key), BAD_KEYS)


@pytest.mark.parametrize("field", NUMBER_USES)
def test_bad_numbers_are_refused_by_name(store, field):
    assert_refused_by_name(field, lambda n: NUMBER_USES[field](store, n), BAD_NUMBERS)


def test_bad_holders_are_refused_by_name(store):
    holders = ["", "x" * 256, "a\n", "a\x00", "\ud800", 5, None]
    assert_refused_by_name("holder", lambda holder: acquire(store, holder=holder), holders)


def test_bad_ttls_are_refused_by_name(store):
    ttls = [0, 0.099, -1, 86_400.001, timedelta(days=2), 10**400, float("nan"), True, "30"]
    assert_refused_by_name("ttl", lambda ttl: acquire(store, ttl=ttl), ttls)


def test_data_that_is_not_bytes_is_refused_by_name(store):
    assert_refused_by_name("data", lambda data: save(store, data=data), ["text", None, 5, [1]])


def test_a_batch_of_the_wrong_type_is_refused_by_name(store):
    assert_refused_by_name("identities", store.resolve_many, ["abc", b"abc", None, {"a": 1}])
    results = store.acquire_leases(["a"], "worker")
    busy = acquire(store, holder="rival")
    assert_refused_by_name("grants", store.renew_leases, [results, results["a"], [busy], ["a"]])


def test_limits_are_inclusive(store_with):
    store = store_with(MAX_BATCH=3, MAX_SNAPSHOT_BYTES=10)
    with refused(TooLarge, limit=3):
        store.acquire_leases(list("abcd"), "worker")
    with refused(TooLarge, limit=3):
        store.renew_leases({"identity": key, "fencing_token": 1} for key in "abcd")
    assert len(store.acquire_leases(list("abcabc"), "worker")) == 3
    assert save(store, data=bytes(10)).size == 10
    with refused(TooLarge, limit=10):
        save(store, 2, data=bytes(11))


def test_the_largest_values_are_stored_exactly(store):
    most = 2**53 - 1
    assert acquire(store, holder="😀" * 255, ttl=timedelta(days=1)).ttl_ms == 86_400_000
    assert acquire(store, holder="rival").holder == "😀" * 255
    bind(store, generation=most, checkpoint_version=most - 1)
    save(store, most, generation=most)
    assert (resolve(store).generation, resolve(store).checkpoint_version) == (most, most)


def test_keys_are_never_folded_or_normalised(store):
    lookalikes = ["Bob", "bob", "böb", "bo\u0308b", "😀", "😁", "x" * 255, "支" * 85, "..."]
    keys = lookalikes + AWKWARD_KEYS
    for key in keys:
        assert acquire(store, key).fencing_token == 1
        bind(store, identity=key, session_id=key)
        save(store, identity=key, session=key, data=key.encode())
    for key in keys:
        snapshot = store.load_session_snapshot(key)
        assert (snapshot.identity, snapshot.data) == (key, key.encode())
        assert resolve(store, key).session_id == key


def test_an_enum_member_counts_as_its_text(store):
    Agents = enum.Enum("Agents", {"TRIAGE": "triage"}, type=str)
    assert list(store.acquire_leases([Agents.TRIAGE], "worker")) == ["triage"]
