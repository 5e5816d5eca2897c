"""Reads a graph's state at a checkpoint that is already loaded, without running anything."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple, copy_checkpoint
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.pregel import Pregel
from langgraph.types import GraphOutput, StateSnapshot
from pydantic import BaseModel

from continuity.contrib.langgraph import hooks
from continuity.contrib.langgraph.runs import questions
from continuity.contrib.langgraph.translation import namespace_in

Graph = Pregel[Any, Any, Any, Any]


class _FixedCheckpoint(hooks.Hooks):
    def __init__(self, identity: str, saved: CheckpointTuple | None) -> None:
        self.identity = identity
        self.saved = saved

    def load(self, config: RunnableConfig, load: hooks.LoadTuple) -> CheckpointTuple | None:
        if namespace_in(config):
            return load()
        # LangGraph changes the checkpoint that it is given.
        return self.saved and self.saved._replace(checkpoint=copy_checkpoint(self.saved.checkpoint))


@dataclass(frozen=True)
class States:
    graph: Graph
    config: RunnableConfig
    identity: str
    options: Mapping[str, Any]
    """The keyword arguments for invoke()."""

    def at(self, saved: CheckpointTuple | None, *, subgraphs: bool = False) -> StateSnapshot:
        config = hooks.added_to(self.config, _FixedCheckpoint(self.identity, saved))
        return self.graph.get_state(config, subgraphs=subgraphs)

    def by_channel(self, state: StateSnapshot) -> Mapping[str, Any]:
        name = self.graph.stream_channels_asis
        return {name: state.values} if isinstance(name, str) else state.values

    def is_paused(self, saved: CheckpointTuple, answered: Collection[str]) -> bool:
        """Whether the checkpoint has tasks left, and all wait for interrupts not in `answered`."""
        finished = questions.finished_tasks(saved.pending_writes)
        waiting = questions.waiting_by_task(saved.pending_writes)
        left = {task.id for task in self.at(saved).tasks} - finished
        is_answered = any(each in answered for each in questions.waiting_in(saved))
        return bool(left) and left <= waiting.keys() and not is_answered

    def result_at(self, saved: CheckpointTuple | None, answered: Collection[str]) -> Any:
        """What invoke() returns for a run that ends at this checkpoint."""
        if self.options.get("stream_mode", "values") != "values":
            return []
        state = self.at(saved)
        keys = self.options.get("output_keys") or self.graph.output_channels
        interrupts = [each for each in state.interrupts if each.id not in answered]
        values = self.by_channel(state) if saved else {}
        if isinstance(keys, str):
            value = values.get(keys)
        else:
            value = {key: values[key] for key in keys if key in values}
        if self.options.get("version") == "v2":
            return GraphOutput(value=self._as_output(value), interrupts=tuple(interrupts))
        if not interrupts:
            return value
        return {**(value if isinstance(value, dict) else {}), INTERRUPT: interrupts}

    def _as_output(self, value: Any) -> Any:
        schema = getattr(getattr(self.graph, "builder", None), "output_schema", None)
        if not isinstance(value, dict) or not isinstance(schema, type):
            return value
        return schema(**value) if issubclass(schema, BaseModel) or is_dataclass(schema) else value
