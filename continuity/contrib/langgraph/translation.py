"""Converts LangGraph's objects to their stored form, and back."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from continuity.contrib.langgraph import operations
from continuity.contrib.langgraph.operations import ChannelHistory, Loaded, NewCheckpoint, NewWrite
from continuity.protocol import validation


def setting(config: RunnableConfig | None, name: str) -> Any:
    return (config or {}).get("configurable", {}).get(name)


def text(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise validation.invalid(field, "must be a string")
    return value


def namespace_in(config: RunnableConfig | None) -> str:
    return text(setting(config, "checkpoint_ns") or "", "checkpoint_ns")


def checkpoint_id(given: object) -> str:
    return validation.holder(str(given) if given else given, "checkpoint_id")


def checkpoint_id_in(config: RunnableConfig | None) -> str | None:
    return checkpoint_id(given) if (given := setting(config, "checkpoint_id")) else None


def address(thread: Mapping[str, Any], namespace: str, checkpoint_id: str) -> RunnableConfig:
    """`thread` has the thread's id, and any hold that the config is to carry."""
    return {"configurable": {**thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def new_checkpoint(
    serde: SerializerProtocol,
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    changed: Collection[str],
    long_thread_id: str | None,
) -> NewCheckpoint:
    """Serialises only the values that changed. The store takes the others from the parent."""
    merged, parent = _merged_metadata(config, metadata), checkpoint_id_in(config)
    versions = checkpoint["channel_versions"]
    inherited = versions.keys() - changed if parent else set()
    return NewCheckpoint(
        id=checkpoint_id(checkpoint["id"]),
        namespace=namespace_in(config),
        parent=parent,
        long_thread_id=long_thread_id,
        run_id=None if merged.get("run_id") is None else str(merged["run_id"]),
        enclosing=[checkpoint_id(each) for each in (merged.get("parents") or {}).values() if each],
        delta_channels=list(merged.get("counters_since_delta_snapshot") or ()),
        checkpoint=serde.dumps_typed({**checkpoint, "channel_values": {}}),
        metadata=serde.dumps_typed(merged),
        versions=dict(versions),
        changed=list(changed),
        values={
            name: None if name in inherited else serde.dumps_typed(value)
            for name, value in checkpoint["channel_values"].items()
        },
    )


def new_writes(serde: SerializerProtocol, writes: Sequence[tuple[str, Any]]) -> list[NewWrite]:
    return [
        NewWrite(WRITES_IDX_MAP.get(channel, number), channel, serde.dumps_typed(value))
        for number, (channel, value) in enumerate(writes)
    ]


def as_tuple(
    serde: SerializerProtocol, thread: Mapping[str, Any], loaded: Loaded
) -> CheckpointTuple:
    checkpoint = serde.loads_typed(loaded.checkpoint)
    checkpoint["channel_values"] = {
        name: serde.loads_typed(value) for name, value in loaded.channels.items()
    }
    return CheckpointTuple(
        address(thread, loaded.namespace, loaded.id),
        checkpoint,
        serde.loads_typed(loaded.metadata),
        address(thread, loaded.namespace, loaded.parent) if loaded.parent else None,
        _as_writes(serde, loaded.writes),
    )


def as_history(serde: SerializerProtocol, history: ChannelHistory) -> DeltaChannelHistory:
    found: DeltaChannelHistory = {"writes": _as_writes(serde, history.writes)}
    if history.seed is not None:
        found["seed"] = serde.loads_typed(history.seed)
    return found


def _as_writes(
    serde: SerializerProtocol, writes: list[operations.PendingWrite]
) -> list[PendingWrite]:
    return [(task_id, channel, serde.loads_typed(value)) for task_id, channel, value in writes]


def _merged_metadata(config: RunnableConfig, metadata: CheckpointMetadata) -> dict[str, Any]:
    """Merges as LangGraph does, but keeps the NULs that it drops for the sake of JSON columns."""
    given = ChainMap(dict(metadata), config.get("metadata") or {}, config["configurable"])
    return {
        name: given[name] if isinstance(given[name], str) else value
        for name, value in get_checkpoint_metadata(config, metadata).items()
    }
