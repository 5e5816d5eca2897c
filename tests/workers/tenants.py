"""A host whose router goes by a thread-local. Prints which databases each kind of use wrote to."""

import asyncio
import json
import sys
import threading
import time

from django.db import connections

from tests.hosts.journey import committed, set_up
from tests.hosts.variants import APPS

tenant = threading.local()


class TenantRouter:
    def db_for_write(self, model, **hints):
        return getattr(tenant, "alias", "default")

    db_for_read = db_for_write


def uses():
    from langgraph.graph import START, StateGraph

    from continuity.contrib.openai_agents import ContinuitySession
    from continuity.store import ContinuityStore
    from tests.contrib.graphs import SAVER, Log, chain, log_of, on, say, says
    from tests.contrib.sessions import said

    store = ContinuityStore()
    builder = StateGraph(Log)
    for name in ("left", "right"):
        builder.add_node(name, chain(None, inner=says(name))).add_edge(START, name)
    graph = builder.compile(SAVER)

    def hold_past_the_ttl(key):
        with store.hold(key, ttl=1.5) as agent:
            time.sleep(2)
            assert not agent.lost.is_set()
            asyncio.run(agent.asave(b"state"))

    def async_calls(key):
        async def main():
            async with store.hold(key) as agent:
                await agent.asave(b"state")
            assert (await store.aio.resolve_many([key]))[key]
            assert await store.aio.list_history(agent.record.session_id)
            assert (await store.aio.acquire_leases([key], "worker"))[key].fencing_token == 2

        asyncio.run(main())

    def agents_session(key):
        async def main():
            await (session := ContinuitySession(key, store)).add_items(said("hello"))
            assert await session.get_items() == said("hello")

        asyncio.run(main())

    def graph_alone(key):
        assert say(graph, "hello", on(key)) == log_of(graph, on(key))

    def async_graph(key):
        assert asyncio.run(graph.ainvoke({"log": ["hello"]}, on(key)))["log"] == log_of(
            graph, on(key)
        )

    def graph_in_a_hold(key):
        with SAVER.hold(key):
            graph_alone(key)

    return hold_past_the_ttl, async_calls, agents_session, graph_alone, async_graph, graph_in_a_hold


def databases_with(key):
    sql = f"SELECT 1 FROM continuity_fence WHERE identity LIKE '%{key}'"
    return [alias for alias in ("default", "other") if committed(alias, sql)]


if __name__ == "__main__":
    apps = [*APPS, "continuity.contrib.langgraph"]
    set_up(sys.argv[1], {"DATABASE_ROUTERS": [TenantRouter()], "INSTALLED_APPS": apps})
    found = {}
    for use in uses():
        # Back and forth, so that a database that is remembered for too long shows too.
        for tenant.alias in ("other", "default"):
            use(key := f"{use.__name__}-{tenant.alias}")
            found[key] = databases_with(key)
    connections.close_all()
    print(json.dumps(found))
