"""Hooks with which run_turn() intercepts the saver's calls. The run's config carries them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from continuity.contrib.langgraph.operations import Task
from continuity.contrib.langgraph.translation import setting

# LangGraph stores no setting whose name starts with two underscores.
SETTING = "__continuity_hooks"

Writes = Sequence[tuple[str, Any]]
LoadTuple = Callable[[], CheckpointTuple | None]


@dataclass
class ToPut:
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    new_versions: ChannelVersions
    notes: Sequence[Task] = ()
    """Our own writes, which commit together with the checkpoint."""


class Hooks:
    """The default hooks, which change nothing."""

    identity: str | None = None

    def load(self, config: RunnableConfig, load: LoadTuple) -> CheckpointTuple | None:
        return load()

    def put(self, namespace: str, given: ToPut) -> ToPut:
        return given

    def put_writes(self, task_id: str, writes: Writes) -> tuple[Writes, Task | None]:
        """The writes to store, and a note that commits together with them."""
        return writes, None


def in_config(config: RunnableConfig, identity: str) -> Hooks:
    """The hooks for this identity only: a node may pass its config to a graph on another thread."""
    hooks = setting(config, SETTING)
    return hooks if isinstance(hooks, Hooks) and hooks.identity == identity else Hooks()


def added_to(config: RunnableConfig, hooks: Hooks) -> RunnableConfig:
    return {**config, "configurable": {**config["configurable"], SETTING: hooks}}
