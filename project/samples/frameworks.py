"""What the adapters store, written without the frameworks, which `make serve` does not have."""

import json
from datetime import UTC, datetime, timedelta

from continuity.contrib.langgraph import operations
from continuity.protocol.calls import backend_of
from project.samples import exchanges
from project.samples.workers import Worker, let_pass

SESSIONS = {
    "adk:sample:customer:chat": exchanges.adk,
    "mobkit:sample": exchanges.mobkit,
    "openai:sample": exchanges.openai_agents,
    "pydantic:sample": exchanges.pydantic_ai,
}
HUNG_FOR = timedelta(minutes=40)


def load() -> None:
    _hung_thread("langgraph:sample")
    for identity, document in SESSIONS.items():
        worker = Worker(identity, "worker-6")
        worker.start_session()
        worker.save_json(document())
        worker.release()
        let_pass(identity, timedelta(hours=2))


def _hung_thread(identity: str) -> None:
    worker, parent = Worker(identity, "graph-worker-5c6d7b8f9-k2p7r:1"), None
    messages, saved = exchanges.langchain(), (datetime.now(UTC) - HUNG_FOR).isoformat()
    for step in range(len(messages)):
        checkpoint_id, versions = f"1f000000-0000-6000-8000-{step:012}", {"messages": step + 1}
        checkpoint = {"v": 4, "id": checkpoint_id, "ts": saved, "updated_channels": ["messages"]}
        new = operations.NewCheckpoint(
            id=checkpoint_id,
            namespace="",
            parent=parent,
            long_thread_id=None,
            run_id=None,
            enclosing=[],
            delta_channels=[],
            checkpoint=_json(checkpoint | {"channel_versions": versions, "versions_seen": {}}),
            metadata=_json({"source": "loop", "step": step, "parents": {}}),
            versions=dict(versions),
            changed=["messages"],
            values={"messages": _json(messages[: step + 1])},
        )
        backend_of(worker.store).run(operations.Put(identity, worker.grant.fencing_token, new, []))
        parent = checkpoint_id
    let_pass(identity, HUNG_FOR)


def _json(value: object) -> operations.Serialised:
    return "json", json.dumps(value).encode()
