"""What a hold is for: an agent's snapshots, or a LangGraph thread. Each keeps one text."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

from continuity.contrib.langgraph import ContinuitySaver
from continuity.store import ContinuityStore
from tests.faults.traffic.outcomes import Logged

# Much the same in every version, as an agent's memory is, and too large for a checkpoint's row.
MEMORY = " and all that it remembers" * 100


class Snapshots:
    identities = [f"held:{number}" for number in range(3)]
    is_one_write = True

    def __init__(self, backend):
        self._backend = backend

    def hold(self, identity, **options):
        return self._backend.hold(identity, **options)

    def get(self, agent):
        return _text((agent.load() or b"").decode())

    async def aget(self, agent):
        return _text((await agent.aload() or b"").decode())

    def put(self, agent, text):
        agent.save((text + MEMORY).encode())

    async def aput(self, agent, text):
        await agent.asave((text + MEMORY).encode())

    def peek(self, identity):
        snapshot = self._backend.load_current(identity)
        return snapshot and _text(snapshot.data.decode())


class GraphState(TypedDict):
    given: str
    kept: str


class Threads:
    identities = [f"langgraph:{number}" for number in range(2)]
    is_one_write = False

    def __init__(self, backend):
        self._saver = ContinuitySaver(backend=backend)
        builder = StateGraph(GraphState).add_node("keep", lambda state: {"kept": state["given"]})
        self._graph = builder.add_edge(START, "keep").compile(self._saver)

    def hold(self, identity, **options):
        return self._saver.hold(identity.removeprefix("langgraph:"), **options)

    def get(self, held):
        return _kept(self._saver.get(held.config))

    async def aget(self, held):
        return _kept(await self._saver.aget(held.config))

    def put(self, held, text):
        self._graph.invoke({"given": text + MEMORY}, held.config, durability="sync")

    async def aput(self, held, text):
        await self._graph.ainvoke({"given": text + MEMORY}, held.config)

    def peek(self, identity):
        thread_id = identity.removeprefix("langgraph:")
        return _kept(self._saver.get({"configurable": {"thread_id": thread_id}}))


def read_back(kind, log, identity):
    with Logged(log, "get", identity) as logged:
        logged.result = kind(ContinuityStore()).peek(identity)
    return logged.call


def _kept(checkpoint):
    return checkpoint and _text(checkpoint["channel_values"].get("kept", ""))


def _text(stored):
    """If the rest is damaged, the checker gets all of it, and finds that nobody wrote that."""
    return stored.removesuffix(MEMORY) or None
