"""Adjusts the saver's calls during a run, so that a retry can resume from any of them."""

from typing import cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.serde.types import ERROR, RESUME

from continuity.contrib.langgraph import hooks, internals
from continuity.contrib.langgraph.operations import Task
from continuity.contrib.langgraph.runs import pauses, questions, tool_results
from continuity.contrib.langgraph.runs.log import INPUT, GraphRun, RunLog
from continuity.contrib.langgraph.runs.states import States
from continuity.contrib.langgraph.runs.tasks import TaskTracker
from continuity.contrib.langgraph.translation import namespace_in, setting
from continuity.contrib.turns import enclosing_step_name
from continuity.inbox import Turn

# In the metadata of each checkpoint that a run stores.
RUN = "continuity_run"
# In the metadata of the checkpoints of a graph that is called inside one of the turn's steps.
STEP = "continuity_step"


class RunHooks(hooks.Hooks):
    def __init__(
        self,
        turn: Turn,
        run: GraphRun,
        log: RunLog,
        tracker: TaskTracker,
        states: States,
        completed: tool_results.Completed | None,
    ) -> None:
        """`completed` has the root graph's missing tool results, if the run brings new input."""
        self.identity = states.identity
        self.tracker = tracker
        self._turn = turn
        self._run = run
        self._log = log
        self._root_nodes = list(states.graph.nodes)
        self._noted_graphs = {each["namespace"] for each in log.notes_of(run, pauses.PAUSE)}
        self._completed = {} if completed is None else {"": completed}
        self._steps: dict[str, str | None] = {}

    def load(self, config: RunnableConfig, load: hooks.LoadTuple) -> CheckpointTuple | None:
        if not internals.is_in_a_run(config):
            return load()
        if namespace := namespace_in(config):
            self.tracker.add_subgraph(namespace)
        self._steps[namespace] = step = enclosing_step_name(self._turn)
        if (saved := load()) is None:
            return None
        is_own = saved.metadata.get(RUN) == self._run.id
        if self._is_earlier_call(config, saved):
            # In a retry, LangGraph would resume the earlier call and drop this call's input.
            internals.stop_resuming(config)
            self._completed[namespace] = tool_results.in_subgraph(saved)
        elif namespace and is_own and saved.metadata.get(STEP) != step:
            # LangGraph numbers a node's subgraphs, and a skipped step has shifted the numbers.
            return None
        if namespace in self._completed:
            saved.checkpoint["channel_values"].update(self._completed[namespace])
            return saved
        self.tracker.replay_output(config, saved)
        if not is_own and namespace not in self._noted_graphs:
            self._log.add_note(self._run, pauses.note_of(saved))
            self._noted_graphs.add(namespace)
        return questions.without_stale_answers(saved, self._root_nodes)

    def put(self, namespace: str, given: hooks.ToPut) -> hooks.ToPut:
        checkpoint, completed = given.checkpoint.copy(), self._completed.pop(namespace, {})
        checkpoint["channel_values"] = {**completed, **checkpoint["channel_values"]}
        versions = {name: checkpoint["channel_versions"][name] for name in completed}
        step = {STEP: name} if (name := self._steps.get(namespace)) else {}
        # A checkpoint may be stored before the writes of its tasks.
        notes = self.tracker.notes_up_to(namespace, given.metadata.get("step", 0))
        metadata = cast("CheckpointMetadata", {**given.metadata, **step})
        return hooks.ToPut(checkpoint, metadata, {**versions, **given.new_versions}, notes)

    def put_writes(self, task_id: str, writes: hooks.Writes) -> tuple[hooks.Writes, Task | None]:
        channels = {channel for channel, _ in writes}
        if ERROR in channels and channels <= questions.CONTROL_CHANNELS - {internals.HANDLED_ERROR}:
            # The task runs again and gets its answer again, so a stored answer would count twice.
            return [each for each in writes if each[0] != RESUME], None
        return writes, self.tracker.note_of(task_id)

    def _is_earlier_call(self, config: RunnableConfig, saved: CheckpointTuple) -> bool:
        """Only a subgraph with `checkpointer=True` finds the checkpoints of another call."""
        if not namespace_in(config):
            return False
        outer = setting(config, "checkpoint_map") or {}
        # After update_state(), a paused subgraph resumes under another root checkpoint.
        may_resume = self._run.kind != INPUT and outer.get("") == self._run.before
        return saved.metadata.get("parents") != outer and not (may_resume and saved.pending_writes)
