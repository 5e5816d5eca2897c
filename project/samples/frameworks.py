"""What the adapters store, written without the frameworks, which `make serve` does not have."""

import json
import time
from datetime import UTC, datetime, timedelta

from continuity.contrib.langgraph import operations
from continuity.protocol.calls import backend_of
from project.samples.workers import Worker, as_messages, conversation, let_pass

TURNS = 3


def load() -> None:
    _hung_thread("langgraph:sample")
    items = as_messages(conversation(TURNS))
    _session("openai:sample", {"format": "openai-agents-session", "version": 1, "items": items})
    _session("adk:sample:customer:chat", {"format": "adk-session", "version": 1, **_of_adk()})


def _hung_thread(identity: str) -> None:
    worker, parent = Worker(identity, "graph-worker-5c6d7b8f9-k2p7r:1"), None
    for step in range(TURNS):
        checkpoint_id, versions = f"1f000000-0000-6000-8000-{step:012}", {"messages": step + 1}
        checkpoint = {"v": 4, "id": checkpoint_id, "ts": datetime.now(UTC).isoformat()}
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
            values={"messages": _json(as_messages(conversation(step + 1)))},
        )
        backend_of(worker.store).run(operations.Put(identity, worker.grant.fencing_token, new))
        parent = checkpoint_id
    let_pass(identity, timedelta(minutes=40))


def _json(value: object) -> operations.Serialised:
    return "json", json.dumps(value).encode()


def _of_adk() -> dict[str, object]:
    now = time.time()
    events = [
        {
            "id": f"event-{number}",
            "invocation_id": f"run-{number // 2}",
            "author": "user" if role == "user" else "support",
            "timestamp": now,
            "content": {"role": "user" if role == "user" else "model", "parts": [{"text": text}]},
        }
        for number, (role, text) in enumerate(conversation(TURNS))
    ]
    names = {"app_name": "sample", "user_id": "customer", "id": "chat", "last_update_time": now}
    return {**names, "state": {}, "events": events, "updates": [], "messages": {}}


def _session(identity: str, document: object) -> None:
    worker = Worker(identity, "worker-6")
    worker.start_session()
    worker.save_json(document)
    worker.release()
    let_pass(identity, timedelta(hours=2))
