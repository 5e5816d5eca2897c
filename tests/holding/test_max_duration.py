import asyncio
import time
from datetime import timedelta

import pytest

from continuity.errors import Forbidden, InvalidRequest, StaleFencingToken
from continuity.protocol.calls import backend_of
from continuity.protocol.operations import Revoke
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.calls import acquire, fence, refused, save
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import fence_locked


def kinds(store):
    return [event.kind for event in store.list_events(identity="a")]


def test_a_hung_worker_loses_its_agent_and_changes_nothing_when_it_wakes(backend):
    with backend.hold("a", ttl=3600, max_duration=timedelta(seconds=0.5)) as agent:
        assert agent.lost.wait(LONGEST_WAIT)
        eventually(lambda: "lease_revoked" in kinds(backend))
        with refused(StaleFencingToken):
            agent.save(b"late")
        with refused(StaleFencingToken):
            save(backend, session=agent.record.session_id, token=agent.fencing_token)
        successor = acquire(backend, holder="successor")
    assert backend.renew_leases([successor])["a"]


def test_a_hold_is_renewed_until_its_max_duration_while_the_loop_is_blocked(backend):
    async def main():
        async with backend.aio.hold("a", ttl=1.5, max_duration=3) as agent:
            assert not agent.lost.wait(2)
            assert agent.lost.wait(LONGEST_WAIT)

    asyncio.run(main())
    assert fence() == 2


def test_an_overdue_save_is_refused_before_the_revocation_reaches_the_store(store, configure):
    configure(LOCK_TIMEOUT=0.1)
    with store.hold("a", max_duration=1) as agent:
        with fence_locked():
            assert agent.lost.wait(LONGEST_WAIT)
            with pytest.raises(StaleFencingToken, match="max_duration"):
                agent.save(b"late")
            time.sleep(1.2)
        eventually(lambda: fence() == 2)


def test_a_hold_that_ends_in_time_is_released_and_never_revoked(backend):
    with backend.hold("a", max_duration=1.5) as agent:
        pass
    assert not agent.lost.wait(2)
    assert fence() == 1


def test_a_writer_may_revoke_its_own_lease_but_needs_the_holders_name(store, connect, port_of):
    writer = TokenFactory(user=AccessGrantFactory(level="write").user).key
    client = connect(port_of("gunicorn"), writer)
    with client.hold("a", ttl=3600, max_duration=0.3):
        eventually(lambda: "lease_revoked" in kinds(store))
    grant = acquire(store)
    with refused(Forbidden):
        client.revoke_lease("a", fencing_token=grant.fencing_token)
    assert not backend_of(client).run(Revoke("a", grant.fencing_token, "another holder"))


@pytest.mark.parametrize("value", [0, -1, "1", float("nan"), True])
def test_a_bad_max_duration_is_refused_by_name(store, value):
    with pytest.raises(InvalidRequest, match="max_duration"):
        store.hold("a", max_duration=value)
