from datetime import UTC, datetime, timedelta

import pytest

from continuity.errors import InvalidRequest
from continuity.types import FencedRecord
from tests.support.calls import acquire, bind, expire, fill, save

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest, pytest.mark.by_orm]


def identities(values):
    return [value.identity for value in values]


def test_records_come_with_their_fence(store):
    bind(store, token=7)
    bind(store, identity="b", session_id="t")
    assert list(store.list_records(session_id="s")) == [FencedRecord("a", "runtime", "s", 0, 0, 7)]


def test_prefixes_and_order_go_by_code_point(store):
    top = "\U0010ffff"
    keys = ["team_a:1", "teamXa:1", "TEAM_A:1", "team_a;", "team_a", "50%", "50x", "é", "e", "z"]
    keys += [f"team_a:{top}x", top, top * 2, "\ud7ff", "\ud7ffa", "\ue000", "\uffff", "😀"]
    store.acquire_leases(keys, "worker")
    for prefix in ["", "team_a:", "team_a", "50%", "e", f"team_a:{top}", top, "\ud7ff", "\uffff"]:
        expected = sorted(key for key in keys if key.startswith(prefix))
        assert identities(store.list_leases(prefix=prefix)) == expected


def test_only_standing_leases_are_listed(store):
    acquire(store, "live", ttl=600)
    acquire(store, "expired", "rival")
    expire("expired")
    store.release_leases([acquire(store, "released")])
    bind(store, identity="never-leased")
    expired, live = store.list_leases()
    assert (expired.identity, expired.holder, expired.live) == ("expired", "rival", False)
    assert (live.identity, live.fence, live.live) == ("live", 1, True)
    assert timedelta(minutes=9) < live.expires_at - datetime.now(UTC) < timedelta(minutes=11)
    assert list(store.list_leases(live=True)) == [live]
    assert list(store.list_leases(live=False)) == [expired]
    assert list(store.list_leases(holder="rival")) == [expired]


def test_snapshots_are_listed_as_info(store):
    first, second = save(store), save(store, session="t")
    other = save(store, identity="b", session="u")
    assert list(store.list_snapshots()) == [first, second, other]
    assert list(store.list_snapshots(identity="a")) == [first, second]
    assert list(store.list_snapshots(identity="a", session_id="t")) == [second]


def test_long_lists_are_complete_while_the_caller_writes(store):
    keys = fill(2001)
    seen = []
    for record in store.list_records():
        seen.append(record.identity)
        if len(seen) == 5:
            store.delete_continuity_record(keys[0], fencing_token=1)
    assert seen == keys
    assert identities(store.list_leases()) == keys
    assert identities(store.list_snapshots()) == keys[1:]


@pytest.mark.parametrize("wanted", [{"prefix": "a\x00"}, {"holder": ""}, {"live": "yes"}])
def test_a_bad_filter_is_refused_at_the_call(store, wanted):
    with pytest.raises(InvalidRequest) as caught:
        store.list_leases(**wanted)
    assert list(caught.value.fields) == list(wanted)
