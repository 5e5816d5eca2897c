"""A hold begins with the state in one call, and never loads what has since been replaced."""

import pytest

from continuity.errors import Corruption
from continuity.holding import lease
from tests.support.calls import save
from tests.support.databases import queries_of
from tests.support.stored import damage, long_conversation

pytestmark = pytest.mark.by_database


@pytest.fixture(autouse=True)
def stays_fresh(monkeypatch):
    """Keeps the granted snapshot fresh, however slow the machine is."""
    monkeypatch.setattr(lease, "SNAPSHOT_STAYS_FRESH", 3600)


@pytest.fixture
def session(store):
    with store.hold("a") as agent:
        agent.save(b"first")
    return agent.record.session_id


def test_a_hold_that_loads_and_saves_takes_three_http_requests(session, connect, proxy):
    with connect(proxy.port).hold("a") as agent:
        agent.save(agent.load() + b" second")
    routes = [each.line.split()[1].partition("/v1/")[2].split("?")[0] for each in proxy.requests]
    assert routes == ["leases/acquire/", f"snapshots/{session}/", "leases/release/"]


def test_only_the_first_load_needs_no_query(store, session):
    with store.hold("a") as agent:
        assert [bool(queries_of(agent.load)) for _ in range(2)] == [False, True]


def test_a_large_snapshot_is_not_fetched_until_it_is_loaded(store):
    with store.hold("a") as agent:
        agent.save(long_conversation(1))
    with store.hold("a") as agent:
        assert agent._lease._state is None
        assert agent.load() == long_conversation(1)


@pytest.mark.parametrize(
    ("replace", "expected"),
    [
        (lambda agent, *_: agent.save(b"second"), b"second"),
        (lambda agent, *_: agent.reset(), None),
        (
            lambda agent, store, session: save(
                store, 2, data=b"second", session=session, token=agent.fencing_token
            ),
            b"second",
        ),
    ],
    ids=["save", "reset", "with its token"],
)
def test_a_snapshot_that_the_holder_has_replaced_is_not_loaded(
    store, backend, session, replace, expected
):
    with backend.hold("a") as agent:
        replace(agent, store, session)
        assert agent.load() == expected


def test_a_late_load_asks_the_store(store, session, monkeypatch):
    monkeypatch.setattr(lease, "SNAPSHOT_STAYS_FRESH", 0)
    with store.hold("a") as agent:
        store.revoke_lease("a", fencing_token=next(store.list_leases()).fence)
        with store.hold("a") as successor:
            successor.save(b"second")
        assert agent.load() == b"second"


def test_a_load_after_the_hold_asks_the_store(store, session):
    with store.hold("a") as earlier:
        pass
    with store.hold("a") as agent:
        agent.save(b"second")
    assert earlier.load() == b"second"


def test_a_damaged_snapshot_fails_the_load_and_not_the_hold(backend, session):
    damage()
    with backend.hold("a") as agent:
        with pytest.raises(Corruption):
            agent.load()
        agent.save(b"repaired")
        assert agent.load() == b"repaired"
