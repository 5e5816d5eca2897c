"""An adapter that refuses a superseded worker's write by itself still has the store record it."""

import pytest
from google.adk.events import Event

from continuity.contrib.adk import ContinuitySessionService
from continuity.errors import StaleFencingToken
from tests.contrib.sessions import chat, said
from tests.contrib.tasks import in_a_loop


async def lose(backend, held):
    """As when a frozen worker wakes, and its renewal finds the lease gone before it writes."""
    [lease] = await backend.aio.list_leases()
    await backend.aio.revoke_lease(lease.identity, fencing_token=held.fencing_token)
    held.lost.set()


async def refusals(backend):
    events = await backend.aio.list_events(kind="write_refused")
    return [(each.fencing_token, each.details["holder"]) for each in events]


@in_a_loop
async def test_the_agents_sdks_session_records_a_refused_write_but_no_refused_read(backend):
    async with chat(backend, holder="frozen") as session:
        await lose(backend, session)
        with pytest.raises(StaleFencingToken):
            await session.get_items()
        assert await refusals(backend) == []
        with pytest.raises(StaleFencingToken):
            await session.add_items(said("late"))
    [(token, holder)] = await refusals(backend)
    assert (token, holder.partition("#")[0]) == (1, "frozen")


@in_a_loop
async def test_adks_service_records_a_refused_write(backend):
    service, key = ContinuitySessionService(backend), {"app_name": "app", "user_id": "u"}
    session = await service.create_session(**key, session_id="s")
    async with service.hold(**key, session_id="s") as held:
        await lose(backend, held)
        with pytest.raises(StaleFencingToken):
            await service.append_event(session, Event(author="user"))
    assert [token for token, _ in await refusals(backend)] == [2]
