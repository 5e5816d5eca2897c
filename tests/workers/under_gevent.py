"""Mixes asyncio with holds under gevent's patches, where both share one real thread."""

from gevent import monkey

monkey.patch_all()

import asyncio  # noqa: E402

import django  # noqa: E402

django.setup()

from continuity.store import ContinuityStore  # noqa: E402

TTL = 2
store = ContinuityStore()


async def async_hold():
    async with store.hold("a", ttl=TTL) as agent:
        await agent.asave(b"one")
        await asyncio.sleep(TTL + 0.5)
        print(await agent.aload(), "lost" if agent.lost.is_set() else "renewed")


asyncio.run(async_hold())
with store.hold("a", ttl=TTL) as agent:
    asyncio.run(asyncio.sleep(TTL + 0.5))
    agent.save(b"two")
    print(agent.load(), "lost" if agent.lost.is_set() else "renewed")
store.acquire_leases(["a"], "another", ttl=1)
with store.hold("a", wait=60) as agent:
    print(*(each.data for each in store.watch("a", timeout=0.2)), "after waiting")
